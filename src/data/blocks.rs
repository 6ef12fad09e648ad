//! Cutting a file's text into blocks of whole rows, which can be parsed in any order.
//!
//! Where a block ends depends on the text alone, and not on how it was packed or read.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use memchr::memchr_iter;

use super::quotes::row_end;
use super::source::Source;
use super::{Error, Result};

pub(super) const MAX_ROW_BYTES: usize = 16 << 20;
const READ_BYTES: u64 = 1 << 18;

#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub text: &'a [u8],
    /// Where the file has these very bytes, if it does.
    pub offset: Option<u64>,
    /// The number of its first line.
    pub line: u64,
    pub lines: u64,
    /// Whether the file ends inside a quote of its last row.
    pub is_open: bool,
}

pub(super) struct Blocks {
    path: PathBuf,
    pub source: Source,
    buffer: Vec<u8>,
    /// Where the next block starts: in `buffer`, in the whole text, and as a line.
    start: usize,
    offset: u64,
    line: u64,
    at_end: bool,
}

impl Blocks {
    pub fn open(path: &Path) -> Result<Self> {
        Self::of(path, Source::open(path), 0, 1)
    }

    /// The rest of a file whose text is its bytes, from an `offset` at which this `line` starts.
    pub fn open_at(path: &Path, offset: u64, line: u64) -> Result<Self> {
        Self::of(path, Source::open_at(path, offset), offset, line)
    }

    fn of(path: &Path, source: io::Result<Source>, offset: u64, line: u64) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            source: source.map_err(Error::io(path))?,
            buffer: Vec::new(),
            start: 0,
            offset,
            line,
            at_end: false,
        })
    }

    /// Where the next block starts in the text.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The number of the next block's first line.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// The next `bytes` of text, or all that is left. They stay to be read.
    pub fn peek(&mut self, bytes: usize) -> Result<&[u8]> {
        while self.pending().len() < bytes && !self.at_end {
            self.read_more()?;
        }
        Ok(&self.pending()[..bytes.min(self.pending().len())])
    }

    /// The rows up to the one that passes `bytes` bytes, or that reaches `lines` lines.
    pub fn next(
        &mut self,
        separator: u8,
        bytes: usize,
        lines: Option<usize>,
    ) -> Result<Option<Block<'_>>> {
        let wanted = self.peek(bytes + 1)?;
        let Some(last) = wanted.len().checked_sub(1) else {
            return Ok(None);
        };
        let last_line = lines.and_then(|lines| memchr_iter(b'\n', wanted).nth(lines - 1));
        let least = last_line.unwrap_or(last);
        let (length, is_open) = loop {
            let pending = self.pending();
            let allowed = &pending[..pending.len().min(least + MAX_ROW_BYTES)];
            match row_end(allowed, least, separator) {
                Some(end) => break (end, false),
                None if allowed.len() < pending.len() => {
                    return Err(self.too_long(allowed, separator));
                }
                None if self.at_end => break (pending.len(), true),
                None => self.read_more()?,
            }
        };
        let (text, line) = (&self.buffer[self.start..][..length], self.line);
        let offset = self.source.is_verbatim().then_some(self.offset);
        self.start += length;
        self.offset += length as u64;
        let lines = count_lines(text);
        self.line += lines;
        Ok(Some(Block {
            text,
            offset,
            line,
            lines,
            is_open,
        }))
    }

    fn pending(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    fn read_more(&mut self) -> Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        let read = self
            .source
            .by_ref()
            .take(READ_BYTES)
            .read_to_end(&mut self.buffer);
        self.at_end = read.map_err(Error::io(&self.path))? < READ_BYTES as usize;
        Ok(())
    }

    fn too_long(&self, text: &[u8], separator: u8) -> Error {
        let mut start = 0;
        while let Some(length) = row_end(&text[start..], 0, separator) {
            start += length;
        }
        Error::LongRow {
            path: self.path.clone(),
            line: self.line + count_lines(&text[..start]),
        }
    }
}

pub(super) fn count_lines(text: &[u8]) -> u64 {
    memchr_iter(b'\n', text).count() as u64
}
