//! Several element-wise operations that run as one. Fusion and optimizers both produce them.

use std::collections::HashMap;
use std::fmt;

use super::Dim;
use super::ir::{Ir, Value};
use super::op::{Op, Reduction, Source};
use super::scalar::{Binary, Unary};

/// Operands are the indices of earlier terms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Term {
    Argument(usize),
    Constant(f64),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    /// The sum or the maximum of a term's row, in each position of that row.
    Fold(Reduction, usize),
}

impl Term {
    pub(crate) fn operands(self) -> impl Iterator<Item = usize> {
        let operands = match self {
            Self::Argument(_) | Self::Constant(_) => [None, None],
            Self::Unary(_, x) | Self::Fold(_, x) => [Some(x), None],
            Self::Binary(_, a, b) => [Some(a), Some(b)],
        };
        operands.into_iter().flatten()
    }

    pub(crate) fn is_computed(self) -> bool {
        self.operands().next().is_some()
    }

    /// The same term, for a formula in which each operand has moved.
    pub(crate) fn renumbered(self, new: impl Fn(usize) -> usize) -> Self {
        match self {
            Self::Argument(_) | Self::Constant(_) => self,
            Self::Unary(op, x) => Self::Unary(op, new(x)),
            Self::Binary(op, a, b) => Self::Binary(op, new(a), new(b)),
            Self::Fold(reduction, x) => Self::Fold(reduction, new(x)),
        }
    }
}

/// What a term has one value for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rate {
    Once,
    Row,
    Element,
}

impl Rate {
    pub(crate) fn of(shape: &[Dim]) -> Self {
        match shape.last() {
            None => Self::Once,
            Some(&Dim::ONE) => Self::Row,
            Some(_) => Self::Element,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Formula {
    pub terms: Vec<Term>,
    pub results: Vec<usize>,
}

impl Formula {
    /// The formula whose one result is an argument.
    pub(crate) fn argument(index: usize) -> Self {
        Self {
            terms: vec![Term::Argument(index)],
            results: vec![0],
        }
    }

    /// Follows `results` back through the values that are `inside`. Any other value that it meets
    /// is an argument, and is added to `arguments` unless it is there already.
    ///
    /// Fails with the first inside value that no term can express. With `folds`, the caller has checked
    /// that each inside reduction is of a last axis, which each inside reshape puts back.
    pub(crate) fn trace(
        ir: &Ir,
        results: &[Value],
        inside: &dyn Fn(Value) -> bool,
        folds: bool,
        arguments: &mut Vec<Value>,
    ) -> Result<Self, Value> {
        let mut tracer = Tracer {
            ir,
            inside,
            folds,
            arguments,
            terms: Vec::new(),
            traced: HashMap::new(),
        };
        let results = results.iter().map(|result| tracer.term(*result));
        Ok(Self {
            results: results.collect::<Result<_, _>>()?,
            terms: tracer.terms,
        })
    }

    pub(crate) fn has_fold(&self) -> bool {
        self.terms.iter().any(|term| matches!(term, Term::Fold(..)))
    }

    /// Each term's rate, given those of the arguments. Nothing is computed only once.
    pub(crate) fn rates(&self, arguments: &[Rate]) -> Vec<Rate> {
        let mut rates = Vec::new();
        for term in &self.terms {
            rates.push(match (term, term.operands().map(|x| rates[x]).max()) {
                (Term::Argument(index), _) => arguments[*index],
                (Term::Constant(_), _) => Rate::Once,
                (Term::Fold(..), _) | (_, Some(Rate::Row)) => Rate::Row,
                _ => Rate::Element,
            });
        }
        rates
    }

    /// About how many passes over memory an element's arithmetic is worth. It is at least one.
    pub(crate) fn cost(&self) -> usize {
        let additions = self.terms.iter().map(|term| match term {
            Term::Argument(_) | Term::Constant(_) => 0,
            Term::Unary(Unary::Exp | Unary::Ln | Unary::Ln1p | Unary::Tanh, _) => 16,
            Term::Unary(Unary::Sqrt, _) | Term::Binary(Binary::Div, ..) | Term::Fold(..) => 4,
            _ => 1,
        });
        1 + additions.sum::<usize>() / 8
    }
}

struct Tracer<'a> {
    ir: &'a Ir,
    inside: &'a dyn Fn(Value) -> bool,
    folds: bool,
    arguments: &'a mut Vec<Value>,
    terms: Vec<Term>,
    traced: HashMap<Value, usize>,
}

impl Tracer<'_> {
    fn term(&mut self, value: Value) -> Result<usize, Value> {
        if let Some(index) = self.traced.get(&value) {
            return Ok(*index);
        }
        let node = self.ir.producer(value);
        let term = match (
            self.arguments.iter().position(|known| *known == value),
            &node.op,
        ) {
            (Some(index), _) => Term::Argument(index),
            (_, Op::Source(Source::Scalar(constant), _)) => Term::Constant(*constant),
            _ if !(self.inside)(value) => {
                self.arguments.push(value);
                Term::Argument(self.arguments.len() - 1)
            }
            (_, Op::Unary(op)) => Term::Unary(*op, self.term(node.inputs[0])?),
            (_, Op::Binary(op)) => {
                Term::Binary(*op, self.term(node.inputs[0])?, self.term(node.inputs[1])?)
            }
            (_, Op::RowSum) => Term::Fold(Reduction::Sum, self.term(node.inputs[0])?),
            (_, Op::Reduce(reduction, _)) if self.folds => {
                Term::Fold(*reduction, self.term(node.inputs[0])?)
            }
            (_, Op::Reshape(_)) if self.folds => return self.term(node.inputs[0]),
            (_, Op::Broadcast(_) | Op::WithGradient(_)) => return self.term(node.inputs[0]),
            _ => return Err(value),
        };
        self.terms.push(term);
        self.traced.insert(value, self.terms.len() - 1);
        Ok(self.terms.len() - 1)
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut names: Vec<String> = Vec::new();
        let mut computed = 0;
        f.write_str("{")?;
        for term in &self.terms {
            let mut name = match term {
                Term::Argument(index) => format!("${index}"),
                Term::Constant(constant) => constant.to_string(),
                Term::Unary(op, _) => op.name().into(),
                Term::Binary(op, ..) => op.name().into(),
                Term::Fold(Reduction::Sum, _) => "row_sum".into(),
                Term::Fold(Reduction::Max, _) => "row_max".into(),
            };
            if term.is_computed() {
                let operands: Vec<_> = term.operands().map(|index| &*names[index]).collect();
                write!(f, "t{computed} = {name} {}; ", operands.join(" "))?;
                name = format!("t{computed}");
                computed += 1;
            }
            names.push(name);
        }
        let results: Vec<_> = self.results.iter().map(|index| &*names[*index]).collect();
        write!(f, "{}}}", results.join(", "))
    }
}
