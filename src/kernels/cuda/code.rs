//! Writes the body of one kernel.
//!
//! Addresses and the numbers of symbols are arguments, which the kernel reads from a table. So layers
//! and tables of one shape have the same text, and are compiled once.

use super::Launch;
use crate::device::Spread;
use crate::graph::ir::Value;
use crate::graph::op::Weight;
use crate::kernels::{Context, Frame, View};
use crate::passes::strides::Strided;
use crate::{DType, Dim, Error};

/// The threads in every block.
pub(crate) const THREADS: usize = 256;
/// Enough to fill the largest GPU twice. Threads loop over whatever is left.
const MOST_BLOCKS: usize = 2048;

pub(crate) enum Argument {
    /// A memory's number, and the bytes to skip in it.
    Address(usize, usize),
    Symbol(usize),
    Number(usize),
}

/// Turns the details that a kernel gave to `refuse` into an error.
type Explain = dyn Fn([i64; 3], &Frame) -> Error + Send + Sync;

/// One launch of a kernel of ours.
pub(crate) struct Call {
    /// What profilers show.
    pub name: &'static str,
    pub body: String,
    pub arguments: Vec<Argument>,
    pub blocks: usize,
    pub explain: Option<Box<Explain>>,
}

pub(super) fn type_name(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "bool",
        DType::U8 => "u8",
        DType::I8 => "signed char",
        DType::I16 => "short",
        DType::I32 => "int",
        DType::I64 => "i64",
        DType::F16 => "Half<10>",
        DType::BF16 => "Half<7>",
        DType::F32 => "float",
        DType::F64 => "double",
        DType::Complex64 => "Complex<float>",
        DType::Complex128 => "Complex<double>",
    }
}

/// A `double` with exactly this value.
pub(super) fn literal(value: f64) -> String {
    match value.is_finite() {
        true => format!("{value:e}"),
        false => format!("__longlong_as_double({:#x})", value.to_bits()),
    }
}

/// The fields `is_padded` and `padding`.
pub(super) fn padding_fields(padding: Option<i64>) -> String {
    format!("{}, (i64){:#x}ull", padding.is_some(), padding.unwrap_or(0))
}

/// This rank's number and the number of ranks, if the weight's rows are dealt out among them.
pub(super) fn dealt(weight: &Weight) -> [usize; 2] {
    match weight.spread {
        Spread::Dealt(share) => [share.rank, share.count],
        _ => [0, 1],
    }
}

/// The draws of the weight with this name.
pub(super) fn named_draws(name: &str) -> String {
    name.bytes()
        .fold("Draws::of(step->seed)".into(), |draws, byte| {
            format!("{draws}.keyed({byte})")
        })
}

/// Its methods declare what a kernel needs, and return expressions for it.
pub(super) struct Code<'a> {
    pub context: &'a Context<'a>,
    call: Call,
}

impl<'a> Code<'a> {
    pub(super) fn new(context: &'a Context<'a>, name: &'static str) -> Self {
        let call = Call {
            name,
            body: String::new(),
            arguments: Vec::new(),
            blocks: 1,
            explain: None,
        };
        Self { context, call }
    }

    fn argument(&mut self, argument: Argument) -> usize {
        self.call.arguments.push(argument);
        self.call.arguments.len() - 1
    }

    /// Adds a line before the loops.
    pub(super) fn declare(&mut self, line: String) {
        self.call.body += &(line + "\n");
    }

    /// A constant that stays out of the text, so that kernels which differ only in it are one.
    pub(super) fn number(&mut self, number: usize) -> String {
        format!("arguments[{}]", self.argument(Argument::Number(number)))
    }

    /// A pointer to a symbol's size.
    pub(super) fn size_address(&mut self, symbol: usize) -> String {
        format!(
            "(step->sizes() + arguments[{}])",
            self.argument(Argument::Symbol(symbol))
        )
    }

    fn symbol(&mut self, symbol: usize) -> String {
        let is_same =
            |argument: &Argument| matches!(argument, Argument::Symbol(known) if *known == symbol);
        let index = self
            .call
            .arguments
            .iter()
            .position(is_same)
            .unwrap_or_else(|| {
                let (index, address) = (self.call.arguments.len(), self.size_address(symbol));
                self.declare(format!("const u64 s{index} = *{address};"));
                index
            });
        format!("s{index}")
    }

    pub(super) fn size(&mut self, dim: Dim) -> String {
        let product = dim
            .symbols()
            .fold(format!("{}ull", dim.factor()), |product, symbol| {
                format!("{product} * {}", self.symbol(symbol))
            });
        format!("({product})")
    }

    pub(super) fn sizes<const N: usize>(&mut self, dims: [Dim; N]) -> [String; N] {
        dims.map(|dim| self.size(dim))
    }

    /// A pointer to a view's first element.
    pub(super) fn pointer(&mut self, view: &View) -> String {
        let (mut constant, mut varying) = (0, String::new());
        for term in &view.offset {
            match term.as_constant() {
                Some(elements) => constant += elements * view.dtype.size(),
                None => varying += &format!(" + {}", self.size(*term)),
            }
        }
        let (index, element) = (
            self.argument(Argument::Address(view.memory, constant)),
            type_name(view.dtype),
        );
        self.declare(format!(
            "{element}* const p{index} = ({element}*)arguments[{index}]{varying};"
        ));
        format!("p{index}")
    }

    pub(super) fn value(&mut self, value: Value) -> String {
        self.pointer(&self.context.view(value))
    }

    pub(super) fn optional(&mut self, value: Option<Value>) -> String {
        value.map_or("nullptr".into(), |value| self.value(value))
    }

    /// The element of `strided` whose row-major index is `i`, in the memory of `view`.
    pub(super) fn element_in(&mut self, view: &View, strided: &Strided) -> String {
        let (mut terms, mut inner) = (vec!["0".to_string()], Dim::ONE);
        let runs = strided.runs();
        for (position, (length, step)) in runs.iter().enumerate().rev() {
            if *step != Dim::ZERO {
                let [inner, length, step] = self.sizes([inner, *length, *step]);
                let wrap = if position > 0 {
                    format!(" % {length}")
                } else {
                    String::new()
                };
                terms.push(format!("i / {inner}{wrap} * {step}"));
            }
            inner = inner * *length;
        }
        format!("{}[{}]", self.pointer(view), terms.join(" + "))
    }

    pub(super) fn element(&mut self, strided: &Strided) -> String {
        self.element_in(&self.context.view_of(strided), strided)
    }

    /// Says what it means when this kernel refuses.
    pub(super) fn explain(
        &mut self,
        explain: impl Fn([i64; 3], &Frame) -> Error + Send + Sync + 'static,
    ) {
        self.call.explain = Some(Box::new(explain));
    }

    /// Ends the kernel with `statements`, which can keep `threads` busy at the largest sizes.
    pub(super) fn finish(mut self, threads: usize, statements: &str) -> Launch {
        self.call.blocks = threads.div_ceil(THREADS).clamp(1, MOST_BLOCKS);
        self.call.body += statements;
        Launch::Call(self.call)
    }

    /// The same, with a thread for each of `items`.
    pub(super) fn finish_each(self, items: Dim, statements: &str) -> Launch {
        let threads = self.context.ir.bound(items);
        self.finish(threads, statements)
    }
}

/// The threads that share one item, and the distance between them: `Team` in `step.cuh`.
#[derive(Clone, Copy)]
pub(super) struct Team {
    pub lanes: usize,
    stride: usize,
}

impl Team {
    /// Up to `wanted` lanes, for items of which `adjacent` lie side by side in memory.
    pub(super) fn new(wanted: usize, adjacent: usize) -> Self {
        const WARP: usize = 32;
        let stride = adjacent.min(WARP).next_power_of_two();
        Self {
            lanes: wanted.min(THREADS / stride).next_power_of_two(),
            stride,
        }
    }
}

impl std::fmt::Display for Team {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Team<{}, {}>", self.lanes, self.stride)
    }
}
