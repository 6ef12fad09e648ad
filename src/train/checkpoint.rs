//! Checkpoints.
#![allow(missing_docs, unused)]
use crate::formats::Archive;
use crate::{Result, Trainer};
use std::path::Path;
impl Trainer {
    pub fn checkpoint(&self, path: impl AsRef<Path>, extra: &Archive) -> Result<()> {
        todo!()
    }
    pub fn resume(&mut self, path: impl AsRef<Path>) -> Result<Archive> {
        todo!()
    }
}
