//! Which element types an operation is offered for.

use std::fmt::Display;

use crate::{DType, Error, Layout, Place, Result};

/// One line of the support table.
pub(crate) struct Offer {
    pub operations: &'static str,
    pub layout: Layout,
    pub dtypes: &'static [DType],
}

pub(crate) const FLOATS: &[DType] = &[DType::F16, DType::BF16, DType::F32, DType::F64];
const NUMBERS: &[DType] = DType::ALL.split_at(1).1;
const FLOATS_AND_COMPLEX: &[DType] = DType::ALL.split_at(6).1;

pub(super) const ADD_ROWS: Offer = Offer::new("merge, add_to, to_dense", Layout::Rows, NUMBERS);
pub(super) const SCALE_ROWS: Offer = Offer::new("scale, norm", Layout::Rows, FLOATS_AND_COMPLEX);
pub(super) const CLAMP_ROWS: Offer = Offer::new("clamp", Layout::Rows, FLOATS);
pub(super) const ADD_ENTRIES: Offer =
    Offer::new("coalesce, to_dense, to_rows", Layout::Coo, NUMBERS);

/// What can be done to data, outside a graph.
pub(crate) const DATA_OFFERS: [Offer; 7] = [
    Offer::new("views, cast, gather, files", Layout::Dense, &DType::ALL),
    Offer::new(
        "add, from_dense, to_dense once merged, files",
        Layout::Rows,
        &DType::ALL,
    ),
    ADD_ROWS,
    SCALE_ROWS,
    CLAMP_ROWS,
    Offer::new(
        "from_dense, from_rows, to_dense once coalesced",
        Layout::Coo,
        &DType::ALL,
    ),
    ADD_ENTRIES,
];

impl Offer {
    pub(crate) const fn new(
        operations: &'static str,
        layout: Layout,
        dtypes: &'static [DType],
    ) -> Self {
        Self {
            operations,
            layout,
            dtypes,
        }
    }

    pub(crate) fn dtype_names(&self) -> String {
        let names: Vec<_> = self.dtypes.iter().map(DType::to_string).collect();
        names.join(", ")
    }

    pub(crate) fn require(&self, operator: impl Display, place: Place, dtype: DType) -> Result<()> {
        if self.dtypes.contains(&dtype) {
            return Ok(());
        }
        Err(Error::MissingKernel {
            operator: operator.to_string(),
            wanted: format!("({place}, {}, {dtype})", self.layout),
            offered: format!("({place}, {}) with {}", self.layout, self.dtype_names()),
        })
    }
}
