//! Each primitive's rule: the types of its results, or what its operands break.

use std::panic::Location;

use super::formula::{Formula, Rate};
use super::ir::{Ir, Value};
use super::op::{BagForm, Op, Pooling};
use super::{Dim, Type};
use crate::tensor::MAX_RANK;
use crate::{DType, Layout, Mistake};

pub(super) type Rule<T> = Result<T, String>;

pub(super) fn require(holds: bool, rule: &str) -> Rule<()> {
    holds.then_some(()).ok_or_else(|| rule.into())
}

impl Ir {
    pub(super) fn result_types(
        &self,
        op: &Op,
        inputs: &[Value],
        location: &'static Location<'static>,
    ) -> Result<Vec<Type>, Mistake> {
        let operands: Vec<&Type> = inputs.iter().map(|input| self.ty(*input)).collect();
        let results = infer(self, op, &operands).and_then(|results| {
            results.iter().try_for_each(|ty| self.check_size(ty))?;
            Ok(results)
        });
        results.map_err(|rule| Mistake {
            operator: op.name().into(),
            operands: operands.iter().map(|ty| self.type_text(ty)).collect(),
            rule,
            location,
        })
    }

    /// Afterwards no product of a value's sizes or strides can overflow, whatever is zero.
    pub(super) fn check_size(&self, ty: &Type) -> Rule<()> {
        require(ty.shape.len() <= MAX_RANK, "a value has at most 8 axes")?;
        let own = ty.shape.iter().all(|dim| dim.belongs_to(self.id));
        require(own, "a symbol comes from another graph")?;
        let nonzero = ty.shape.iter().filter(|dim| **dim != Dim::ZERO);
        let count = nonzero.fold(Dim::ONE, |count, dim| count * *dim);
        require(
            count.evaluate(|symbol| self.symbols[symbol].bound.max(1)) as u64 <= 1 << 56,
            "a value has at most 2^56 elements, and its shape at most four symbols",
        )
    }
}

fn infer(ir: &Ir, op: &Op, operands: &[&Type]) -> Rule<Vec<Type>> {
    let takes_rows = matches!(
        op,
        Op::Merge(_) | Op::SquaredRows(_) | Op::ToDense | Op::Assign(..)
    );
    require(
        takes_rows || operands.iter().all(|ty| ty.layout == Layout::Dense),
        "the operands must be dense; call to_dense on rows",
    )?;
    let shaped = |shape: &[Dim]| Type::dense(operands[0].dtype, shape);
    let result = match op {
        Op::Source(_, ty) => ty.clone(),
        Op::Unary(_) | Op::Binary(_) | Op::Fused(_) => element_wise(operands)?,
        Op::FusedRows(formula) => return fused_rows(formula, operands),
        Op::RowSum => shaped(&[operands[0].shape[0], Dim::ONE]),
        Op::Reshape(shape) => {
            let same = Dim::product(shape) == operands[0].count();
            require(same, "the new shape must have as many elements")?;
            shaped(shape)
        }
        Op::Permute(axes) => {
            let shape = &operands[0].shape;
            let complete = (0..shape.len()).all(|axis| axes.contains(&axis));
            require(
                complete && axes.len() == shape.len(),
                "each axis must be listed once",
            )?;
            shaped(&axes.iter().map(|axis| shape[*axis]).collect::<Vec<_>>())
        }
        Op::Slice {
            axis,
            start,
            length,
        } => {
            let mut shape = operands[0].shape.clone();
            let size = std::mem::replace(&mut shape[*axis], *length);
            let within = start
                .checked_add(*length)
                .is_some_and(|end| end.is_at_most(size));
            let is_shard = ir.part_in(*length).is_some();
            require(
                within || is_shard,
                "the range must lie within the axis, at every size",
            )?;
            shaped(&shape)
        }
        Op::Broadcast(shape) => {
            let reached = broadcast(&operands[0].shape, shape)? == *shape;
            require(reached, "only axes of size 1 can be repeated")?;
            shaped(shape)
        }
        Op::Cast(dtype) => Type::dense(*dtype, &operands[0].shape[..]),
        Op::Copy | Op::WithGradient(_) => operands[0].clone(),
        Op::WhenTraining => {
            require(operands[0] == operands[1], "the two must have one type")?;
            operands[0].clone()
        }
        Op::Concat(axis) => concat(ir, *axis, operands)?,
        Op::Reduce(_, axis) => {
            let mut shape = operands[0].shape.clone();
            shape.remove(*axis);
            shaped(&shape)
        }
        Op::ReduceFused(_, axis, _, shape) => {
            shaped(&[&shape[..*axis], &shape[axis + 1..]].concat())
        }
        Op::MatMul(_) => {
            let product = matmul(operands[0], operands[1])?;
            element_wise(&[&[&product], &operands[2..]].concat())?
        }
        Op::Class(classes, dtype) => {
            require(
                operands[0].dtype == DType::I64,
                "the classes must be integers",
            )?;
            require(
                *dtype == DType::F64 || ir.bound(*classes) <= 1 << f32::MANTISSA_DIGITS,
                "f32 tells at most 2^24 classes apart",
            )?;
            Type::dense(*dtype, &operands[0].shape[..])
        }
        Op::Layer(layer) => return layer.types(operands),
        Op::Bag(form) => bag(*form, operands)?,
        Op::BagOf => operands[0].clone(),
        Op::Offsets(rows) => shaped(&[*rows]),
        Op::Slots(_) => {
            require(operands[0].dtype == DType::I64, "the keys must be integers")?;
            operands[0].clone()
        }
        Op::SquaredRows(distinct) => shaped(&[*distinct]),
        Op::Group(grouping) => {
            let index = Type::dense(DType::I64, [2, grouping.capacity + 1]);
            return Ok(vec![Type::dense(DType::I64, [grouping.distinct]), index]);
        }
        Op::SelectedRows(grouping) => Type {
            dtype: operands[2].dtype,
            shape: vec![
                grouping.height,
                operands[2].shape[operands[2].shape.len() - 1],
            ],
            layout: Layout::Rows,
        },
        Op::Merge(distinct) => shaped(&[*distinct, operands[0].shape[1]]),
        Op::ToDense => shaped(&operands[0].shape),
        Op::Output(_) | Op::Check(_) | Op::Sight(_) | Op::Assign(..) | Op::AssignProduct(_) => {
            return Ok(Vec::new());
        }
        Op::Route(routing) => return Ok(routing.types(operands)),
        Op::Exchange(exchange) => {
            return Ok(exchange
                .parcels
                .iter()
                .map(|parcel| parcel.result.clone())
                .collect());
        }
        Op::Custom(operator) => {
            let results = operator.types(&operands.iter().copied().cloned().collect::<Vec<_>>())?;
            let dense = results.iter().all(|ty| ty.layout == Layout::Dense);
            require(
                dense && !results.is_empty(),
                "an operator must have dense results",
            )?;
            return Ok(results);
        }
    };
    Ok(vec![result])
}

pub(super) fn same_dtype(operands: &[&Type]) -> Rule<DType> {
    let same = operands.iter().all(|ty| ty.dtype == operands[0].dtype);
    require(same, "the element types must be equal; use cast")?;
    Ok(operands[0].dtype)
}

/// Aligns the shapes at their last axes.
pub(crate) fn broadcast(a: &[Dim], b: &[Dim]) -> Rule<Vec<Dim>> {
    let (longer, shorter) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let mut shape = longer.to_vec();
    for (size, other) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
        if *size == Dim::ONE {
            *size = *other;
        }
        require(
            [*size, Dim::ONE].contains(other),
            "from the last axis back, sizes must be equal or 1",
        )?;
    }
    Ok(shape)
}

fn element_wise(operands: &[&Type]) -> Rule<Type> {
    let mut shapes = operands.iter().map(|ty| &ty.shape);
    let shape = shapes.try_fold(Vec::new(), |shape, other| broadcast(&shape, other))?;
    Ok(Type::dense(same_dtype(operands)?, shape))
}

fn fused_rows(formula: &Formula, operands: &[&Type]) -> Rule<Vec<Type>> {
    let whole = element_wise(operands)?;
    let rates = formula.rates(&Vec::from_iter(
        operands.iter().map(|ty| Rate::of(&ty.shape)),
    ));
    let results = formula.results.iter().map(|result| {
        let mut ty = whole.clone();
        if let Some(width) = ty.shape.last_mut().filter(|_| rates[*result] == Rate::Row) {
            *width = Dim::ONE;
        }
        ty
    });
    Ok(results.collect())
}

fn concat(ir: &Ir, axis: usize, parts: &[&Type]) -> Rule<Type> {
    let mut shape = parts[0].shape.clone();
    let mut total = Some(Dim::ZERO);
    for part in parts {
        shape[axis] = part.shape.get(axis).copied().unwrap_or(Dim::ZERO);
        require(shape == part.shape, "the other axes must have equal sizes")?;
        total = total.and_then(|total| total.checked_add(shape[axis]));
    }
    let total = total.or_else(|| ir.joined_parts(parts[0].shape[axis], shape[axis]));
    shape[axis] = total.ok_or("the joined sizes must have the same symbols")?;
    Ok(Type::dense(same_dtype(parts)?, shape))
}

fn matmul(left: &Type, right: &Type) -> Rule<Type> {
    let ([leading @ .., columns], [rows, width]) = (&left.shape[..], &right.shape[..]) else {
        return Err("the left needs at least one axis, and the right exactly two".into());
    };
    require(
        columns == rows,
        "the left columns must equal the right rows",
    )?;
    Ok(Type::dense(
        same_dtype(&[left, right])?,
        [leading, &[*width]].concat(),
    ))
}

fn bag(form: BagForm, operands: &[&Type]) -> Rule<Type> {
    let (table, (ids, offsets, weights)) = (operands[0], form.take(&mut operands[1..].iter()));
    require(table.shape.len() == 2, "a table has two axes")?;
    let integers = offsets
        .iter()
        .chain([&ids])
        .all(|ty| ty.dtype == DType::I64);
    require(integers, "ids and offsets must be integers")?;
    if let Some(weights) = weights {
        require(
            weights.shape == ids.shape,
            "there must be one weight for each id",
        )?;
        require(
            weights.dtype == table.dtype.widened(),
            "the weights must have the type of the rows; use cast",
        )?;
    }
    let bags = match (form.pooling, &ids.shape[..], offsets) {
        (Pooling::Single, bags, _) | (Pooling::Fixed, [bags @ .., _], _) => bags,
        (Pooling::Ragged, [_], Some(offsets)) if offsets.shape.len() == 1 => &offsets.shape,
        (Pooling::Fixed, ..) => return Err("the ids need an axis to pool".into()),
        (Pooling::Ragged, ..) => return Err("ragged ids and offsets have one axis each".into()),
    };
    Ok(Type::dense(
        table.dtype.widened(),
        [bags, &table.shape[1..]].concat(),
    ))
}
