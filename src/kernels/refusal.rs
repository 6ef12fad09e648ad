//! Why a kernel refuses a batch, in the same words on every back end.

use super::{Frame, View};
use crate::Error;

/// `table` is the table as errors name it.
#[cold]
pub(super) fn id(id: i64, example: usize, table: &str, height: usize) -> Error {
    Error::Batch(format!(
        "id {id} in example {example} is outside {table}, which has {height} rows"
    ))
}

pub(super) fn first_offset(ids: usize) -> Error {
    Error::Batch(format!("the {ids} ids need a first offset of 0"))
}

pub(super) fn offset(offset: i64, bag: usize, previous: i64, ids: usize) -> Error {
    Error::Batch(format!(
        "offset {offset} of example {bag} is not between the one before, {previous}, and the number of ids, {ids}"
    ))
}

/// `position` is among `given`, which for a shard is a slice of the whole batch's classes.
pub(super) fn class(
    class: i64,
    position: usize,
    given: &View,
    classes: usize,
    frame: &Frame,
) -> Error {
    let first: usize = given.offset.iter().map(|term| frame.size(*term)).sum();
    let examples = given.shape.first().map_or(1, |dim| frame.size(*dim));
    let example = (first + position) / (frame.count(given) / examples);
    Error::Batch(format!(
        "class {class} in example {example} is not one of the {classes} classes"
    ))
}

pub(super) fn entry(row: i64, entry: i64, height: usize) -> Error {
    Error::Batch(format!(
        "row {row} of entry {entry} is out of order, or outside the {height} rows of its sparse matrix; \
         coalesce sorts the entries"
    ))
}

pub(super) fn not_finite(name: &str, number: f64, step: u64) -> Error {
    Error::Batch(format!(
        "the {name} is {number} in step {step}; look for such a value in the batch, or lower the learning rate"
    ))
}

pub(super) fn projected_class(class: i64, position: usize, classes: usize) -> Error {
    Error::Batch(format!(
        "class {class} at position {position} of the batch is not one of the {classes} classes"
    ))
}
