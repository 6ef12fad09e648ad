//! Writes a formula as statements, by running the scalar descriptions on numbers that leave a trace.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::code::literal;
use crate::graph::formula::{Formula, Term};
use crate::graph::scalar::{Binary, Number};

/// The expression of each variable so far. Their type is `T`, which the kernel declares.
#[derive(Default)]
struct Trace(RefCell<Vec<String>>);

#[derive(Clone, Copy)]
struct Traced<'a>(&'a Trace, usize);

impl Trace {
    fn push(&self, expression: String) -> Traced<'_> {
        let mut expressions = self.0.borrow_mut();
        expressions.push(expression);
        Traced(self, expressions.len() - 1)
    }

    fn statements(&self) -> String {
        let expressions = self.0.borrow();
        let lines = expressions
            .iter()
            .enumerate()
            .map(|(index, expression)| format!("const T v{index} = {expression};\n"));
        lines.collect()
    }
}

impl std::fmt::Display for Traced<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "v{}", self.1)
    }
}

macro_rules! operators {
    ($($Trait:ident $method:ident $sign:literal),+) => {$(
        impl $Trait for Traced<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.0.push(format!("{self} {} {other}", $sign))
            }
        }
    )+};
}

operators!(Add add "+", Sub sub "-", Mul mul "*", Div div "/");

impl Neg for Traced<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.0.push(format!("-{self}"))
    }
}

macro_rules! functions {
    ($($method:ident $name:literal),+) => {$(
        fn $method(self) -> Self {
            self.0.push(format!("{}({self})", $name))
        }
    )+};
}

impl Number for Traced<'_> {
    fn constant(self, value: f64) -> Self {
        self.0.push(literal(value))
    }

    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        self.0
            .push(format!("{self} < {other} ? {then} : {otherwise}"))
    }

    fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self {
        self.0
            .push(format!("{self} == {other} ? {then} : {otherwise}"))
    }

    functions!(abs "fabs", sqrt "sqrt", exp "exp", ln "log", ln_1p "log1p", tanh "tanh");
}

/// Statements that compute the terms `wanted`, and each one's variable. The row sum that is term `n`
/// must be in the variable `sumn` already.
pub(super) fn evaluate(
    formula: &Formula,
    wanted: &[usize],
    arguments: &[String],
) -> (String, Vec<String>) {
    let mut needed = vec![false; formula.terms.len()];
    wanted.iter().for_each(|term| needed[*term] = true);
    for (index, term) in formula.terms.iter().enumerate().rev() {
        if needed[index] && !matches!(term, Term::Fold(..)) {
            term.operands().for_each(|operand| needed[operand] = true);
        }
    }
    let (trace, mut values) = (Trace::default(), Vec::<Option<Traced>>::new());
    for (index, term) in formula.terms.iter().enumerate() {
        let value = |operand: usize| values[operand].expect("it is needed");
        values.push(needed[index].then(|| match *term {
            Term::Argument(argument) => trace.push(arguments[argument].clone()),
            Term::Constant(constant) => trace.push(literal(constant)),
            Term::Unary(op, x) => op.apply(value(x)),
            Term::Binary(op, a, b) => op.apply(value(a), value(b)),
            Term::Fold(..) => trace.push(format!("sum{index}")),
        }));
    }
    let names = wanted
        .iter()
        .flat_map(|term| values[*term])
        .map(|value| value.to_string());
    (trace.statements(), names.collect())
}

/// A function of two `T`s.
pub(super) fn lambda(op: Binary) -> String {
    let trace = Trace::default();
    let result = op.apply(trace.push("a".into()), trace.push("b".into()));
    format!(
        "[](T a, T b) {{\n{}return {result};\n}}",
        trace.statements()
    )
}
