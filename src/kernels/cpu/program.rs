//! Turns a formula into instructions for a machine with one accumulator.
//!
//! Operands live in numbered *slots*: first the caller's, which hold arguments and results, then
//! constants and temporaries.

use crate::graph::formula::{Formula, Term};
use crate::graph::scalar::{Binary, Unary};

#[derive(Clone, Copy, Debug)]
pub(super) enum Instruction {
    Load(usize),
    Store(usize),
    Unary(Unary),
    /// The accumulator is the left operand.
    Binary(Binary, usize),
    /// The accumulator is the right operand.
    SubtractFrom(usize),
    DivideInto(usize),
}

/// Instructions that every element goes through before any goes further.
#[derive(Debug, Default)]
pub(super) struct Segment {
    pub instructions: Vec<Instruction>,
    /// A temporary in which each row is then replaced by its sum.
    pub row_sum: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum SlotKind {
    Callers,
    Constant(f64),
    Temporary,
}

#[derive(Debug)]
pub(super) struct Program {
    pub slots: Vec<SlotKind>,
    pub segments: Vec<Segment>,
}

impl Program {
    /// The caller has `slots` slots, the first of them the arguments. Each result goes to its slot
    /// in `destinations`, which may be an argument's: every term still sees the old value.
    pub(super) fn new(formula: &Formula, slots: usize, destinations: &[usize]) -> Self {
        let program = Self {
            slots: vec![SlotKind::Callers; slots],
            segments: vec![Segment::default()],
        };
        let mut writer = Writer {
            formula,
            program,
            homes: Vec::new(),
            held: None,
        };
        for (index, term) in formula.terms.iter().enumerate() {
            let result = formula.results.iter().position(|result| *result == index);
            writer.write_term(index, *term, result.map(|result| destinations[result]));
        }
        for (result, destination) in formula.results.iter().zip(destinations) {
            if writer.home(*result) != *destination {
                writer.load(*result);
                writer.emit(Instruction::Store(*destination));
            }
        }
        writer.program
    }
}

struct Writer<'a> {
    formula: &'a Formula,
    program: Program,
    /// Each term's slot, unless it lived only in the accumulator.
    homes: Vec<Option<usize>>,
    /// The term in the accumulator.
    held: Option<usize>,
}

impl Writer<'_> {
    fn emit(&mut self, instruction: Instruction) {
        let segments = &mut self.program.segments;
        segments
            .last_mut()
            .expect("there is a segment")
            .instructions
            .push(instruction);
    }

    fn new_slot(&mut self, kind: SlotKind) -> usize {
        self.program.slots.push(kind);
        self.program.slots.len() - 1
    }

    fn home(&self, term: usize) -> usize {
        self.homes[term].expect("a term that is needed later is stored")
    }

    fn load(&mut self, term: usize) {
        if self.held.replace(term) != Some(term) {
            self.emit(Instruction::Load(self.home(term)));
        }
    }

    fn store(&mut self, slot: Option<usize>) -> Option<usize> {
        let slot = slot.unwrap_or_else(|| self.new_slot(SlotKind::Temporary));
        self.emit(Instruction::Store(slot));
        Some(slot)
    }

    fn write_term(&mut self, index: usize, term: Term, destination: Option<usize>) {
        match term {
            Term::Constant(value) => {
                let slot = self.new_slot(SlotKind::Constant(value));
                return self.homes.push(Some(slot));
            }
            // An argument that is itself a result is set aside, since its slot may be overwritten.
            Term::Argument(slot) if destination.is_some_and(|destination| destination != slot) => {
                self.emit(Instruction::Load(slot));
                let home = self.store(None);
                self.held = None;
                return self.homes.push(home);
            }
            Term::Argument(slot) => return self.homes.push(Some(slot)),
            Term::RowSum(x) => {
                self.load(x);
                let home = self.store(None);
                self.program
                    .segments
                    .last_mut()
                    .expect("there is a segment")
                    .row_sum = home;
                self.program.segments.push(Segment::default());
                self.held = None;
                return self.homes.push(home);
            }
            Term::Unary(op, x) => {
                self.load(x);
                self.emit(Instruction::Unary(op));
            }
            Term::Binary(op, a, b) => match reversed(op) {
                Some(instruction) if self.held == Some(b) && a != b => {
                    self.emit(instruction(self.home(a)));
                }
                _ => {
                    self.load(a);
                    self.emit(Instruction::Binary(op, self.home(b)));
                }
            },
        }
        self.held = Some(index);
        let home = match destination {
            None if self.stays_in_accumulator(index) => None,
            _ => self.store(destination.filter(|slot| !self.is_read_after(*slot, index))),
        };
        self.homes.push(home);
    }

    /// Whether the term's only use is by the next instruction, as its accumulator.
    fn stays_in_accumulator(&self, index: usize) -> bool {
        let later = self.formula.terms.iter().enumerate().skip(index + 1);
        let mut active =
            later.filter(|(at, term)| term.is_computed() || self.formula.results.contains(at));
        let taken = match active.next().map(|(_, term)| *term) {
            Some(Term::Binary(op, a, b)) => {
                a != b && (a == index || (b == index && reversed(op).is_some()))
            }
            Some(Term::Unary(_, x) | Term::RowSum(x)) => x == index,
            _ => false,
        };
        taken && !active.any(|(_, term)| term.operands().any(|operand| operand == index))
    }

    /// Whether the argument in `slot` is still needed after the term at `index`.
    fn is_read_after(&self, slot: usize, index: usize) -> bool {
        let terms = &self.formula.terms;
        terms[index + 1..].iter().any(|term| {
            let mut itself_and_operands =
                term.operands().map(|operand| terms[operand]).chain([*term]);
            itself_and_operands.any(|read| read == Term::Argument(slot))
        })
    }
}

/// The instruction that does `op` with the accumulator on the right, if there is one.
fn reversed(op: Binary) -> Option<fn(usize) -> Instruction> {
    match op {
        Binary::Add => Some(|slot| Instruction::Binary(Binary::Add, slot)),
        Binary::Mul => Some(|slot| Instruction::Binary(Binary::Mul, slot)),
        Binary::Sub => Some(Instruction::SubtractFrom),
        Binary::Div => Some(Instruction::DivideInto),
        _ => None,
    }
}
