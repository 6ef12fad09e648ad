use crate::{Result, Tensor};
pub struct SelectedRows;
pub struct MergedRows;
impl SelectedRows {
    pub fn new(height: usize, rows: Vec<i64>, values: Tensor) -> Result<Self> {
        todo!()
    }
    pub fn rows(&self) -> &[i64] {
        todo!()
    }
    pub fn values(&self) -> &Tensor {
        todo!()
    }
    pub fn merge(&self) -> Result<MergedRows> {
        todo!()
    }
    pub fn to_dense(&self) -> Result<Tensor> {
        todo!()
    }
}
impl std::ops::Deref for MergedRows {
    type Target = SelectedRows;
    fn deref(&self) -> &SelectedRows {
        todo!()
    }
}
