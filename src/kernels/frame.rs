//! What a kernel sees of a running step.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::NoUninit;

use crate::device::Span;
use crate::tensor::copy::Elements;
use crate::{DType, Dim};

/// A tensor in one of the step's numbered memories. Offsets and strides count elements.
#[derive(Clone, Debug)]
pub(crate) struct View {
    pub memory: usize,
    pub dtype: DType,
    /// The terms of a sum.
    pub offset: Vec<Dim>,
    pub shape: Vec<Dim>,
    pub strides: Vec<Dim>,
}

/// The numbers that can change between steps without compiling again.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StepInputs {
    pub seed: u64,
    pub step: u64,
    pub rate_factor: f64,
    /// The batch's position and weight among those that the step accumulates.
    pub part: usize,
    pub batch_weight: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub memories: &'a [Span<'a, u8>],
    /// Each symbol's size. A kernel may set one, for the tasks that depend on it.
    pub sizes: &'a [AtomicUsize],
    pub inputs: StepInputs,
    /// Whether other workers may take tiles. It may change how a kernel works, but never its result.
    pub is_shared: bool,
}

impl<'a> Frame<'a> {
    #[inline]
    pub(crate) fn size(&self, dim: Dim) -> usize {
        dim.evaluate(|symbol| self.sizes[symbol].load(Relaxed))
    }

    pub(crate) fn set_size(&self, symbol: Dim, size: usize) {
        symbol
            .symbols()
            .for_each(|symbol| self.sizes[symbol].store(size, Relaxed));
    }

    pub(crate) fn count(&self, view: &View) -> usize {
        view.shape.iter().map(|dim| self.size(*dim)).product()
    }

    /// A view's memory, from its first element on.
    pub(crate) fn elements(&self, view: &View) -> Elements<'a> {
        let offset: usize = view.offset.iter().map(|term| self.size(*term)).sum();
        Elements {
            bytes: self.memories[view.memory].skip(offset * view.dtype.size()),
            dtype: view.dtype,
        }
    }

    /// The same from the first of these `columns` on, if only they are wanted.
    pub(super) fn elements_within(
        &self,
        view: &View,
        columns: Option<&Range<usize>>,
    ) -> Elements<'a> {
        let Elements { bytes, dtype } = self.elements(view);
        let start = columns
            .zip(view.strides.last())
            .map_or(0, |(columns, step)| columns.start * self.size(*step));
        Elements {
            bytes: bytes.skip(start * dtype.size()),
            dtype,
        }
    }

    /// The size of an axis, with the last cut down to any such `columns`.
    #[inline]
    pub(super) fn size_within(
        &self,
        view: &View,
        columns: Option<&Range<usize>>,
        axis: usize,
    ) -> usize {
        match columns {
            Some(columns) if axis + 1 == view.shape.len() => columns.len(),
            _ => self.size(view.shape[axis]),
        }
    }

    pub(crate) fn span<T: NoUninit>(&self, view: &View) -> Span<'a, T> {
        debug_assert_eq!(size_of::<T>(), view.dtype.size());
        self.elements(view).bytes.cast()
    }

    /// Exactly the elements of a contiguous view.
    pub(crate) fn flat<T: NoUninit>(&self, view: &View) -> Span<'a, T> {
        self.span(view).part(0, self.count(view))
    }

    /// The same, as bytes.
    pub(crate) fn bytes(&self, view: &View) -> Span<'a, u8> {
        self.elements(view)
            .bytes
            .part(0, self.count(view) * view.dtype.size())
    }
}

/// Items cut into tiles of equal size, but for the last.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    pub items: usize,
    pub per_tile: usize,
}

impl Tiling {
    /// A tile should take several microseconds, so that claiming it costs little.
    const ELEMENTS: usize = 1 << 14;

    /// For items that each touch about `elements` elements.
    pub(super) fn new(items: usize, elements: usize) -> Self {
        let per_tile = (Self::ELEMENTS / elements.max(1)).max(1);
        Self { items, per_tile }
    }

    /// For the elements of a formula of this cost. A tile takes a while to set up, so there are never many.
    pub(super) fn of_formula(items: usize, cost: usize) -> Self {
        let least = (Self::ELEMENTS / cost).max(Self::ELEMENTS / 4);
        let per_tile = (items / 8)
            .clamp(least, 8 * Self::ELEMENTS)
            .next_multiple_of(1024);
        Self { items, per_tile }
    }

    pub(super) fn tiles(self) -> usize {
        self.items.div_ceil(self.per_tile)
    }

    pub(super) fn range(self, tile: usize) -> Range<usize> {
        let start = (tile * self.per_tile).min(self.items);
        start..self.items.min(start + self.per_tile)
    }
}

/// Tiles for a tensor that is walked along a last axis whose elements lie far apart in memory. A tile
/// has few columns, so that the cache lines of one row serve the next rows too.
#[derive(Clone, Copy)]
pub(super) struct Transposed([Tiling; 2]);

impl Transposed {
    const COLUMNS: usize = 64;
    const ROWS: usize = 512;

    /// For views of one shape, if any of them needs it.
    pub(super) fn of<'v>(frame: &Frame, views: impl IntoIterator<Item = &'v View>) -> Option<Self> {
        let is_far = |view: &&View| {
            view.shape.len() > 1 && frame.size(view.strides[view.shape.len() - 1]) >= 16
        };
        let view = views.into_iter().find(is_far)?;
        let columns = frame.size(view.shape[view.shape.len() - 1]);
        let tiling = |items, per_tile| Tiling { items, per_tile };
        (columns > 2 * Self::COLUMNS).then(|| {
            Self([
                tiling(frame.count(view) / columns, Self::ROWS),
                tiling(columns, Self::COLUMNS),
            ])
        })
    }

    pub(super) fn tiles(self) -> usize {
        self.0[0].tiles() * self.0[1].tiles()
    }

    /// A tile's elements, counted in row-major order over its own columns, and those columns.
    pub(super) fn place(self, tile: usize) -> (Range<usize>, Range<usize>) {
        let [down, across] = self.0;
        let (rows, columns) = (
            down.range(tile / across.tiles()),
            across.range(tile % across.tiles()),
        );
        (
            rows.start * columns.len()..rows.end * columns.len(),
            columns,
        )
    }
}

/// Cuts `range` into pieces of `size`, but for the last.
#[inline(always)]
pub(super) fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let (mut start, end) = (range.start, range.end);
    std::iter::from_fn(move || {
        let piece = start..end.min(start + size);
        start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}
