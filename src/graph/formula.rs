//! Several element-wise operations that run as one. Fusion and optimizers both produce them.

use std::collections::HashMap;
use std::fmt;

use super::ir::{Ir, Value};
use super::op::{Op, Source};
use super::scalar::{Binary, Unary};

/// Operands are the indices of earlier terms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Term {
    Argument(usize),
    Constant(f64),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    /// The sum of a term's row, in each position of that row.
    RowSum(usize),
}

impl Term {
    pub(crate) fn operands(self) -> impl Iterator<Item = usize> {
        let operands = match self {
            Self::Argument(_) | Self::Constant(_) => [None, None],
            Self::Unary(_, x) | Self::RowSum(x) => [Some(x), None],
            Self::Binary(_, a, b) => [Some(a), Some(b)],
        };
        operands.into_iter().flatten()
    }

    pub(crate) fn is_computed(self) -> bool {
        self.operands().next().is_some()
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
    /// Fails with the first inside value that no term can express.
    pub(crate) fn trace(
        ir: &Ir,
        results: &[Value],
        inside: &dyn Fn(Value) -> bool,
        arguments: &mut Vec<Value>,
    ) -> Result<Self, Value> {
        let mut tracer = Tracer {
            ir,
            inside,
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

    pub(crate) fn has_row_sum(&self) -> bool {
        self.terms
            .iter()
            .any(|term| matches!(term, Term::RowSum(_)))
    }
}

struct Tracer<'a> {
    ir: &'a Ir,
    inside: &'a dyn Fn(Value) -> bool,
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
            (_, Op::RowSum) => Term::RowSum(self.term(node.inputs[0])?),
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
                Term::RowSum(_) => "row_sum".into(),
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
