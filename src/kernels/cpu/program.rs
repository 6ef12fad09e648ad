//! Turns a formula into instructions for a machine with one accumulator.
//!
//! Operands live in numbered *slots*: first the caller's, which hold arguments and results, then
//! constants and temporaries. A slot has a value for each element or for each row, and so does a
//! *segment* of the instructions.

use crate::graph::formula::{Formula, Rate, Term};
use crate::graph::op::Reduction;
use crate::graph::scalar::{Binary, Unary};

/// Gives a macro the names of the primitives: the short unary ones, the long ones, and the binary ones.
macro_rules! with_primitives {
    ($macro:ident) => {
        $macro!(Neg Abs Sqrt; Exp Ln Ln1p Tanh; Add Sub Mul Div Maximum Minimum Less Equal Mask);
    };
}
pub(super) use with_primitives;

macro_rules! codes {
    ($($Short:ident)+; $($Long:ident)+; $($Binary:ident)+) => {
        /// One flat list, so that an instruction takes one jump. The accumulator is a primitive's first operand.
        #[derive(Clone, Copy, Debug)]
        pub(super) enum Code {
            Load,
            Store,
            SubtractFrom,
            DivideInto,
            $($Short,)+ $($Long,)+ $($Binary,)+
        }

        impl Code {
            fn unary(op: Unary) -> Self {
                match op {
                    $(Unary::$Short => Self::$Short,)+ $(Unary::$Long => Self::$Long,)+
                }
            }

            fn binary(op: Binary) -> Self {
                match op {
                    $(Binary::$Binary => Self::$Binary,)+
                }
            }
        }
    };
}
with_primitives!(codes);

/// Instructions that a whole strip goes through before any of it goes further.
#[derive(Debug, Default)]
pub(super) struct Segment {
    /// These come first.
    pub transfers: Vec<Transfer>,
    /// Each with the slot that it uses, if it uses one.
    pub instructions: Vec<(Code, usize)>,
    pub per_row: bool,
}

/// Folds each row into one value or, with no `fold`, spreads each value over its row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    pub fold: Option<Reduction>,
    pub from: usize,
    pub to: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum SlotKind {
    Callers,
    Constant(f64),
    /// A temporary that only one segment uses.
    Block,
    /// One that a later segment reads.
    Strip,
}

#[derive(Debug)]
pub(super) struct Program {
    pub slots: Vec<SlotKind>,
    pub segments: Vec<Segment>,
}

impl Program {
    /// The caller has a slot of each of these `rates`, the first of them the arguments. Each result goes
    /// to its slot in `destinations`, which may be an argument's: every term still sees the old value.
    pub(super) fn new(formula: &Formula, rates: &[Rate], destinations: &[usize]) -> Self {
        let formula = &in_segments(formula, rates);
        let program = Self {
            slots: vec![SlotKind::Callers; rates.len()],
            segments: Vec::new(),
        };
        let mut writer = Writer {
            formula,
            rates: formula.rates(rates),
            program,
            homes: Vec::new(),
            spread: vec![None; formula.terms.len()],
            first_own: 0,
            held: None,
        };
        for (index, term) in formula.terms.iter().enumerate() {
            let result = formula.results.iter().position(|result| *result == index);
            // A transfer cannot read a result whose tail is staged, so a row's term is copied there last.
            let destination = result
                .filter(|_| writer.rates[index] != Rate::Row)
                .map(|result| destinations[result]);
            writer.write_term(index, *term, destination);
        }
        for (result, destination) in formula.results.iter().zip(destinations) {
            if writer.homes[*result] != Some(*destination) {
                writer.enter(rates[*destination]);
                writer.load(*result);
                writer.emit(Code::Store, *destination);
            }
        }
        writer.program
    }
}

/// The same formula, ordered so that it changes between elements and rows as seldom as it can.
fn in_segments(formula: &Formula, arguments: &[Rate]) -> Formula {
    // Elements have the even levels, and rows the odd ones.
    let mut levels: Vec<usize> = Vec::new();
    for (term, rate) in formula.terms.iter().zip(formula.rates(arguments)) {
        let highest = term.operands().map(|x| levels[x]).max();
        levels.push(highest.map_or(0, |level| match (term, rate) {
            (Term::Fold(..), _) => level.next_multiple_of(2) + 1,
            (_, Rate::Row) => level | 1,
            _ => level.next_multiple_of(2),
        }));
    }
    let mut order = Vec::from_iter(0..levels.len());
    order.sort_by_key(|term| levels[*term]);
    let moved = |old| {
        order
            .iter()
            .position(|term| *term == old)
            .expect("all terms are kept")
    };
    Formula {
        terms: Vec::from_iter(
            order
                .iter()
                .map(|term| formula.terms[*term].renumbered(moved)),
        ),
        results: Vec::from_iter(formula.results.iter().copied().map(moved)),
    }
}

struct Writer<'a> {
    formula: &'a Formula,
    rates: Vec<Rate>,
    program: Program,
    /// Each term's slot, unless it lived only in the accumulator.
    homes: Vec<Option<usize>>,
    /// For a row's term, the slot that has it for each element.
    spread: Vec<Option<usize>>,
    /// The first slot that this segment made.
    first_own: usize,
    /// The term in the accumulator.
    held: Option<usize>,
}

impl Writer<'_> {
    fn segment(&mut self) -> &mut Segment {
        self.program.segments.last_mut().expect("one was entered")
    }

    /// Starts a segment, unless the last is of this rate.
    fn enter(&mut self, rate: Rate) {
        let per_row = rate == Rate::Row;
        if self
            .program
            .segments
            .last()
            .is_none_or(|last| last.per_row != per_row)
        {
            self.program.segments.push(Segment {
                per_row,
                ..Segment::default()
            });
            (self.first_own, self.held) = (self.program.slots.len(), None);
        }
    }

    fn emit(&mut self, code: Code, slot: usize) {
        self.segment().instructions.push((code, slot));
    }

    fn new_slot(&mut self, kind: SlotKind) -> usize {
        self.program.slots.push(kind);
        self.program.slots.len() - 1
    }

    fn transfer(&mut self, fold: Option<Reduction>, from: usize) -> usize {
        if self.program.slots[from] == SlotKind::Block {
            self.program.slots[from] = SlotKind::Strip;
        }
        let to = self.new_slot(SlotKind::Strip);
        self.segment().transfers.push(Transfer { fold, from, to });
        to
    }

    /// The slot from which this segment reads a term.
    fn home(&mut self, term: usize) -> usize {
        let home = self.homes[term].expect("a term that is needed later is stored");
        if self.rates[term] == Rate::Row && !self.segment().per_row {
            let spread = self.spread[term].unwrap_or_else(|| self.transfer(None, home));
            return *self.spread[term].insert(spread);
        } else if home < self.first_own && self.program.slots[home] == SlotKind::Block {
            self.program.slots[home] = SlotKind::Strip;
        }
        home
    }

    fn load(&mut self, term: usize) {
        if self.held.replace(term) != Some(term) {
            let home = self.home(term);
            self.emit(Code::Load, home);
        }
    }

    fn store(&mut self, slot: Option<usize>) -> usize {
        let slot = slot.unwrap_or_else(|| self.new_slot(SlotKind::Block));
        self.emit(Code::Store, slot);
        slot
    }

    fn write_term(&mut self, index: usize, term: Term, destination: Option<usize>) {
        let rate = self.rates[index];
        match term {
            Term::Constant(value) => {
                let slot = self.new_slot(SlotKind::Constant(value));
                return self.homes.push(Some(slot));
            }
            // An argument that is itself a result is set aside, since its slot may be overwritten.
            Term::Argument(slot) if destination.is_some_and(|destination| destination != slot) => {
                self.enter(rate);
                self.emit(Code::Load, slot);
                let home = self.store(None);
                self.held = None;
                return self.homes.push(Some(home));
            }
            Term::Argument(slot) => return self.homes.push(Some(slot)),
            Term::Fold(reduction, x) => {
                let terms = self.homes[x]
                    .filter(|_| self.rates[x] == Rate::Element)
                    .unwrap_or_else(|| {
                        self.enter(Rate::Element);
                        self.load(x);
                        self.store(None)
                    });
                self.enter(rate);
                let home = self.transfer(Some(reduction), terms);
                return self.homes.push(Some(home));
            }
            Term::Unary(op, x) => {
                self.enter(rate);
                self.load(x);
                self.emit(Code::unary(op), 0);
            }
            Term::Binary(op, a, b) => {
                self.enter(rate);
                let (code, other) = match reversed(op) {
                    Some(code) if self.held == Some(b) && a != b => (code, a),
                    _ => {
                        self.load(a);
                        (Code::binary(op), b)
                    }
                };
                let home = self.home(other);
                self.emit(code, home);
            }
        }
        self.held = Some(index);
        let is_kept = self.formula.results.contains(&index) || !self.stays_in_accumulator(index);
        let destination = destination.filter(|slot| !self.is_read_after(*slot, index));
        let home = is_kept.then(|| self.store(destination));
        self.homes.push(home);
    }

    /// Whether the term's only use is by the next instruction, as its accumulator.
    fn stays_in_accumulator(&self, index: usize) -> bool {
        let later = self.formula.terms.iter().enumerate().skip(index + 1);
        let mut active =
            later.filter(|(at, term)| term.is_computed() || self.formula.results.contains(at));
        let next = active
            .next()
            .filter(|(at, _)| self.rates[*at] == self.rates[index]);
        let taken = match next.map(|(_, term)| *term) {
            Some(Term::Binary(op, a, b)) => {
                a != b && (a == index || (b == index && reversed(op).is_some()))
            }
            Some(Term::Unary(_, x)) => x == index,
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
fn reversed(op: Binary) -> Option<Code> {
    match op {
        Binary::Add | Binary::Mul => Some(Code::binary(op)),
        Binary::Sub => Some(Code::SubtractFrom),
        Binary::Div => Some(Code::DivideInto),
        _ => None,
    }
}
