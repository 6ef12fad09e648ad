//! Paddle's records of a dense tensor and of `SelectedRows`, byte for byte.

use std::io::Write;
use std::path::Path;

use super::Stored;
use super::atomic::write_atomically;
use super::input::Input;
use crate::error::ensure;
use crate::tensor::checked_count;
use crate::{DType, Error, Result, SelectedRows, Tensor};

const DTYPES: [(DType, u64); 12] = [
    (DType::Bool, 0),
    (DType::I16, 1),
    (DType::I32, 2),
    (DType::I64, 3),
    (DType::F16, 4),
    (DType::F32, 5),
    (DType::F64, 6),
    (DType::U8, 20),
    (DType::I8, 21),
    (DType::BF16, 22),
    (DType::Complex64, 23),
    (DType::Complex128, 24),
];
const VERSION: [u8; 4] = [0; 4];
/// The protobuf tags of the element type and of one size.
const DTYPE_TAG: u64 = 0x08;
const SIZE_TAG: u64 = 0x10;
const MAX_DESCRIPTION: u32 = 1024;

/// A saved dense variable, which Paddle calls a `LoDTensor`.
#[derive(Clone, Debug, PartialEq)]
pub struct Dense {
    /// Where sequences start, for each level of nesting. Most tensors have none.
    pub levels: Vec<Vec<u64>>,
    /// The elements.
    pub tensor: Tensor,
}

impl Dense {
    /// Reads a file that holds one such record.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        read_record(path.as_ref(), |input| {
            let count = u64::from_le_bytes(input.array()?);
            ensure!(count <= 64, "it claims {count} levels of sequences");
            let levels = (0..count).map(|_| {
                let bytes = u64::from_le_bytes(input.array()?);
                ensure!(
                    bytes.is_multiple_of(8),
                    "a level's {bytes} bytes are not whole offsets"
                );
                input.vector(bytes / 8)
            });
            Ok(Self {
                levels: levels.collect::<Result<_>>()?,
                tensor: read_tensor(input)?,
            })
        })
    }

    /// Writes the file. If that fails, any old file is left whole.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut words = vec![self.levels.len() as u64];
        for level in &self.levels {
            words.push(size_of_val(&level[..]) as u64);
            words.extend(level);
        }
        write_record(path.as_ref(), &words, &self.tensor)
    }
}

/// Reads a file that holds one `SelectedRows` record.
pub fn read_rows(path: impl AsRef<Path>) -> Result<SelectedRows> {
    read_record(path.as_ref(), |input| {
        let count = u64::from_le_bytes(input.array()?);
        let (rows, height) = (input.vector(count)?, u64::from_le_bytes(input.array()?));
        SelectedRows::new(
            height.try_into().unwrap_or(usize::MAX),
            rows,
            read_tensor(input)?,
        )
    })
}

/// Writes a `SelectedRows` record. If that fails, any old file is left whole.
pub fn write_rows(path: impl AsRef<Path>, rows: &SelectedRows) -> Result<()> {
    let (count, height) = (rows.rows().len() as u64, rows.height() as u64);
    let words = [&[count], bytemuck::cast_slice(rows.rows()), &[height]].concat();
    write_record(path.as_ref(), &words, rows.values())
}

fn read_record<T>(path: &Path, fields: impl FnOnce(&mut Input) -> Result<T>) -> Result<T> {
    let mut input = Input::open(path)?;
    let read = || {
        read_version(&mut input)?;
        let record = fields(&mut input)?;
        ensure!(
            input.remaining() == 0,
            "{} bytes follow the record",
            input.remaining()
        );
        Ok(record)
    };
    read().map_err(Error::in_file(path))
}

fn read_version(input: &mut Input) -> Result<()> {
    ensure!(
        input.array()? == VERSION,
        "it is not this kind of Paddle record, of version 0"
    );
    Ok(())
}

fn read_tensor(input: &mut Input) -> Result<Tensor> {
    read_version(input)?;
    let length = u32::from_le_bytes(input.array()?);
    ensure!(
        length <= MAX_DESCRIPTION,
        "its tensor's description is {length} bytes long"
    );
    let damaged = || Error::Invalid("its tensor's description is damaged".into());
    let numbers = decode(&input.vector(length.into())?).ok_or_else(damaged)?;
    let ([[DTYPE_TAG, number], sizes @ ..], []) = numbers.as_chunks() else {
        return Err(damaged());
    };
    let shape = sizes
        .iter()
        .map(|[tag, size]| usize::try_from(*size).ok().filter(|_| *tag == SIZE_TAG));
    let shape: Vec<_> = shape.collect::<Option<_>>().ok_or_else(damaged)?;
    let Some((dtype, _)) = DTYPES.iter().find(|known| known.1 == *number) else {
        return Err(Error::Invalid(format!(
            "scull has no type for Paddle's number {number}"
        )));
    };
    input.require((checked_count(&shape)? as u64).saturating_mul(dtype.size() as u64))?;
    Tensor::from_bytes(*dtype, &shape, |bytes| input.fill(bytes))
}

/// A record is its version, some words, and a tensor.
fn write_record(path: &Path, words: &[u64], tensor: &Tensor) -> Result<()> {
    let (_, number) = DTYPES
        .iter()
        .find(|known| known.0 == tensor.dtype())
        .expect("all are listed");
    let sizes = tensor
        .shape()
        .iter()
        .flat_map(|size| [SIZE_TAG, *size as u64]);
    let description = encode([DTYPE_TAG, *number].into_iter().chain(sizes));
    let length = (description.len() as u32).to_le_bytes();
    write_atomically(path, |file| {
        for bytes in [
            &VERSION,
            bytemuck::cast_slice(words),
            &VERSION,
            &length,
            &description,
        ] {
            file.write_all(bytes)?;
        }
        Stored::write(tensor, file)
    })
}

/// Protobuf's numbers: seven bits a byte, lowest first, with the top bit set on all but the last.
fn encode(numbers: impl Iterator<Item = u64>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for mut number in numbers {
        while number >= 0x80 {
            bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        bytes.push(number as u8);
    }
    bytes
}

fn decode(bytes: &[u8]) -> Option<Vec<u64>> {
    let numbers = bytes.split_inclusive(|byte| *byte < 0x80).map(|digits| {
        let is_whole = digits.len() <= 9 && digits[digits.len() - 1] < 0x80;
        is_whole.then(|| {
            digits
                .iter()
                .rfold(0, |number, digit| number << 7 | u64::from(digit & 0x7f))
        })
    });
    numbers.collect()
}
