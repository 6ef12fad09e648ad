//! A file's rows as UTF-8 text whose every line, the last included, ends in `\n`.
//!
//! Lines are counted by `\n` alone, so line numbers are right only after this step.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::parquet::ParquetAsCsv;

pub(super) struct Source {
    text: Box<dyn Read>,
    /// The last byte of `text` so far.
    last: u8,
    is_verbatim: bool,
    /// The columns that have a decimal point because their type does.
    pub fractional: Vec<usize>,
}

impl Source {
    /// Opens a file or, for `-`, standard input.
    pub fn open(path: &Path) -> io::Result<Self> {
        let (raw, is_file): (Box<dyn Read>, _) = match path == "-" {
            true => (Box::new(io::stdin()), false),
            false => (Box::new(File::open(path)?), path.is_file()),
        };
        let (magic, raw) = peek(raw)?;
        let mut fractional = Vec::new();
        let unpacked: Box<dyn Read> = match magic[..] {
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(raw)),
            // The second is a skippable frame, with which pzstd starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Box::new(zstd::Decoder::new(raw)?)
            }
            [b'P', b'A', b'R', b'1', 0x15] if is_file => {
                let parquet = ParquetAsCsv::open(path)?;
                fractional.clone_from(&parquet.fractional);
                Box::new(parquet)
            }
            [b'P', b'A', b'R', b'1', 0x15] => {
                return Err(io::Error::other("Parquet needs a file, not a pipe"));
            }
            _ => raw,
        };
        // Passing invalid UTF-8 through lets the parser name its cell.
        let decoded = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(unpacked);
        let (start, text) = peek(Box::new(decoded))?;
        Ok(Self {
            text,
            last: b'\n',
            is_verbatim: is_file && start == magic,
            fractional,
        })
    }

    /// The rest of a file whose text is its bytes.
    pub fn open_at(path: &Path, offset: u64) -> io::Result<Self> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(Self {
            text: Box::new(file),
            last: b'\n',
            is_verbatim: true,
            fractional: Vec::new(),
        })
    }

    /// Whether all text so far can be read again from the same offsets of the file.
    pub fn is_verbatim(&self) -> bool {
        self.is_verbatim
    }

    /// Rewrites `\r\n` and `\r` as `\n` in place, and returns the new length.
    fn unify_line_ends(&mut self, bytes: &mut [u8]) -> usize {
        if self.last != b'\r' && memchr::memchr(b'\r', bytes).is_none() {
            self.last = bytes[bytes.len() - 1];
            return bytes.len();
        }
        self.is_verbatim = false;
        let mut kept = 0;
        for at in 0..bytes.len() {
            let byte = bytes[at];
            bytes[kept] = if byte == b'\r' { b'\n' } else { byte };
            kept += usize::from(!(self.last == b'\r' && byte == b'\n'));
            self.last = byte;
        }
        kept
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let kept = match self.text.read(buffer)? {
                0 if buffer.is_empty() || matches!(self.last, b'\n' | b'\r') => return Ok(0),
                0 => {
                    (buffer[0], self.last, self.is_verbatim) = (b'\n', b'\n', false);
                    1
                }
                read => self.unify_line_ends(&mut buffer[..read]),
            };
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

/// The first bytes, and a reader that still starts with them.
fn peek(mut reader: Box<dyn Read>) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let mut start = Vec::new();
    reader.by_ref().take(5).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(reader))))
}
