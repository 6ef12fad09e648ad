//! From a graph to tasks.
//!
//! Memories are numbered: first one for each value, of which only owners use theirs, and then one for
//! each node's workspace.

use std::collections::BTreeMap;
use std::ops::Range;

use super::arena::{Arena, Need};
use super::dependencies::{Footprint, dependencies};
use super::work::Work;
use super::{MemoryPlan, Settings, WeightMap};
use crate::error::ensure;
use crate::graph::ir::{Ir, Node, Symbol};
use crate::graph::op::{Op, Role, Source};
use crate::graph::{IntoShape, Type};
use crate::kernels::{Context, Kernel, ScratchSize, View, lower};
use crate::passes::strides::Strided;
use crate::passes::{Mode, fuse, legalize, order, simplify};
use crate::{Error, Graph, Result, Tensor};

const MAX_THREADS: usize = 1024;
/// Less work than this takes about as long as handing it to other threads.
const WORTH_SHARING: f64 = 100_000.0;

pub(crate) struct Task {
    pub kernel: Box<dyn Kernel>,
    /// The earlier tasks to wait for.
    pub after: Vec<usize>,
    pub changes_state: bool,
    /// The bytes of the arena that hold no value once this task and all before it are done.
    pub frees: Vec<Range<usize>>,
}

/// Where a memory is, unless it is fed.
pub(crate) enum Home {
    Arena(Range<usize>),
    Weight { block: usize, offset: usize },
    Constant(Tensor),
}

pub(crate) struct Input {
    pub name: String,
    pub ty: Type,
    pub type_text: String,
    /// `None` if the graph declares the input, but this program does not read it.
    pub memory: Option<usize>,
}

pub(crate) struct Program {
    pub tasks: Vec<Task>,
    pub memories: usize,
    pub homes: Vec<(usize, Home)>,
    pub inputs: Vec<Input>,
    pub outputs: Vec<View>,
    pub symbols: Vec<Symbol>,
    /// The symbols that the feeds must determine.
    pub fed_symbols: Vec<usize>,
    pub scratch: ScratchSize,
    /// The threads that are worth starting.
    pub threads: usize,
    pub plan: MemoryPlan,
    pub text: String,
    work: Vec<Work>,
}

/// A task, before memory is planned.
struct Stage<'a> {
    kernel: Box<dyn Kernel>,
    node: &'a Node,
    reads: Vec<usize>,
    writes: Vec<usize>,
}

impl Program {
    /// Compiles the graph's effects, and all that they need.
    pub(crate) fn new(
        graph: &Graph,
        mode: Mode,
        weights: &WeightMap,
        settings: &Settings,
    ) -> Result<Self> {
        ensure!(
            (1..=MAX_THREADS).contains(&settings.threads),
            "the number of threads must be from 1 to {MAX_THREADS}"
        );
        graph.verify()?;
        let (source, pitches) = (graph.ir(), weights.pitches());
        let ir = &order(&legalize(
            &fuse(&simplify(&source, mode)?, settings.fuse)?,
            &pitches,
        )?)?;
        let mut strided = Vec::new();
        Strided::catch_up(&mut strided, ir, &pitches);
        let context = Context {
            ir,
            strided: &strided,
            instruction_set: settings.instruction_set,
        };
        let (stages, needs) = stages(&context)?;
        let arena = Arena::plan(&needs, &*settings.planner)?;
        let mut homes = fixed_homes(ir, weights)?;
        let constants = homes.iter().map(|(_, home)| match home {
            Home::Constant(tensor) => tensor.count() * tensor.dtype().size(),
            _ => 0,
        });
        let fed = ir.inputs().map(|(_, value)| ir.bytes(value));
        let inputs = fed.chain(constants).fold(0, usize::saturating_add);
        homes.extend(
            arena
                .ranges
                .iter()
                .map(|(memory, range)| (*memory, Home::Arena(range.clone()))),
        );

        let scratch = stages.iter().map(|stage| stage.kernel.scratch());
        let scratch = scratch.fold(ScratchSize::default(), ScratchSize::max);
        let work: Vec<_> = stages
            .iter()
            .map(|stage| Work::of(ir, stage.node))
            .collect();
        let threads = if worth_sharing(&work, |dim| ir.bound(dim)) {
            settings.threads
        } else {
            1
        };
        Ok(Self {
            tasks: tasks(stages, &needs, &arena),
            memories: ir.value_count() + ir.nodes.len(),
            homes,
            inputs: declared_inputs(&source, ir),
            outputs: outputs(&context),
            symbols: ir.symbols.clone(),
            fed_symbols: fed_symbols(ir),
            scratch,
            threads,
            plan: MemoryPlan {
                weights: weights.bytes(|role| role != Role::OptimizerState),
                optimizer_state: weights.bytes(|role| role == Role::OptimizerState),
                activations: arena.size,
                scratch: scratch.bytes() * threads,
                inputs,
            },
            text: ir.to_string(),
            work,
        })
    }

    /// Whether a step of these sizes is large enough for several threads.
    pub(crate) fn is_worth_sharing(&self, size: impl Fn(crate::Dim) -> usize) -> bool {
        worth_sharing(&self.work, size)
    }
}

fn worth_sharing(work: &[Work], size: impl Fn(crate::Dim) -> usize) -> bool {
    let mut total = 0.0;
    work.iter().any(|work| {
        total += work.evaluate(&size);
        total >= WORTH_SHARING
    })
}

/// The kernels in order, and the memories that they need in the arena.
fn stages<'a>(context: &Context<'a>) -> Result<(Vec<Stage<'a>>, BTreeMap<usize, Need>)> {
    let ir = context.ir;
    let (mut stages, mut needs) = (Vec::new(), BTreeMap::new());
    for (node, workspace) in ir.nodes.iter().zip(ir.value_count()..) {
        let lowered = lower(context, node, workspace)?;
        let mut made: Vec<_> = node
            .results
            .iter()
            .map(|v| (v.index(), ir.bytes(*v)))
            .collect();
        made.extend((lowered.stages.len() > 1).then_some((workspace, lowered.workspace)));
        for kernel in lowered.stages {
            let (first, last) = (stages.len(), stages.len());
            let reads: Vec<_> = ir.reads(node).map(|value| value.index()).collect();
            let mut writes: Vec<_> = node.inputs[..node.op.targets()]
                .iter()
                .map(|v| v.index())
                .collect();
            for &(memory, bytes) in &made {
                needs.entry(memory).or_insert(Need { bytes, first, last });
                writes.push(memory);
            }
            for memory in reads.iter().chain(&writes) {
                needs
                    .entry(*memory)
                    .and_modify(|need: &mut Need| need.last = last);
            }
            stages.push(Stage {
                kernel,
                node,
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

fn tasks(stages: Vec<Stage>, needs: &BTreeMap<usize, Need>, arena: &Arena) -> Vec<Task> {
    // Each memory outside the arena stands for one address beyond it.
    let addresses = |memories: &[usize]| {
        let beyond = |memory| arena.size + memory..arena.size + memory + 1;
        let range = |memory: &usize| arena.ranges.get(memory).cloned().unwrap_or(beyond(*memory));
        memories.iter().map(range).collect()
    };
    let footprints = stages.iter().map(|stage| Footprint {
        reads: addresses(&stage.reads),
        writes: addresses(&stage.writes),
        can_refuse: stage.node.op.can_refuse(),
        changes_state: stage.node.op.targets() > 0,
    });
    let waits = dependencies(&footprints.collect::<Vec<_>>());
    let tasks = stages.into_iter().zip(waits).map(|(stage, after)| Task {
        kernel: stage.kernel,
        after,
        changes_state: stage.node.op.targets() > 0,
        frees: Vec::new(),
    });
    let mut tasks: Vec<_> = tasks.collect();
    for (memory, need) in needs {
        if let Some(task) = tasks.get_mut(need.last) {
            task.frees.push(arena.ranges[memory].clone());
        }
    }
    tasks
}

/// The homes of weights and constants.
fn fixed_homes(ir: &Ir, weights: &WeightMap) -> Result<Vec<(usize, Home)>> {
    let mut homes = Vec::new();
    for node in &ir.nodes {
        let Op::Source(source, ty) = &node.op else {
            continue;
        };
        let home = match source {
            Source::Constant(tensor) => Home::Constant(tensor.contiguous()?),
            Source::Scalar(value) => Home::Constant(Tensor::new([], &[*value])?.cast(ty.dtype)?),
            Source::Weight(weight) => {
                let placement = weights.placements.get(&weight.name).filter(|placement| {
                    placement.dtype == ty.dtype
                        && placement.shape.as_slice().into_shape() == ty.shape
                });
                let placement = placement.ok_or_else(|| {
                    Error::Invalid(format!(
                        "the weights have no \"{}\" of type {}",
                        weight.name,
                        ir.type_text(ty)
                    ))
                })?;
                Home::Weight {
                    block: placement.block,
                    offset: placement.offset,
                }
            }
            _ => continue,
        };
        homes.push((node.results[0].index(), home));
    }
    Ok(homes)
}

fn declared_inputs(source: &Ir, compiled: &Ir) -> Vec<Input> {
    let read: BTreeMap<_, _> = compiled.inputs().collect();
    let inputs = source.inputs().map(|(name, value)| Input {
        name: name.into(),
        ty: source.ty(value).clone(),
        type_text: source.type_text(source.ty(value)),
        memory: read.get(name).map(|value| value.index()),
    });
    inputs.collect()
}

fn outputs(context: &Context) -> Vec<View> {
    let outputs = context.ir.nodes.iter().filter_map(|node| match node.op {
        Op::Output(index) => Some((index, context.view(node.inputs[0]))),
        _ => None,
    });
    outputs.collect::<BTreeMap<_, _>>().into_values().collect()
}

fn fed_symbols(ir: &Ir) -> Vec<usize> {
    let mut used = vec![false; ir.symbols.len()];
    for node in &ir.nodes {
        let mut dims: Vec<_> = node
            .results
            .iter()
            .flat_map(|result| &ir.ty(*result).shape)
            .collect();
        match &node.op {
            Op::Source(Source::Size(dim), _) => dims.push(dim),
            Op::Group(grouping) => dims.push(&grouping.height),
            _ => {}
        }
        dims.iter()
            .flat_map(|dim| dim.symbols())
            .for_each(|symbol| used[symbol] = true);
    }
    (0..used.len())
        .filter(|symbol| used[*symbol] && !ir.symbols[*symbol].computed)
        .collect()
}
