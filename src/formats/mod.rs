use crate::{Result, Tensor};
use std::path::Path;
#[derive(Default)]
pub struct Archive {
    pub metadata: serde_json::Value,
    pub tensors: std::collections::BTreeMap<String, Tensor>,
}
impl Archive {
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        todo!()
    }
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        todo!()
    }
}
