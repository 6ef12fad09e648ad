//! The text form of a graph.

use std::fmt::{self, Display, Write};

use super::ir::{Ir, Value};
use super::op::{BagForm, Op, Reach, Source};
use super::{Dim, Type};
use crate::Layout;

impl Ir {
    pub(crate) fn dim_text(&self, dim: Dim) -> String {
        let mut factors = Vec::new();
        if dim.factor() != 1 || dim == Dim::ONE {
            factors.push(dim.factor().to_string());
        }
        factors.extend(
            dim.symbols()
                .rev()
                .map(|symbol| self.symbols[symbol].name.clone()),
        );
        factors.join("*")
    }

    pub(crate) fn type_text(&self, ty: &Type) -> String {
        let sizes: Vec<_> = ty.shape.iter().map(|dim| self.dim_text(*dim)).collect();
        let dense = format!("{}[{}]", ty.dtype, sizes.join(", "));
        match ty.layout {
            Layout::Dense => dense,
            layout => format!("{layout} of {dense}"),
        }
    }

    /// The name, and those attributes that the result's type does not show.
    pub(crate) fn op_text(&self, op: &Op) -> String {
        let attributes = match op {
            Op::Source(Source::Input(name), _) => format!("{name:?}"),
            Op::Source(Source::Weight(weight), _) => format!("{:?}", weight.name),
            Op::Source(Source::Scalar(value), _) => value.to_string(),
            Op::Source(Source::Size(dim), _) => self.dim_text(*dim),
            Op::Source(Source::Noise(stream, Dim::ZERO), _) => stream.to_string(),
            Op::Source(Source::Noise(stream, first), _) => {
                format!("{stream} from {}", self.dim_text(*first))
            }
            Op::Route(routing) => format!("{:?}", routing.purpose).to_lowercase(),
            Op::Exchange(exchange) => exchange.turn.to_string(),
            Op::Fused(formula) | Op::FusedRows(formula) | Op::MatMul(Some(formula)) => {
                formula.to_string()
            }
            Op::Assign(formula, Reach::AllRows) | Op::AssignProduct(formula) => formula.to_string(),
            Op::Assign(formula, Reach::TouchedRows) => format!("touched rows {formula}"),
            Op::Permute(axes) => format!("{axes:?}"),
            Op::Slice { axis, start, .. } => format!("axis {axis} from {}", self.dim_text(*start)),
            Op::Concat(axis) | Op::Reduce(_, axis) => format!("axis {axis}"),
            Op::ReduceFused(_, axis, formula, _) => format!("axis {axis} {formula}"),
            Op::Class(count, _) => format!("of {}", self.dim_text(*count)),
            Op::Layer(layer) => return layer.text(),
            Op::Bag(form) => form.to_string(),
            Op::Slots(keying) => {
                let padding = keying
                    .padding
                    .map(|key| format!(" padding {key}"))
                    .unwrap_or_default();
                format!(
                    "{}{padding}",
                    if keying.inserts { "insert" } else { "find" }
                )
            }
            Op::Group(grouping) | Op::SelectedRows(grouping) => {
                let forms = grouping.lookups.iter().map(|(form, _)| form.to_string());
                forms.collect::<Vec<_>>().join(", ")
            }
            Op::Output(index) => index.to_string(),
            _ => return op.name().into(),
        };
        format!("{} {attributes}", op.name())
    }
}

impl Display for BagForm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{:?}", self.pooling).to_lowercase())?;
        if self.weighted {
            f.write_str(" weighted")?;
        }
        self.padding.map_or(Ok(()), |id| write!(f, " padding {id}"))
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%{}", self.index())
    }
}

impl Display for Ir {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for symbol in &self.symbols[1..] {
            writeln!(f, "symbol {} <= {}", symbol.name, symbol.bound)?;
        }
        for node in &self.nodes {
            let mut line = self.op_text(&node.op) + if node.is_repeat { " again" } else { "" };
            node.inputs
                .iter()
                .try_for_each(|input| write!(line, " {input}"))?;
            if !node.results.is_empty() {
                let results = node.results.iter();
                let (names, types): (Vec<_>, Vec<_>) = results
                    .map(|result| (result.to_string(), self.type_text(self.ty(*result))))
                    .unzip();
                line = format!("{} = {line} : {}", names.join(", "), types.join(", "));
            }
            writeln!(f, "{line}")?;
        }
        Ok(())
    }
}
