//! Reads a binary file, and checks each length against the bytes that remain.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bytemuck::Pod;

use crate::error::ensure;
use crate::{Error, Result};

pub(super) struct Input {
    file: File,
    pub path: PathBuf,
    length: u64,
    position: u64,
}

impl Input {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::io(path))?;
        let length = file.metadata().map_err(Error::io(path))?.len();
        Ok(Self {
            file,
            path: path.into(),
            length,
            position: 0,
        })
    }

    pub(super) fn remaining(&self) -> u64 {
        self.length - self.position
    }

    /// `position` is within the file.
    pub(super) fn seek(&mut self, position: u64) -> Result<()> {
        self.position = self
            .file
            .seek(SeekFrom::Start(position))
            .map_err(Error::io(&self.path))?;
        Ok(())
    }

    pub(super) fn require(&self, bytes: u64) -> Result<()> {
        let remaining = self.remaining();
        ensure!(
            bytes <= remaining,
            "it is cut short: it needs {bytes} more bytes, and has {remaining}"
        );
        Ok(())
    }

    pub(super) fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.require(bytes.len() as u64)?;
        self.position += bytes.len() as u64;
        self.file.read_exact(bytes).map_err(Error::io(&self.path))
    }

    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    pub(super) fn vector<T: Pod>(&mut self, count: u64) -> Result<Vec<T>> {
        self.require(count.saturating_mul(size_of::<T>() as u64))?;
        let mut values = vec![T::zeroed(); count as usize];
        self.fill(bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }
}
