//! The CRC-32 in an archive's header, which covers every byte after it.
//!
//! It lies at a fixed offset, so that it can be filled in once the tensors are written, and the file
//! stays plain safetensors.

use std::io::{self, Seek, SeekFrom, Write};

use crc32fast::Hasher;

use super::input::Input;
use crate::Result;
use crate::error::ensure;

/// How the header starts, since the metadata comes first and its keys are sorted.
const BEFORE: &[u8] = br#"{"__metadata__":{"scull":"{\"checksum\":\""#;
pub(super) const PLACEHOLDER: &str = "00000000";
/// The header follows its own length.
const START: usize = size_of::<u64>() + BEFORE.len();

struct Summing<'a, W>(&'a mut W, Hasher);

impl<W: Write> Write for Summing<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.0.write(bytes)?;
        self.1.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Writes a `header` that holds the placeholder, then the data, and then the sum in its place.
pub(super) fn write(
    file: &mut (impl Write + Seek),
    header: &[u8],
    write_data: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    debug_assert!(header.starts_with(BEFORE));
    let (front, covered) = header.split_at(BEFORE.len() + PLACEHOLDER.len());
    file.write_all(&(header.len() as u64).to_le_bytes())?;
    file.write_all(front)?;
    let mut summing = Summing(file, Hasher::new());
    summing.write_all(covered)?;
    write_data(&mut summing)?;
    let sum = summing.1.finalize();
    file.seek(SeekFrom::Start(START as u64))?;
    write!(file, "{sum:08x}")
}

pub(super) fn verify(input: &mut Input, recorded: &str) -> Result<()> {
    let (mut hasher, mut piece) = (Hasher::new(), vec![0; 1 << 16]);
    input.seek(0)?;
    input.fill(&mut piece[..START + PLACEHOLDER.len()])?;
    while let length @ 1.. = input.remaining().min(piece.len() as u64) as usize {
        input.fill(&mut piece[..length])?;
        hasher.update(&piece[..length]);
    }
    ensure!(
        format!("{:08x}", hasher.finalize()) == recorded,
        "it is damaged or was edited: its checksum does not match"
    );
    Ok(())
}
