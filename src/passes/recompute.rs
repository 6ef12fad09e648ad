//! Repeats nodes, so that their results need not stay in memory.

use super::eviction::{Step, Weighting, play};
use super::rewrite::Rewrite;
use super::strides::Strided;
use super::{Work, overwritable};
use crate::Result;
use crate::graph::ir::{Ir, Value};
use crate::graph::op::Op;

/// An ordered graph, with what is needed to plan repeats of its nodes.
pub(crate) struct Recomputation<'a> {
    ir: &'a Ir,
    steps: Vec<Step>,
    value_bytes: Vec<usize>,
}

/// Nodes in the order in which they run, some more than once.
pub(crate) struct Schedule(Vec<usize>);

impl<'a> Recomputation<'a> {
    pub(crate) fn new(ir: &'a Ir, strided: &[Strided]) -> Self {
        // The last moment at which each value could be computed again: before a weight behind it changes.
        let mut deadlines = vec![usize::MAX; ir.value_count()];
        for (moment, node) in ir.nodes.iter().enumerate() {
            node.inputs[..node.op.targets()]
                .iter()
                .for_each(|target| deadlines[target.index()] = moment);
        }
        let indices = |values: &[Value]| values.iter().map(|value| value.index()).collect();
        let steps = ir.nodes.iter().map(|node| {
            // These do more than give results. They are kept, so nothing behind them is ever repeated for them.
            let can_repeat = !matches!(
                node.op,
                Op::Slots(_) | Op::Group(_) | Op::Route(_) | Op::Exchange(_)
            );
            let deadline = ir
                .reads(node)
                .map(|value| deadlines[value.index()])
                .min()
                .unwrap_or(usize::MAX);
            if can_repeat && !node.inputs.is_empty() {
                node.results
                    .iter()
                    .for_each(|result| deadlines[result.index()] = deadline);
            }
            Step {
                reads: indices(&ir.arena_reads(node)),
                results: if node.op.is_computed() {
                    indices(&node.results)
                } else {
                    Vec::new()
                },
                overwritable: indices(&overwritable(ir, strided, node)),
                work: Work::of(ir, node).evaluate(|dim| ir.bound(dim)),
                deadline: can_repeat.then_some(deadline),
                keeps_reads: matches!(node.op, Op::Output(_)),
            }
        });
        Self {
            ir,
            steps: steps.collect(),
            value_bytes: (0..ir.value_count())
                .map(|index| ir.arena_bytes(ir.value(index)))
                .collect(),
        }
    }

    /// The schedule with the least work that was found to keep at most `room` bytes alive.
    pub(crate) fn cheapest(&self, room: usize) -> Option<Schedule> {
        let schedules = Weighting::ALL
            .iter()
            .filter_map(|weighting| play(&self.steps, &self.value_bytes, room, *weighting));
        schedules
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, nodes)| Schedule(nodes))
    }

    /// The graph in which each node reads the latest copy of its inputs.
    pub(crate) fn apply(&self, schedule: &Schedule) -> Result<Ir> {
        let (mut rewrite, mut next) = (Rewrite::of(self.ir), 0);
        for &index in &schedule.0 {
            let node = &self.ir.nodes[index];
            node.inputs
                .iter()
                .try_for_each(|input| self.refresh(&mut rewrite, *input))?;
            rewrite.keep(node)?;
            rewrite.last().is_repeat = index < next;
            next = next.max(index + 1);
        }
        rewrite.new.verify_order()?;
        rewrite.finish()
    }

    /// Makes a view again, if what it looks at has been computed again.
    fn refresh(&self, rewrite: &mut Rewrite, value: Value) -> Result<()> {
        let node = self.ir.producer(value);
        if node.op.is_alias() {
            node.inputs
                .iter()
                .try_for_each(|input| self.refresh(rewrite, *input))?;
            if rewrite.new.producer(rewrite.get(value)).inputs != rewrite.get_all(&node.inputs) {
                rewrite.keep(node)?;
            }
        }
        Ok(())
    }
}
