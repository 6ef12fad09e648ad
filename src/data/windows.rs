//! Where an input's blocks lie, and which of them are read together.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use crc32fast::Hasher;

use super::blocks::Block;
use super::form::{EmptyRows, Form};
use super::header::Header;
use super::scan::{Extent, Scan};
use super::{Error, Reader, Reading, Result, Table};

const DEFAULT_BYTES: u64 = 4 << 20;
const BLOCKS_IN_WINDOW: u64 = 256;
/// An input of up to this many windows is one.
const KEPT_WHOLE: u64 = 8;
/// By default, windows of long rows grow towards this many, since the first is the sample.
const WANTED_ROWS: u64 = 1 << 14;
/// A table of this much text stays in a core's cache while it is encoded.
const TABLE_BYTES: u64 = 1 << 16;

/// An input's rows, in windows that each draw evenly on all of it. Threads can read them at once.
pub struct Windows {
    header: Arc<Header>,
    files: Vec<Arc<Form>>,
    /// Each window's blocks, in the input's order.
    windows: Vec<Vec<Extent>>,
    reading: Reading,
    scratch: PathBuf,
    /// The text that cannot be read again in place.
    spool: Mutex<Option<File>>,
    checksum: Hasher,
}

impl Windows {
    /// The number of windows.
    pub fn count(&self) -> usize {
        self.windows.len()
    }

    /// The lines of one window, and so the most rows that it can have.
    pub fn lines(&self, window: usize) -> usize {
        self.windows[window]
            .iter()
            .map(|extent| extent.lines as usize)
            .sum()
    }

    /// The rows of one window, in pieces. Text that has changed since it was opened is an error.
    pub fn tables(&self, window: usize) -> impl Iterator<Item = Result<Table>> {
        let blocks = TABLE_BYTES.div_ceil(self.block_bytes()) as usize;
        self.windows[window]
            .chunks(blocks)
            .map(|extents| self.read(extents))
    }

    /// The rows of every window, in pieces.
    pub fn all_tables(&self) -> impl Iterator<Item = Result<Table>> {
        (0..self.count()).flat_map(|window| self.tables(window))
    }

    /// A CRC of the columns and the rows. It does not depend on paths, packing or the window.
    pub fn checksum(&self) -> u32 {
        self.checksum.clone().finalize()
    }

    /// The choices that the files were opened with.
    pub fn reading(&self) -> &Reading {
        &self.reading
    }

    /// The memory that the list of blocks takes.
    pub fn bytes(&self) -> usize {
        self.windows
            .iter()
            .map(|extents| size_of_val(&**extents))
            .sum()
    }

    pub(super) fn new(header: Arc<Header>, reading: &Reading) -> Self {
        Self {
            header,
            files: Vec::new(),
            windows: vec![Vec::new()],
            reading: reading.clone(),
            scratch: reading.scratch.clone().unwrap_or_else(std::env::temp_dir),
            spool: Mutex::default(),
            checksum: Hasher::new(),
        }
    }

    /// Lists the blocks of one more file, all in the first window.
    pub(super) fn add(&mut self, reader: Reader) -> Result<()> {
        let mut form = Form::clone(&reader.form);
        if reader.header.names != self.header.names {
            let names: Vec<_> = self.header.names.iter().map(String::as_str).collect();
            let found = reader.header.find_all(&names)?.into_iter();
            form.positions = found.map(|column| form.positions[column]).collect();
        }
        self.checksum.update(form.header_row.as_slice());
        let scan = Scan {
            file: self.files.len() as u32,
            form: &form,
            origin: reader.blocks.offset(),
            block_bytes: self.block_bytes(),
        };
        let extents = scan.run(reader.blocks, self.reading.useful_threads(), |text| {
            self.append(text).map_err(|cause| Error::Scratch {
                folder: self.scratch.clone(),
                cause,
            })
        })?;
        for extent in &extents {
            let crc = Hasher::new_with_initial_len(extent.crc, extent.length.into());
            self.checksum.combine(&crc);
        }
        self.windows[0].extend(extents);
        self.files.push(Arc::new(form));
        Ok(())
    }

    /// Deals each run of blocks out at random, one block to each window.
    pub(super) fn deal(&mut self) {
        let lines = self.lines(0) as u64;
        let extents = self.windows.remove(0);
        let bytes: u64 = extents.iter().map(|extent| u64::from(extent.length)).sum();
        let whole = self
            .reading
            .window
            .unwrap_or(DEFAULT_BYTES)
            .saturating_mul(KEPT_WHOLE);
        let most = (extents.len() as u64).div_ceil(BLOCKS_IN_WINDOW);
        let count = match self.reading.window {
            _ if bytes <= whole => 1,
            Some(_) => most,
            None => (lines / WANTED_ROWS).max(bytes.div_ceil(whole)).min(most),
        } as usize;
        self.windows = vec![Vec::with_capacity(extents.len().div_ceil(count)); count];
        // The schema follows from the first window, and should not change with a run's seed.
        let (mut order, mut rng) = (Vec::from_iter(0..count), fastrand::Rng::with_seed(0));
        for run in extents.chunks(count) {
            rng.shuffle(&mut order);
            for (extent, &window) in run.iter().zip(&order) {
                self.windows[window].push(*extent);
            }
        }
    }

    /// The first window as one table.
    pub(super) fn first(&self) -> Result<Table> {
        let mut table = self.read(&self.windows[0])?;
        table.scale = self.count();
        table.threads = self.reading.useful_threads();
        Ok(table)
    }

    fn block_bytes(&self) -> u64 {
        (self.reading.window.unwrap_or(DEFAULT_BYTES) / BLOCKS_IN_WINDOW).clamp(1, TABLE_BYTES)
    }

    /// Adds to the spool, and returns the offset.
    fn append(&mut self, text: &[u8]) -> io::Result<u64> {
        let spool = match self.spool.get_mut().unwrap_or_else(PoisonError::into_inner) {
            Some(spool) => spool,
            none => none.insert(tempfile::tempfile_in(&self.scratch)?),
        };
        let offset = spool.stream_position()?;
        spool.write_all(text).map(|()| offset)
    }

    fn read(&self, extents: &[Extent]) -> Result<Table> {
        let (mut table, mut text) = (Table::new(self.header.clone()), Vec::new());
        let total =
            |part: fn(&Extent) -> u32| extents.iter().map(|extent| part(extent) as usize).sum();
        table.reserve(total(|extent| extent.length), total(|extent| extent.lines));
        for run in extents.chunk_by(|a, b| (a.file, a.is_spooled) == (b.file, b.is_spooled)) {
            let form = &self.files[run[0].file as usize];
            let file = (!run[0].is_spooled)
                .then(|| File::open(&form.path))
                .transpose();
            let file = file.map_err(Error::io(&form.path))?;
            for extent in run {
                let is_same = match self.fetch(file.as_ref(), extent, &mut text) {
                    Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => false,
                    Err(cause) => return Err(Error::io(&form.path)(cause)),
                    Ok(()) => crc32fast::hash(&text) == extent.crc,
                };
                if !is_same {
                    return Err(Error::Changed(form.path.clone()));
                }
                let block = Block {
                    text: &text,
                    offset: None,
                    line: extent.line,
                    lines: extent.lines.into(),
                    is_open: extent.is_open,
                };
                form.parse(block, EmptyRows::Skip, &mut table)?;
            }
        }
        Ok(table)
    }

    /// Reads a block from `file`, or else from the spool.
    fn fetch(&self, file: Option<&File>, extent: &Extent, text: &mut Vec<u8>) -> io::Result<()> {
        let spool = file
            .is_none()
            .then(|| self.spool.lock().unwrap_or_else(PoisonError::into_inner));
        let mut file = file
            .or_else(|| spool.as_ref()?.as_ref())
            .ok_or(io::ErrorKind::NotFound)?;
        text.resize(extent.length as usize, 0);
        file.seek(SeekFrom::Start(extent.offset))?;
        file.read_exact(text)
    }
}
