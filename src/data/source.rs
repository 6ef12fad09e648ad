//! A file's bytes as UTF-8 text whose every line, the last included, ends in `\n`.
//!
//! The CSV parser counts only `\n`, so line numbers are right only after this step.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Chain, Read};
use std::path::Path;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

const SAMPLE_BYTES: u64 = 1 << 20;

pub(super) struct Source {
    /// Text that was sampled, and is still to be read. It is kept because a pipe cannot seek.
    sampled: VecDeque<u8>,
    rest: Chain<DecodeReaderBytes<File, Vec<u8>>, &'static [u8]>,
    after_return: bool,
    at_end: bool,
}

impl Source {
    /// Opens a file, and also returns a copy of its first lines.
    pub fn open(path: &Path) -> io::Result<(Self, Vec<u8>)> {
        // Passing invalid UTF-8 through lets the reader name its cell.
        let decoded = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(File::open(path)?);
        let mut source = Self {
            sampled: VecDeque::new(),
            rest: decoded.chain(&b"\n"[..]),
            after_return: false,
            at_end: false,
        };
        let mut sample = Vec::new();
        source
            .by_ref()
            .take(SAMPLE_BYTES)
            .read_to_end(&mut sample)?;
        source.sampled = sample.clone().into();
        source.at_end = false;
        sample.truncate(whole_lines(&sample).len());
        Ok((source, sample))
    }

    /// Whether a read has run past the last line end, as only an open quote makes the parser do.
    pub fn at_end(&self) -> bool {
        self.at_end
    }

    /// Rewrites `\r\n` and `\r` as `\n` in place, and returns the new length.
    fn unify_line_ends(&mut self, bytes: &mut [u8]) -> usize {
        if !self.after_return && !bytes.contains(&b'\r') {
            return bytes.len();
        }
        let mut kept = 0;
        for at in 0..bytes.len() {
            let byte = bytes[at];
            if !(self.after_return && byte == b'\n') {
                bytes[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += 1;
            }
            self.after_return = byte == b'\r';
        }
        kept
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.sampled.is_empty() {
            return self.sampled.read(buffer);
        }
        loop {
            let read = self.rest.read(buffer)?;
            self.at_end = read == 0;
            let kept = self.unify_line_ends(&mut buffer[..read]);
            if kept > 0 || self.at_end {
                return Ok(kept);
            }
        }
    }
}

/// `text` without a last line that was cut short, unless that is its only line.
pub(super) fn whole_lines(text: &[u8]) -> &[u8] {
    let last_end = text.iter().rposition(|&byte| byte == b'\n');
    last_end.map_or(text, |end| &text[..=end])
}
