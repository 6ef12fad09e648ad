//! What dense and sparse tensors have in common.

use crate::{
    CoalescedCoo, DType, Layout, MergedRows, Place, Result, SelectedRows, SparseCoo, Tensor,
};

/// A tensor of any layout.
pub trait Array {
    /// The size of each axis of the whole tensor.
    fn shape(&self) -> &[usize];
    /// The type of the elements.
    fn dtype(&self) -> DType;
    /// Where the elements are.
    fn place(&self) -> Place;
    /// How the elements are stored.
    fn layout(&self) -> Layout;
    /// The whole tensor.
    fn to_dense(&self) -> Result<Tensor>;
}

macro_rules! arrays {
    ($($Type:ty: $layout:ident, |$own:ident| $shape:expr, $values:expr, $dense:expr;)+) => {$(
        impl Array for $Type {
            fn shape(&self) -> &[usize] {
                let $own = self;
                $shape
            }

            fn dtype(&self) -> DType {
                let $own = self;
                Tensor::dtype($values)
            }

            fn place(&self) -> Place {
                let $own = self;
                Tensor::place($values)
            }

            fn layout(&self) -> Layout {
                Layout::$layout
            }

            fn to_dense(&self) -> Result<Tensor> {
                let $own = self;
                $dense
            }
        }
    )+};
}

arrays! {
    Tensor: Dense, |x| Tensor::shape(x), x, Ok(x.clone());
    SelectedRows: Rows, |x| &x.shape, x.values(), SelectedRows::to_dense(x);
    MergedRows: Rows, |x| &x.shape, x.values(), MergedRows::to_dense(x);
    SparseCoo: Coo, |x| &x.shape, x.values(), SparseCoo::to_dense(x);
    CoalescedCoo: Coo, |x| &x.shape, x.values(), CoalescedCoo::to_dense(x);
}
