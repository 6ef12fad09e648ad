//! Copies, casts and concatenation, for every element type.

use crate::graph::ir::Node;
use crate::kernels::frame::{Tiling, Transposed};
use crate::kernels::{Context, Frame, Kernel, Scratch, View};
use crate::tensor::copy::copy;
use crate::tensor::walk::Walk;
use crate::{Dim, Result};

pub(super) struct Copies {
    /// Each input, and the part of the result that it goes to.
    pairs: Vec<[View; 2]>,
    count: Dim,
}

impl Copies {
    pub(super) fn new(context: &Context, node: &Node) -> Self {
        let parts = node.inputs.iter().zip(context.parts_of_result(node));
        Self {
            pairs: parts
                .map(|(input, part)| [context.view(*input), context.view_of(&part)])
                .collect(),
            count: context.ir.ty(node.results[0]).count(),
        }
    }

    fn transposed(&self, frame: &Frame) -> Option<Transposed> {
        Transposed::of(frame, &self.pairs[0]).filter(|_| self.pairs.len() == 1)
    }
}

impl Kernel for Copies {
    fn tiles(&self, frame: &Frame) -> usize {
        let plain = || Tiling::new(frame.size(self.count), 1).tiles();
        self.transposed(frame).map_or_else(plain, Transposed::tiles)
    }

    /// Takes the same share of each input, so that a tile writes rows that lie together.
    fn run(&self, tile: usize, frame: &Frame, _: Scratch) -> Result<()> {
        let tiles = self.tiles(frame);
        let (range, columns) = self
            .transposed(frame)
            .map(|tiles| tiles.place(tile))
            .unzip();
        for views @ [from, to] in &self.pairs {
            let walk = Walk::new((0..from.shape.len()).map(|axis| {
                let size = frame.size_within(from, columns.as_ref(), axis);
                (
                    size,
                    [from.strides[axis], to.strides[axis]].map(|dim| frame.size(dim)),
                )
            }));
            let share = Tiling {
                items: walk.count(),
                per_tile: walk.count().div_ceil(tiles),
            };
            let [from, to] = views
                .each_ref()
                .map(|view| frame.elements_within(view, columns.as_ref()));
            copy(from, to, &walk, range.clone().unwrap_or(share.range(tile)));
        }
        Ok(())
    }
}
