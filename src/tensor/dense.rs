//! The dense tensor and its views.

use std::ops::Range;
use std::sync::Arc;

use super::copy::{Elements, copy};
use super::walk::Walk;
use super::{Layout, MAX_RANK};
use crate::device::{Buffer, Span};
use crate::error::ensure;
use crate::{DType, Element, Error, Place, Result, dispatch};

/// An array of numbers. Clones and views share memory until one of them is written.
#[derive(Clone)]
pub struct Tensor {
    buffer: Arc<Buffer>,
    dtype: DType,
    shape: Vec<usize>,
    /// Counted in elements, as is `offset`.
    strides: Vec<usize>,
    offset: usize,
}

/// The elements in `shape`. Every product of its sizes fits, even beside a zero.
pub(crate) fn checked_count(shape: &[usize]) -> Result<usize> {
    ensure!(
        shape.len() <= MAX_RANK,
        "{shape:?} has more than {MAX_RANK} axes"
    );
    let mut sizes = shape.iter().map(|size| (*size).max(1));
    ensure!(
        sizes.try_fold(1, usize::checked_mul).is_some(),
        "{shape:?} has too many elements"
    );
    Ok(shape.iter().product())
}

pub(crate) fn row_major(shape: &[usize]) -> Vec<usize> {
    (0..shape.len())
        .map(|axis| shape[axis + 1..].iter().product())
        .collect()
}

impl Tensor {
    /// Copies `values`, which are in row-major order.
    pub fn new<T: Element>(shape: impl AsRef<[usize]>, values: &[T]) -> Result<Self> {
        let shape = shape.as_ref();
        ensure!(
            checked_count(shape)? == values.len(),
            "{} values cannot fill the shape {shape:?}",
            values.len()
        );
        let mut tensor = Self::zeros(T::DTYPE, shape)?;
        tensor.as_mut_slice()?.copy_from_slice(values);
        Ok(tensor)
    }

    /// A tensor of zeros.
    pub fn zeros(dtype: DType, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::zeros_at(Place::Cpu, dtype, shape.as_ref())
    }

    fn zeros_at(place: Place, dtype: DType, shape: &[usize]) -> Result<Self> {
        let bytes = checked_count(shape)?.saturating_mul(dtype.size());
        Ok(Self {
            buffer: Arc::new(Buffer::zeroed_at(place, bytes)?),
            dtype,
            shape: shape.to_vec(),
            strides: row_major(shape),
            offset: 0,
        })
    }

    /// Calls `value` with each row-major index.
    pub fn from_fn<T: Element>(
        shape: impl AsRef<[usize]>,
        mut value: impl FnMut(usize) -> T,
    ) -> Result<Self> {
        let mut tensor = Self::zeros(T::DTYPE, shape)?;
        for (index, element) in tensor.as_mut_slice()?.iter_mut().enumerate() {
            *element = value(index);
        }
        Ok(tensor)
    }

    /// Lets `fill` write the bytes, and refuses any that are not a value of `dtype`.
    pub(crate) fn from_bytes(
        dtype: DType,
        shape: &[usize],
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        let mut tensor = Self::zeros(dtype, shape)?;
        let bytes = tensor.bytes_mut()?;
        fill(bytes)?;
        ensure!(
            dtype != DType::Bool || bytes.iter().all(|byte| *byte <= 1),
            "a bool is neither 0 nor 1"
        );
        Ok(tensor)
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Where the elements are.
    pub fn place(&self) -> Place {
        self.buffer.place()
    }

    /// Always [`Layout::Dense`].
    pub fn layout(&self) -> Layout {
        Layout::Dense
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether the two are views of one buffer.
    pub fn shares_memory(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.buffer, &other.buffer)
    }

    /// Whether the elements lie in row-major order, with no gaps.
    pub fn is_contiguous(&self) -> bool {
        let walk = self.walk_to(&row_major(&self.shape));
        self.count() <= 1 || (walk.is_one_run() && walk.steps() == [1, 1])
    }

    fn size_of_axis(&self, axis: usize) -> Result<usize> {
        let size = self.shape.get(axis).copied();
        size.ok_or_else(|| Error::Invalid(format!("{:?} has no axis {axis}", self.shape)))
    }

    /// A view of part of an axis.
    pub fn slice(&self, axis: usize, range: Range<usize>) -> Result<Self> {
        let size = self.size_of_axis(axis)?;
        ensure!(
            range.start <= range.end && range.end <= size,
            "{range:?} is not within axis {axis} of {:?}",
            self.shape
        );
        let mut view = self.clone();
        view.offset += range.start * self.strides[axis];
        view.shape[axis] = range.len();
        Ok(view)
    }

    /// A view with two axes exchanged.
    pub fn transpose(&self, a: usize, b: usize) -> Result<Self> {
        self.size_of_axis(a.max(b))?;
        let mut view = self.clone();
        view.shape.swap(a, b);
        view.strides.swap(a, b);
        Ok(view)
    }

    /// The same elements in another shape: a view if `self` is contiguous, otherwise a copy.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let shape = shape.as_ref();
        ensure!(
            checked_count(shape)? == self.count(),
            "{:?} cannot be reshaped to {shape:?}",
            self.shape
        );
        Ok(Self {
            shape: shape.to_vec(),
            strides: row_major(shape),
            ..self.contiguous()?
        })
    }

    /// A view that repeats the axes of size 1, and adds axes in front.
    pub fn broadcast(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let shape = shape.as_ref();
        checked_count(shape)?;
        let mut pairs = self.shape.iter().rev().zip(shape.iter().rev());
        ensure!(
            self.shape.len() <= shape.len() && pairs.all(|(old, new)| old == new || *old == 1),
            "{:?} cannot be broadcast to {shape:?}",
            self.shape
        );
        let mut strides = vec![0; shape.len() - self.shape.len()];
        let axes = self.shape.iter().zip(&self.strides);
        strides.extend(axes.map(|(size, stride)| if *size == 1 { 0 } else { *stride }));
        Ok(Self {
            shape: shape.to_vec(),
            strides,
            ..self.clone()
        })
    }

    /// A copy of the listed rows of the first axis.
    pub fn gather(&self, rows: &[i64]) -> Result<Self> {
        check_rows(rows, self.size_of_axis(0)?)?;
        let mut gathered = Self::zeros(self.dtype, [&[rows.len()], &self.shape[1..]].concat())?;
        let width = self.shape[1..].iter().product();
        let walk = self
            .slice(0, 0..self.shape[0].min(1))?
            .walk_to(&gathered.strides);
        let (dtype, size) = (self.dtype, self.dtype.size());
        let (from, to) = (self.elements().bytes, Span::writable(gathered.bytes_mut()?));
        for (index, row) in rows.iter().enumerate() {
            let ends = [(from, *row as usize * self.strides[0]), (to, index * width)];
            let [from, to] = ends.map(|(bytes, start)| Elements {
                bytes: bytes.skip(start * size),
                dtype,
            });
            copy(from, to, &walk, 0..width);
        }
        Ok(gathered)
    }

    /// The elements converted by [`Element::cast`].
    pub fn cast(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype {
            return Ok(self.clone());
        }
        self.copied_as(dtype)
    }

    /// `self` if it is contiguous, otherwise a copy that is.
    pub fn contiguous(&self) -> Result<Self> {
        if self.is_contiguous() {
            return Ok(self.clone());
        }
        self.copied_as(self.dtype)
    }

    fn copied_as(&self, dtype: DType) -> Result<Self> {
        let mut target = Self::zeros(dtype, &self.shape)?;
        self.copy_into(&mut target)?;
        Ok(target)
    }

    /// `target` has the same shape.
    pub(super) fn copy_into(&self, target: &mut Self) -> Result<()> {
        let (dtype, bytes) = (target.dtype, Span::writable(target.bytes_mut()?));
        self.copy_to(Elements { bytes, dtype }, &row_major(&self.shape));
        Ok(())
    }

    /// A tensor to overwrite: `old`, if it is of this place, type and shape and has its memory to itself.
    pub(super) fn reusing(
        old: Option<Self>,
        place: Place,
        dtype: DType,
        shape: &[usize],
    ) -> Result<Self> {
        let fits = |old: &Self| {
            (old.place(), old.dtype, old.shape()) == (place, dtype, shape)
                && old.is_contiguous()
                && Arc::strong_count(&old.buffer) == 1
        };
        old.filter(fits)
            .map_or_else(|| Self::zeros_at(place, dtype, shape), Ok)
    }

    /// Writes the elements to memory that has these strides.
    pub(crate) fn copy_to(&self, target: Elements, strides: &[usize]) {
        copy(
            self.elements(),
            target,
            &self.walk_to(strides),
            0..self.count(),
        );
    }

    fn walk_to(&self, target: &[usize]) -> Walk<2> {
        let axes = 0..self.shape.len();
        Walk::new(axes.map(|axis| (self.shape[axis], [self.strides[axis], target[axis]])))
    }

    fn elements(&self) -> Elements<'_> {
        Elements {
            bytes: Span::read_only(&self.buffer).skip(self.offset * self.dtype.size()),
            dtype: self.dtype,
        }
    }

    fn check_type<T: Element>(&self) -> Result<()> {
        ensure!(
            self.dtype == T::DTYPE,
            "the tensor holds {}, not {}",
            self.dtype,
            T::DTYPE
        );
        Ok(())
    }

    /// A copy of the elements, in row-major order.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        Ok(self.contiguous()?.as_slice()?.to_vec())
    }

    /// The elements of a contiguous tensor.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.check_type::<T>()?;
        Ok(Span::read_only(self.bytes()?).cast().as_slice())
    }

    /// The elements, for writing. A tensor that is shared or not contiguous is copied first.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        self.check_type::<T>()?;
        Ok(Span::writable(self.bytes_mut()?).cast().into_mut_slice())
    }

    pub(crate) fn bytes(&self) -> Result<&[u8]> {
        ensure!(self.is_contiguous(), "the tensor is not contiguous");
        let length = self.count() * self.dtype.size();
        Ok(self.elements().bytes.part(0, length).as_slice())
    }

    pub(crate) fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        if !self.is_contiguous() || Arc::get_mut(&mut self.buffer).is_none() {
            *self = self.copied_as(self.dtype)?;
        }
        let (size, count) = (self.dtype.size(), self.count());
        let buffer = Arc::get_mut(&mut self.buffer).expect("a copy is not shared");
        let start = (self.offset * size).min(buffer.len());
        Ok(&mut buffer[start..][..count * size])
    }

    /// The element at a row-major index. `T` is the tensor's type.
    pub(super) fn element<T: Element>(&self, index: usize) -> T {
        let run = self.walk_to(&self.strides).runs(index..index + 1).next();
        let offset = run.expect("one element is one run").offsets[0];
        self.elements().bytes.cast().get(offset)
    }

    fn equals<T: Element>(&self, other: &Self) -> bool {
        let (left, right) = (self.elements().bytes, other.elements().bytes);
        let walk = self.walk_to(&other.strides);
        walk.runs(0..self.count()).all(|run| {
            (0..run.length).all(|index| {
                let [a, b] = [0, 1].map(|side| run.offsets[side] + index * walk.steps()[side]);
                left.cast::<T>().get(a) == right.cast::<T>().get(b)
            })
        })
    }
}

pub(super) fn check_rows(rows: &[i64], height: usize) -> Result<()> {
    for row in rows {
        ensure!(
            usize::try_from(*row).is_ok_and(|row| row < height),
            "row {row} is outside a tensor of {height} rows"
        );
    }
    Ok(())
}

/// Tensors are equal when their types, shapes and elements are. Strides do not matter.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        (self.dtype, &self.shape) == (other.dtype, &other.shape)
            && dispatch!(self.dtype, T => self.equals::<T>(other))
    }
}
