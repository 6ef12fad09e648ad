//! Turns nodes into tasks, and finds the memory that each one uses.
//!
//! Memories are numbered: first one for each value, of which only owners use theirs, and then one for
//! each node's workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::arena::{Arena, Need};
use super::dependencies::{Footprint, dependencies};
use crate::graph::ir::{Node, Value};
use crate::graph::op::Op;
use crate::kernels::{Context, Frame, Kernel, View, lower};
use crate::passes::{Work, overwritable};
use crate::{Place, Result};

/// A kernel with less work than this takes less time than passing its result to another core.
const TINY: f64 = 4096.0;

pub(crate) struct Task {
    /// One kernel, or several tiny ones that one worker runs in turn as a single tile.
    pub kernels: Vec<Box<dyn Kernel>>,
    pub name: String,
    /// The earlier tasks to wait for, each with the reason.
    pub after: Vec<(usize, &'static str)>,
    /// Whether it or an earlier task changes state.
    pub follows_checks: bool,
    /// The bytes of the arena that hold no value once this task and all before it are done.
    pub frees: Vec<Range<usize>>,
}

impl Task {
    pub(crate) fn tiles(&self, frame: &Frame) -> usize {
        match &self.kernels[..] {
            [kernel] => kernel.tiles(frame),
            _ => 1,
        }
    }
}

/// A kernel, before memory is planned.
pub(super) struct Stage<'a> {
    pub kernel: Box<dyn Kernel>,
    pub work: Work,
    pub node: &'a Node,
    is_tiny: bool,
    reads: Vec<usize>,
    writes: Vec<usize>,
}

/// The kernels in order, and the memories that they need in the arena.
pub(super) fn stages<'a>(context: &Context<'a>) -> Result<(Vec<Stage<'a>>, BTreeMap<usize, Need>)> {
    let ir = context.ir;
    let (mut stages, mut needs) = (Vec::new(), BTreeMap::new());
    for (node, workspace) in ir.nodes.iter().zip(ir.value_count()..) {
        let lowered = lower(context, node, workspace)?;
        let mut made: Vec<_> = node
            .results
            .iter()
            .map(|value| (value.index(), ir.bytes(*value)))
            .collect();
        made.extend((lowered.workspace > 0).then_some((workspace, lowered.workspace)));
        let count = lowered.stages.len();
        for kernel in lowered.stages {
            let (first, last, work) = (stages.len(), stages.len(), Work::of(ir, node));
            let reads: Vec<_> = ir.reads(node).map(Value::index).collect();
            let targets = node.inputs[..node.op.targets()].iter();
            let inserted = node
                .inputs
                .iter()
                .take(if node.op.inserts() { 3 } else { 0 })
                .skip(1);
            let mut writes: Vec<_> = targets
                .chain(inserted)
                .map(|target| target.index())
                .collect();
            for &(memory, bytes) in &made {
                needs.entry(memory).or_insert(Need {
                    bytes,
                    first,
                    last,
                    within: None,
                });
                writes.push(memory);
            }
            for memory in reads.iter().chain(&writes) {
                needs
                    .entry(*memory)
                    .and_modify(|need: &mut Need| need.last = last);
            }
            let is_tiny = work.evaluate(|dim| ir.bound(dim)) < TINY;
            stages.push(Stage {
                kernel,
                work: work.shared_by(count),
                node,
                is_tiny,
                reads,
                writes,
            });
        }
    }
    for output in outputs(context) {
        needs
            .entry(output.memory)
            .and_modify(|need| need.last = stages.len());
    }
    Ok((stages, needs))
}

/// Lets each result that can take the memory of an argument that it is the last to read.
pub(super) fn overwrite_dead_arguments(
    context: &Context,
    stages: &[Stage],
    needs: &mut BTreeMap<usize, Need>,
) {
    for (index, stage) in stages.iter().enumerate() {
        let mut arguments = overwritable(context.ir, context.strided, stage.node)
            .into_iter()
            .map(Value::index);
        if let Some(dead) = arguments.find(|memory| needs[memory].last == index) {
            needs
                .entry(stage.node.results[0].index())
                .and_modify(|need| need.within = Some(dead));
        }
    }
}

pub(super) fn outputs(context: &Context) -> Vec<View> {
    let outputs = context.ir.nodes.iter().filter_map(|node| match node.op {
        Op::Output(index) => Some((index, context.view(node.inputs[0]))),
        _ => None,
    });
    outputs.collect::<BTreeMap<_, _>>().into_values().collect()
}

/// With `join` false, each kernel is a task of its own.
pub(super) fn tasks(
    stages: Vec<Stage>,
    needs: &BTreeMap<usize, Need>,
    arena: &Arena,
    join: bool,
    place: Place,
) -> Vec<Task> {
    // Each memory outside the arena stands for one address beyond it.
    let beyond = |memory| arena.size + memory..arena.size + memory + 1;
    let address = |memory: &usize| arena.ranges.get(memory).cloned().unwrap_or(beyond(*memory));
    let (mut groups, mut footprints) = (Vec::<Vec<_>>::new(), Vec::<Footprint>::new());
    let (mut task_of_stage, mut open) = (Vec::new(), None);
    for stage in stages {
        let changes_state = stage.node.op.targets() > 0;
        let kind = (join && stage.is_tiny).then_some(changes_state);
        if kind.is_none() || open != kind {
            open = kind;
            groups.push(Vec::new());
            footprints.push(Footprint::default());
        }
        let task = groups.len() - 1;
        task_of_stage.push(task);
        groups[task].push((stage.node.op.name(), stage.kernel));
        let footprint = &mut footprints[task];
        footprint.reads.extend(stage.reads.iter().map(address));
        footprint.writes.extend(stage.writes.iter().map(address));
        footprint.can_refuse |= stage.node.op.can_refuse();
        footprint.changes_state = changes_state;
        footprint.exchanges = matches!(stage.node.op, Op::Exchange(_));
    }
    let parts = groups
        .into_iter()
        .zip(dependencies(&footprints, place))
        .zip(&footprints);
    let mut follows_checks = false;
    let tasks = parts.map(|((kernels, after), footprint)| {
        follows_checks |= footprint.changes_state;
        Task {
            name: if let [(name, _)] = kernels[..] {
                name.into()
            } else {
                "tiny kernels".into()
            },
            kernels: kernels.into_iter().map(|(_, kernel)| kernel).collect(),
            after,
            follows_checks,
            frees: Vec::new(),
        }
    });
    let mut tasks: Vec<_> = tasks.collect();
    let overwritten: BTreeSet<_> = needs.values().filter_map(|need| need.within).collect();
    for (memory, need) in needs
        .iter()
        .filter(|(memory, _)| !overwritten.contains(memory))
    {
        if let Some(task) = task_of_stage.get(need.last) {
            tasks[*task].frees.push(arena.ranges[memory].clone());
        }
    }
    tasks
}
