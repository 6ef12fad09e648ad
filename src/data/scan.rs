//! Listing the blocks of a file, on several threads if it is large and plain.
//!
//! A block ends with the first row that reaches a multiple of the block size. So a helper can start
//! anywhere, on the guess that a line end there is not inside quotes. Its blocks count only if those
//! before them end just where they start.

use std::ops::Range;
use std::panic::resume_unwind;
use std::thread;

use super::Result;
use super::blocks::{Block, Blocks};
use super::form::Form;

/// A section of fewer blocks than this does not repay starting a thread.
const BLOCKS_FOR_A_THREAD: u64 = 256;

/// One block.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub file: u32,
    /// Whether `offset` is in the spool, and not in the file.
    pub is_spooled: bool,
    pub offset: u64,
    pub length: u32,
    pub line: u64,
    pub lines: u32,
    pub is_open: bool,
    pub crc: u32,
}

/// How one file is cut.
#[derive(Clone, Copy)]
pub(super) struct Scan<'a> {
    pub file: u32,
    pub form: &'a Form,
    /// Where the first row starts.
    pub origin: u64,
    pub block_bytes: u64,
}

impl Scan<'_> {
    /// All blocks. `spool` stores text that cannot be read again in place, and returns its offset.
    pub fn run(
        self,
        mut blocks: Blocks,
        threads: usize,
        mut spool: impl FnMut(&[u8]) -> Result<u64>,
    ) -> Result<Vec<Extent>> {
        let mut extents = Vec::new();
        let sections = self.later_sections(&blocks, threads);
        let mut cut = |blocks: &mut Blocks, end, extents: &mut Vec<_>| {
            while let Some(block) = self.next(blocks, end)? {
                let offset = block.offset.map_or_else(|| spool(block.text), Ok)?;
                extents.push(self.extent(block, offset));
            }
            Ok(())
        };
        thread::scope(|scope| {
            let start =
                |section: Range<u64>| (section.start, scope.spawn(move || self.guess(section)));
            for (start, helper) in Vec::from_iter(sections.map(start)) {
                cut(&mut blocks, start, &mut extents)?;
                let guessed = helper.join().unwrap_or_else(|panic| resume_unwind(panic));
                if let Some((first, last)) = guessed.first().zip(guessed.last())
                    && blocks.source.is_verbatim()
                    && first.offset == blocks.offset()
                {
                    let line = |extent: &Extent| extent.line - first.line + blocks.line();
                    extents.extend(guessed.iter().map(|extent| Extent {
                        line: line(extent),
                        ..*extent
                    }));
                    let (offset, line) = (
                        last.offset + u64::from(last.length),
                        line(last) + u64::from(last.lines),
                    );
                    blocks = Blocks::open_at(&self.form.path, offset, line)?;
                }
            }
            cut(&mut blocks, u64::MAX, &mut extents)
        })?;
        Ok(extents)
    }

    /// A run of whole multiples for each thread but the first.
    fn later_sections(
        self,
        blocks: &Blocks,
        threads: usize,
    ) -> impl Iterator<Item = Range<u64>> + use<> {
        let bytes = match self.form.path.metadata() {
            Ok(file) if blocks.source.is_verbatim() => file.len().saturating_sub(self.origin),
            _ => 0,
        };
        let Self {
            origin,
            block_bytes,
            ..
        } = self;
        let count = bytes.div_ceil(block_bytes);
        let sections = (count / BLOCKS_FOR_A_THREAD).min(threads as u64);
        let start = move |section| origin + section * count / sections * block_bytes;
        (1..sections).map(move |section| start(section)..start(section + 1))
    }

    /// The blocks of a section, as far as they can be read again in place. A fault is left for the
    /// first thread, which knows its line.
    fn guess(self, section: Range<u64>) -> Vec<Extent> {
        let mut extents = Vec::new();
        if let Ok(mut blocks) = Blocks::open_at(&self.form.path, section.start - 1, 1)
            && self.next(&mut blocks, section.start).is_ok()
        {
            while let Ok(Some(block)) = self.next(&mut blocks, section.end)
                && let Some(offset) = block.offset
            {
                extents.push(self.extent(block, offset));
            }
        }
        extents
    }

    /// The next block, if it starts before `end`.
    fn next(self, blocks: &mut Blocks, end: u64) -> Result<Option<Block<'_>>> {
        if blocks.offset() >= end {
            return Ok(None);
        }
        let left = self.block_bytes - (blocks.offset() - self.origin) % self.block_bytes;
        blocks.next(self.form.separator, left as usize - 1, None)
    }

    fn extent(self, block: Block, offset: u64) -> Extent {
        Extent {
            file: self.file,
            is_spooled: block.offset.is_none(),
            offset,
            length: block.text.len() as u32,
            line: block.line,
            lines: block.lines as u32,
            is_open: block.is_open,
            crc: crc32fast::hash(block.text),
        }
    }
}
