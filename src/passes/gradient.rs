//! Reverse-mode differentiation, written with the ordinary builder.

use crate::graph::ir::{Node, Symbol};
use crate::graph::op::{Grouping, Op, Pooling, Reduction};
use crate::graph::scalar::{Binary, Unary};
use crate::{Bags, Dim, Graph, Variable};

/// The gradient of `loss`, a single number, with respect to each of `of`.
///
/// A value that is only looked up gets rows. One that the loss does not depend on is a mistake.
#[track_caller]
pub fn gradients<'g>(loss: Variable<'g>, of: &[Variable<'g>]) -> Vec<Variable<'g>> {
    let mut gradients = Vec::new();
    for (value, gradient) in of.iter().zip(reached_gradients(loss, of)) {
        gradients.push(match gradient {
            Some(gradient) => gradient,
            None => loss
                .graph()
                .refuse("gradient", &[*value], "the loss does not depend on it"),
        });
    }
    gradients
}

/// Gives `None` for the values that the loss does not reach.
#[track_caller]
pub(crate) fn reached_gradients<'g>(
    loss: Variable<'g>,
    of: &[Variable<'g>],
) -> Vec<Option<Variable<'g>>> {
    let graph = loss.graph();
    if loss.ty().count() != Dim::ONE || !loss.dtype().is_float() {
        graph.refuse(
            "gradient",
            &[loss],
            "the loss must be one number; use sum or mean",
        );
    }
    if of.iter().any(|value| !std::ptr::eq(value.graph(), graph)) {
        graph.refuse("gradient", &[], "the variables must come from one graph");
    }
    if graph.has_mistake() {
        return vec![None; of.len()];
    }
    let nodes = graph.ir().nodes.clone();
    let mut backward = Backward::new(graph, &nodes, of);
    backward.add(loss, loss.scalar(1.0).broadcast(loss.shape()));
    for node in nodes.iter().rev() {
        let first = graph.ir().nodes.len();
        backward.visit(node);
        graph.attribute(first, node.location);
    }
    of.iter().map(|value| backward.total(*value)).collect()
}

/// What has flowed into one value so far.
#[derive(Clone, Default)]
struct Inflow<'g> {
    /// Whether the value depends on one of those whose gradient is wanted.
    wanted: bool,
    sum: Option<Variable<'g>>,
    /// Lookups in the value, each with the gradient of its result.
    lookups: Vec<(Bags<'g>, Variable<'g>)>,
}

struct Backward<'g> {
    graph: &'g Graph,
    inflows: Vec<Inflow<'g>>,
}

/// The inputs through which a gradient can flow.
fn differentiable(node: &Node) -> &[crate::graph::ir::Value] {
    match node.op {
        Op::Binary(Binary::Less | Binary::Equal) => &[],
        Op::Binary(Binary::Mask) => &node.inputs[..1],
        Op::WithGradient(_) => &node.inputs[1..],
        _ => &node.inputs,
    }
}

impl<'g> Backward<'g> {
    fn new(graph: &'g Graph, nodes: &[Node], of: &[Variable]) -> Self {
        let ir = graph.ir();
        let mut inflows = vec![Inflow::default(); ir.value_count()];
        for value in of.iter().filter_map(|variable| variable.value) {
            inflows[value.index()].wanted = true;
        }
        for node in nodes {
            let reached = differentiable(node)
                .iter()
                .any(|input| inflows[input.index()].wanted);
            for result in &node.results {
                inflows[result.index()].wanted |= reached && ir.ty(*result).dtype.is_float();
            }
        }
        Self { graph, inflows }
    }

    fn inflow(&mut self, of: Variable) -> Option<&mut Inflow<'g>> {
        Some(&mut self.inflows[of.value?.index()]).filter(|inflow| inflow.wanted)
    }

    /// Adds to the gradient of `to`. This is the one place where broadcasting is undone.
    #[track_caller]
    fn add(&mut self, to: Variable<'g>, gradient: Variable<'g>) {
        if let Some(inflow) = self.inflow(to) {
            let gradient = sum_to(gradient.to_dense(), &to.shape());
            inflow.sum = Some(inflow.sum.map_or(gradient, |sum| sum + gradient));
        }
    }

    /// The whole gradient, once every user of the value has been visited.
    fn total(&mut self, of: Variable<'g>) -> Option<Variable<'g>> {
        let inflow = self.inflow(of)?;
        let lookups = std::mem::take(&mut inflow.lookups);
        if !lookups.is_empty() {
            let rows = selected_rows(of, lookups.into_iter().rev().collect());
            inflow.sum = Some(inflow.sum.map_or(rows, |sum| sum + rows.to_dense()));
        }
        inflow.sum
    }

    #[track_caller]
    fn visit(&mut self, node: &Node) {
        let graph = self.graph;
        let x: Vec<_> = node
            .inputs
            .iter()
            .map(|input| graph.variable(*input))
            .collect();
        for y in node.results.iter().map(|result| graph.variable(*result)) {
            let Some(dy) = self.total(y) else { continue };
            let mut inputs = differentiable(node).iter();
            if !inputs.any(|input| self.inflows[input.index()].wanted) {
                continue;
            }
            let dy = dy.to_dense();
            if let Op::Bag(form) = node.op {
                let (ids, offsets, weights) = form.take(&mut x[1..].iter().copied());
                let bags = Bags {
                    pooling: form.pooling,
                    padding: form.padding,
                    ids,
                    offsets,
                    weights,
                };
                self.visit_bag(x[0], bags, dy);
                continue;
            }
            match rule(&node.op, &x, y, dy) {
                Ok(flows) => flows.into_iter().for_each(|(to, flow)| self.add(to, flow)),
                Err(broken) => _ = graph.refuse(node.op.name(), &x, broken),
            }
        }
    }

    fn visit_bag(&mut self, table: Variable<'g>, bags: Bags<'g>, dy: Variable<'g>) {
        if let Some(inflow) = self.inflow(table) {
            inflow.lookups.push((bags, dy));
        }
        if let Some(weights) = bags
            .weights
            .filter(|weights| self.inflow(*weights).is_some())
        {
            let each_id = Bags {
                padding: bags.padding,
                ..Bags::single(bags.ids)
            };
            let dy = match (bags.bag_of(), bags.pooling) {
                (Some(bag_of), _) => dy.lookup(bag_of),
                (_, Pooling::Fixed) => dy.unsqueeze(-2),
                _ => dy,
            };
            self.add(weights, (table.bag_sum(each_id) * dy).sum_axis(-1));
        }
    }
}

/// Pairs of an input and a term of its gradient, given the result `y` and its gradient `dy`. Terms
/// that nobody wants are removed as dead code.
fn rule<'g>(
    op: &Op,
    x: &[Variable<'g>],
    y: Variable<'g>,
    dy: Variable<'g>,
) -> Result<Vec<(Variable<'g>, Variable<'g>)>, &'static str> {
    let flows = match op {
        Op::Unary(op) => vec![unary(*op, x[0], y, dy)],
        Op::Binary(op) => binary(*op, x[0], x[1], y, dy),
        Op::Reshape(_) => vec![dy.reshape(x[0].shape())],
        Op::Permute(axes) => {
            let mut inverse: Vec<usize> = (0..axes.len()).collect();
            inverse.sort_by_key(|index| axes[*index]);
            vec![dy.permute(&inverse)]
        }
        Op::Slice {
            axis,
            start,
            length,
        } => vec![pad(dy, x[0].shape(), *axis, *start, *length)],
        Op::Broadcast(_) | Op::Copy => vec![dy],
        Op::Cast(_) => vec![dy.cast(x[0].dtype().widened())],
        Op::Concat(axis) => split(dy, x, *axis),
        Op::Reduce(reduction, axis) => {
            let axis = *axis as isize;
            vec![match reduction {
                Reduction::Sum => dy.unsqueeze(axis).broadcast(x[0].shape()),
                Reduction::Max => {
                    let ties = x[0].equal(y.unsqueeze(axis));
                    (dy / ties.sum_axis(axis)).unsqueeze(axis).mask(ties)
                }
            }]
        }
        Op::MatMul(None) => {
            let right = as_matrix(x[0]).transpose(0, 1).matmul(as_matrix(dy));
            vec![dy.matmul(x[1].transpose(0, 1)), right]
        }
        Op::WhenTraining => {
            let training = dy.scalar(1.0).when_training(0.0);
            vec![dy.mask(training), dy.mask(1.0 - training)]
        }
        Op::WithGradient(rule) => {
            let flows = x[1..].iter().copied().zip(rule(&x[1..], y, dy));
            let flows: Vec<_> = flows.filter(|(to, _)| to.dtype().is_float()).collect();
            let fit = flows.iter().all(|(to, flow)| fits(*flow, *to));
            return fit
                .then_some(flows)
                .ok_or("each gradient must have its input's type");
        }
        _ => return Err("it has no gradient; give it one through with_gradient"),
    };
    Ok(x.iter().copied().zip(flows).collect())
}

/// Whether a user's gradient has the type of `input`, or that type broadcast.
fn fits(gradient: Variable, input: Variable) -> bool {
    let (from, to) = (gradient.shape(), input.shape());
    let mut sizes = from.iter().rev().zip(to.iter().rev());
    gradient.dtype() == input.dtype().widened()
        && from.len() >= to.len()
        && sizes.all(|(from, to)| from == to || *to == Dim::ONE)
}

fn unary<'g>(op: Unary, x: Variable<'g>, y: Variable<'g>, dy: Variable<'g>) -> Variable<'g> {
    match op {
        Unary::Neg => -dy,
        Unary::Abs => ((-x).less(0.0) - x.less(0.0)) * dy,
        Unary::Sqrt => dy / (y * 2.0),
        Unary::Exp => dy * y,
        Unary::Ln => dy / x,
        Unary::Ln1p => dy / (x + 1.0),
        Unary::Tanh => (1.0 - y * y) * dy,
    }
}

fn binary<'g>(
    op: Binary,
    a: Variable<'g>,
    b: Variable<'g>,
    y: Variable<'g>,
    dy: Variable<'g>,
) -> Vec<Variable<'g>> {
    let choose = |b_won: Variable<'g>| vec![dy.mask(1.0 - b_won), dy.mask(b_won)];
    match op {
        Binary::Add => vec![dy, dy],
        Binary::Sub => vec![dy, -dy],
        Binary::Mul => vec![dy * b, dy * a],
        Binary::Div => vec![dy / b, -(dy * y) / b],
        Binary::Maximum => choose(a.less(b)),
        Binary::Minimum => choose(b.less(a)),
        Binary::Mask => vec![dy.mask(b)],
        Binary::Less | Binary::Equal => Vec::new(),
    }
}

fn as_matrix(x: Variable) -> Variable {
    let shape = x.shape();
    x.reshape([
        Dim::product(&shape[..shape.len().saturating_sub(1)]),
        x.dim(-1),
    ])
}

/// Sums over the axes that broadcasting `shape` added or repeated.
fn sum_to<'g>(mut x: Variable<'g>, shape: &[Dim]) -> Variable<'g> {
    let from = x.shape();
    let (added, kept) = from.split_at(from.len().saturating_sub(shape.len()));
    if from != shape && Dim::product(shape) == Dim::ONE {
        return x.sum().reshape(shape);
    }
    if !added.is_empty() {
        x = x
            .reshape([&[Dim::product(added)], kept].concat())
            .sum_axis(0);
    }
    for (axis, (from, to)) in (0..).zip(kept.iter().zip(shape)) {
        if from != to {
            x = x.sum_axis(axis).unsqueeze(axis);
        }
    }
    x
}

/// Puts a slice back between zeros.
fn pad(slice: Variable, shape: Vec<Dim>, axis: usize, start: Dim, length: Dim) -> Variable {
    let (whole, end) = (shape[axis], start.factor() + length.factor());
    let unit = whole
        .checked_div(whole.factor().into())
        .unwrap_or(Dim::ZERO);
    let zeros = |size| {
        let mut shape = shape.clone();
        shape[axis] = size;
        slice.scalar(0.0).broadcast(shape)
    };
    let parts = [zeros(start), slice, zeros(unit * (whole.factor() - end))];
    Variable::concat(&parts, axis as isize)
}

fn split<'g>(joined: Variable<'g>, parts: &[Variable], axis: usize) -> Vec<Variable<'g>> {
    let mut end = Dim::ZERO;
    let slices = parts.iter().map(|part| {
        let (start, length) = (end, part.shape()[axis]);
        end = start.checked_add(length).expect("concat added these sizes");
        joined.then(Op::Slice {
            axis,
            start,
            length,
        })
    });
    slices.collect()
}

/// The gradient that lookups give their table.
pub(crate) fn selected_rows<'g>(
    table: Variable<'g>,
    lookups: Vec<(Bags<'g>, Variable<'g>)>,
) -> Variable<'g> {
    let graph = table.graph();
    let Some((mut grouping, mut inputs)) = group(table, &lookups) else {
        return graph.stand_in();
    };
    for ((bags, dy), (form, _)) in lookups.into_iter().zip(&mut grouping.lookups) {
        *form = bags.form();
        inputs.extend(
            [Some(dy), bags.bag_of(), bags.weights]
                .into_iter()
                .flatten(),
        );
    }
    graph.apply(Op::SelectedRows(grouping), &inputs)
}

/// Groups the ids by row. Tables of one height that are read by the same ids share a group.
fn group<'g>(
    table: Variable<'g>,
    lookups: &[(Bags<'g>, Variable<'g>)],
) -> Option<(Grouping, Vec<Variable<'g>>)> {
    let (graph, height) = (table.graph(), table.dim(0));
    let bags = lookups.iter().map(|(bags, _)| bags);
    let inputs: Vec<_> = bags
        .clone()
        .flat_map(|b| [Some(b.ids), b.offsets])
        .flatten()
        .collect();
    let forms: Vec<_> = bags
        .map(|bags| (bags.form().unweighted(), bags.ids.shape()))
        .collect();

    let ir = graph.ir();
    for node in &ir.nodes {
        if let Op::Group(known) = &node.op
            && (known.height, &known.lookups) == (height, &forms)
            && node
                .inputs
                .iter()
                .map(|input| Some(*input))
                .eq(inputs.iter().map(|x| x.value))
        {
            let results = node.results.iter().map(|result| graph.variable(*result));
            return Some((known.clone(), results.collect()));
        }
    }
    let capacity = forms
        .iter()
        .map(|(_, ids)| ir.bound(Dim::product(ids)))
        .sum::<usize>();
    let distinct = Symbol {
        name: format!("distinct{}", ir.symbols.len()),
        bound: capacity.min(ir.bound(height)),
        computed: true,
        part: None,
    };
    let label = ir.table_label(table.value?);
    drop(ir);
    let grouping = Grouping {
        lookups: forms,
        capacity,
        height,
        distinct: graph.add_symbol(distinct),
        table: label,
    };
    Some((grouping.clone(), graph.push(Op::Group(grouping), &inputs)?))
}
