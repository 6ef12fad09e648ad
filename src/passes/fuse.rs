//! Turns chains of element-wise operations into formulas, and attaches them to products and sums.
//!
//! A chain ends in its *root*. A node joins a chain when all its users are in that chain and it has the
//! root's shape. A chain can also go through the sums and maxima of its rows. It then has nodes with one
//! value for each row, which later nodes may read too, and takes no product.

use super::folds::Folds;
use super::rewrite::Rewrite;
use super::simplify::without_dead_code;
use super::tied::{both_gradients, with_both_gradients};
use super::unshare::unshare;
use crate::graph::formula::{Formula, Term};
use crate::graph::ir::{Ir, Node, Value};
use crate::graph::op::Op;
use crate::{Dim, Place, Result};

/// Keeps a formula's temporaries within the first-level cache.
const MAX_OPERATIONS: usize = 64;

#[derive(Clone, Default)]
struct Chain {
    operations: usize,
    product: Option<Value>,
    /// If it goes through folds, the shape that they are of.
    folded: Option<Vec<Dim>>,
    /// Its values for each row that later nodes read too.
    further_results: Vec<Value>,
}

/// The users of a node's results.
#[derive(Clone, Copy, Default)]
struct Users {
    /// The first, and its root if it is in a chain.
    first: Option<(usize, Option<usize>)>,
    /// The first that is not in that chain.
    first_outside: Option<usize>,
}

impl Users {
    /// Takes them from last to first.
    fn add(&mut self, user: usize, root: Option<usize>) {
        if let Some((later, _)) = self
            .first
            .replace((user, root))
            .filter(|(_, other)| *other != root)
        {
            self.first_outside = Some(later);
        }
    }
}

/// With `join` false, each operation becomes a formula of its own. Only the CPU's products are our own
/// code, and so can take a formula, and only the CPU has a kernel for folds.
pub(crate) fn fuse(ir: &Ir, join: bool, place: Place) -> Result<Ir> {
    let products = join && place == Place::Cpu;
    let ir = if join { &unshare(ir)? } else { ir };
    let uses = ir.use_counts();
    let (roots, chains) = find_chains(ir, &uses, join, products);
    let mut rewrite = Rewrite::of(ir);
    for (index, node) in ir.nodes.iter().enumerate() {
        match roots[index] {
            None => match products
                .then(|| {
                    with_product(ir, node, &uses).or_else(|| with_both_gradients(ir, node, &uses))
                })
                .flatten()
            {
                Some((op, inputs)) => _ = rewrite.emit(node, op, rewrite.get_all(&inputs))?,
                None => _ = rewrite.keep(node)?,
            },
            Some(root) if root == index => {
                let Chain {
                    product,
                    folded,
                    further_results,
                    ..
                } = &chains[root];
                let results = [&node.results[..], further_results].concat();
                let inside = |value| roots[ir.producer_index(value)] == Some(root);
                let mut arguments = Vec::from_iter(*product);
                let formula = Formula::trace(ir, &results, &inside, true, &mut arguments)
                    .expect("a chain holds only element-wise operations");
                let op = match product {
                    Some(product) => {
                        arguments.splice(..1, ir.producer(*product).inputs.clone());
                        Op::MatMul(Some(formula))
                    }
                    None if folded.is_some() => Op::FusedRows(formula),
                    None => Op::Fused(formula),
                };
                // A formula of constants alone takes its element type from one of them.
                if arguments.is_empty() {
                    arguments.push(first_leaf(ir, node.results[0]));
                }
                let new = rewrite.add(node, op, rewrite.get_all(&arguments))?;
                rewrite.replace(&results, &new);
            }
            Some(_) => {}
        }
    }
    let mut fused = rewrite.finish()?;
    if join {
        join_reductions(&mut fused);
    }
    // The constants, products and formulas that others took in are now unused.
    without_dead_code(&fused)
}

/// Gives each reduction the formula that it reads, if nothing else reads that.
fn join_reductions(ir: &mut Ir) {
    let uses = ir.use_counts();
    for index in 0..ir.nodes.len() {
        let node = &ir.nodes[index];
        let Op::Reduce(reduction, axis) = node.op else {
            continue;
        };
        let mut terms = node.inputs[0];
        while matches!(ir.producer(terms).op, Op::Reshape(_)) && uses[terms.index()] == 1 {
            terms = ir.producer(terms).inputs[0];
        }
        let source = ir.producer(terms);
        if let Op::Fused(formula) = &source.op
            && uses[terms.index()] == 1
            && source.shard == node.shard
        {
            let op = Op::ReduceFused(
                reduction,
                axis,
                formula.clone(),
                ir.ty(node.inputs[0]).shape.clone(),
            );
            (ir.nodes[index].inputs, ir.nodes[index].op) = (source.inputs.clone(), op);
        }
    }
}

/// Joins an update to the product that is its gradient, which then never exists whole.
fn with_product(ir: &Ir, node: &Node, uses: &[usize]) -> Option<(Op, Vec<Value>)> {
    let Op::Assign(formula, _) = &node.op else {
        return None;
    };
    let (mut formula, mut inputs, position) =
        (formula.clone(), node.inputs.clone(), formula.results.len());
    let gradient = inputs.remove(position);
    let product = ir.producer(gradient);
    let is_plain = matches!(product.op, Op::MatMul(None)) && ir.ty(gradient).shape.len() == 2;
    if !is_plain || uses[gradient.index()] > 1 || !ir.is_element_wise(node) {
        return None;
    }
    for term in &mut formula.terms {
        match term {
            Term::Argument(index) if *index == position => *index = 0,
            Term::Argument(index) if *index < position => *index += 1,
            _ => {}
        }
    }
    inputs.extend(&product.inputs);
    Some((Op::AssignProduct(formula), inputs))
}

fn first_leaf(ir: &Ir, mut value: Value) -> Value {
    while let Some(input) = ir.producer(value).inputs.first() {
        value = *input;
    }
    value
}

/// Each node's root if it is in a chain, and the chains by root.
fn find_chains(
    ir: &Ir,
    uses: &[usize],
    join: bool,
    on_cpu: bool,
) -> (Vec<Option<usize>>, Vec<Chain>) {
    let mut roots = vec![None; ir.nodes.len()];
    let mut chains = vec![Chain::default(); ir.nodes.len()];
    let mut users = vec![Users::default(); ir.nodes.len()];
    let folds = on_cpu.then(|| Folds::of(ir, uses));
    let ty = |index: usize| ir.ty(ir.nodes[index].results[0]);
    for (index, node) in ir.nodes.iter().enumerate().rev() {
        let Users {
            first,
            first_outside,
        } = users[index];
        // A chain that spanned shards would keep all their terms alive.
        let near = first.and_then(|(_, root)| root).filter(|root| {
            join && ir.nodes[*root].shard == node.shard && chains[*root].operations < MAX_OPERATIONS
        });
        let alike = near.filter(|root| {
            let is_folded = || chains[*root].folded.as_ref() == Some(&ty(index).shape);
            first_outside.is_none() && (ty(*root) == ty(index) || is_folded())
        });
        let fold = folds.as_ref().and_then(|folds| folds.behind(index));
        let through_fold = near.zip(fold).filter(|(root, (shape, _))| {
            let chain = &chains[*root];
            let fits = match &chain.folded {
                Some(folded) => folded == shape,
                None => ty(*root).shape == *shape || ty(*root) == ty(index),
            };
            fits && chain.product.is_none() && first_outside.is_none_or(|user| user > *root)
        });
        match (&node.op, alike, through_fold) {
            _ if roots[index].is_some() => {}
            (.., Some((root, (shape, members)))) => {
                let chain = &mut chains[root];
                chain.operations += 1;
                chain.folded = Some(shape.into());
                chain
                    .further_results
                    .extend(first_outside.map(|_| node.results[0]));
                members
                    .iter()
                    .for_each(|member| roots[*member] = Some(root));
            }
            (Op::Unary(_) | Op::Binary(_), ..) => {
                let root = alike.unwrap_or(index);
                chains[root].operations += 1;
                roots[index] = Some(root);
            }
            (Op::MatMul(None), Some(root), _)
                if on_cpu && chains[root].product.is_none() && chains[root].folded.is_none() =>
            {
                chains[root].product = Some(node.results[0]);
                roots[index] = Some(root);
            }
            _ => {}
        }
        // A product reads its factors whole, and an update may take a sum of two gradients apart.
        let takes_inputs_in =
            !matches!(node.op, Op::MatMul(_)) && both_gradients(ir, node).is_none();
        let root = roots[index].filter(|_| takes_inputs_in);
        for input in &node.inputs {
            users[ir.producer_index(*input)].add(index, root);
        }
    }
    (roots, chains)
}
