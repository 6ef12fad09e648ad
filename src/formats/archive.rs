//! Named tensors in a safetensors file.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::{Deserialize, Serialize};

use super::atomic::write_atomically;
use crate::error::ensure;
use crate::{DType, Error, Result, Tensor};

/// The one metadata key. The header is a hash map, so several keys would come in any order.
const KEY: &str = "scull";
const VERSION: u32 = 1;
/// The limit that other readers of the format have.
const MAX_HEADER: u64 = 100_000_000;

/// The format has no complex128, so that is pairs of `F64` along one more axis.
const DTYPES: [(DType, Dtype); 12] = [
    (DType::Bool, Dtype::BOOL),
    (DType::U8, Dtype::U8),
    (DType::I8, Dtype::I8),
    (DType::I16, Dtype::I16),
    (DType::I32, Dtype::I32),
    (DType::I64, Dtype::I64),
    (DType::F16, Dtype::F16),
    (DType::BF16, Dtype::BF16),
    (DType::F32, Dtype::F32),
    (DType::F64, Dtype::F64),
    (DType::Complex64, Dtype::C64),
    (DType::Complex128, Dtype::F64),
];

/// The JSON under [`KEY`].
#[derive(Serialize, Deserialize)]
struct Notes {
    version: u32,
    #[serde(default)]
    metadata: serde_json::Value,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    complex128: BTreeSet<String>,
}

/// The contents of a safetensors file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Archive {
    /// Any JSON. For another program's file, it is that file's map of strings.
    pub metadata: serde_json::Value,
    /// The tensors, by name.
    pub tensors: BTreeMap<String, Tensor>,
}

/// A tensor that can write itself in pieces.
pub(crate) trait Stored {
    fn dtype(&self) -> DType;
    fn shape(&self) -> &[usize];
    /// In row-major order.
    fn write(&self, to: &mut dyn Write) -> io::Result<()>;
}

impl Stored for Tensor {
    fn dtype(&self) -> DType {
        self.dtype()
    }

    fn shape(&self) -> &[usize] {
        self.shape()
    }

    fn write(&self, to: &mut dyn Write) -> io::Result<()> {
        let contiguous = self.contiguous().map_err(io::Error::other)?;
        to.write_all(contiguous.bytes().map_err(io::Error::other)?)
    }
}

impl Archive {
    /// Reads a whole file. Every length is checked against the file's before anything is allocated.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).map_err(Error::io(path))?;
        let length = file.metadata().map_err(Error::io(path))?.len();
        let mut file = BufReader::new(file);
        let mut read = |bytes: &mut [u8]| file.read_exact(bytes).map_err(Error::io(path));
        Self::parse(length, &mut read).map_err(Error::in_file(path))
    }

    fn parse(length: u64, read: &mut dyn FnMut(&mut [u8]) -> Result<()>) -> Result<Self> {
        let header = read_header(length, read)?;
        let notes = notes(&header)?;
        let mut tensors = BTreeMap::new();
        for name in header.offset_keys() {
            let info = header.info(&name).expect("the header lists it");
            let Some((dtype, _)) = DTYPES.iter().find(|(_, stored)| *stored == info.dtype) else {
                return Err(Error::Invalid(format!(
                    "scull has no type for \"{name}\", which is {}",
                    info.dtype
                )));
            };
            let (dtype, shape) = match (dtype, &info.shape[..]) {
                (DType::F64, [shape @ .., 2]) if notes.complex128.contains(&name) => {
                    (DType::Complex128, shape)
                }
                (dtype, shape) => (*dtype, shape),
            };
            tensors.insert(name, Tensor::from_bytes(dtype, shape, &mut *read)?);
        }
        Ok(Self {
            metadata: notes.metadata,
            tensors,
        })
    }

    /// Writes the file. If that fails, any old file is left whole.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        write_archive(path.as_ref(), self, Vec::new())
    }
}

fn read_header(length: u64, read: &mut dyn FnMut(&mut [u8]) -> Result<()>) -> Result<Metadata> {
    let mut prefix = [0; 8];
    ensure!(length >= 8, "it is too short to be a safetensors file");
    read(&mut prefix)?;
    let header_length = u64::from_le_bytes(prefix);
    ensure!(header_length <= MAX_HEADER, "it is not a safetensors file");
    ensure!(
        header_length <= length - 8,
        "it is cut short, within its header"
    );
    let mut header = vec![0; header_length as usize];
    read(&mut header)?;
    let header: Metadata = serde_json::from_slice(&header)
        .map_err(|error| Error::Invalid(format!("its header is damaged: {error}")))?;
    let (described, present) = (header.data_len() as u64, length - 8 - header_length);
    ensure!(
        described == present,
        "its header describes {described} bytes of data, but it has {present}"
    );
    Ok(header)
}

fn notes(header: &Metadata) -> Result<Notes> {
    let strings: Option<BTreeMap<_, _>> =
        header.metadata().as_ref().map(|map| map.iter().collect());
    let Some(text) = header.metadata().as_ref().and_then(|map| map.get(KEY)) else {
        return Ok(Notes {
            version: VERSION,
            metadata: serde_json::json!(strings),
            complex128: BTreeSet::new(),
        });
    };
    let notes: Notes = serde_json::from_str(text)
        .map_err(|error| Error::Invalid(format!("its metadata is damaged: {error}")))?;
    ensure!(notes.version > 0, "its metadata is damaged: version 0");
    ensure!(
        notes.version <= VERSION,
        "it has format version {}, which needs a newer scull",
        notes.version
    );
    Ok(notes)
}

/// Writes `archive`, with more tensors.
pub(crate) fn write_archive<'a>(
    path: &Path,
    archive: &'a Archive,
    mut tensors: Vec<(&'a str, &'a dyn Stored)>,
) -> Result<()> {
    tensors.extend(
        archive
            .tensors
            .iter()
            .map(|(name, tensor)| (name.as_str(), tensor as &dyn Stored)),
    );
    // The widest elements first, so that each tensor is aligned for a reader that maps the file.
    tensors.sort_by_key(|(name, tensor)| (Reverse(tensor.dtype().size()), *name));
    let header = header_bytes(&tensors, &archive.metadata)?;
    write_atomically(path, |file| {
        file.write_all(&(header.len() as u64).to_le_bytes())?;
        file.write_all(&header)?;
        tensors
            .iter()
            .try_for_each(|(_, tensor)| tensor.write(file))
    })
}

fn header_bytes(tensors: &[(&str, &dyn Stored)], metadata: &serde_json::Value) -> Result<Vec<u8>> {
    let mut notes = Notes {
        version: VERSION,
        metadata: metadata.clone(),
        complex128: BTreeSet::new(),
    };
    notes.metadata.sort_all_objects();
    let (mut infos, mut end, mut taken) = (Vec::new(), 0, BTreeSet::from(["__metadata__"]));
    for (name, tensor) in tensors {
        ensure!(taken.insert(name), "the name \"{name}\" is taken");
        let (start, mut shape) = (end, tensor.shape().to_vec());
        end += shape.iter().product::<usize>() * tensor.dtype().size();
        if tensor.dtype() == DType::Complex128 {
            shape.push(2);
            notes.complex128.insert(name.to_string());
        }
        let (_, dtype) = *DTYPES
            .iter()
            .find(|(own, _)| *own == tensor.dtype())
            .expect("all are listed");
        infos.push((
            name.to_string(),
            TensorInfo {
                dtype,
                shape,
                data_offsets: (start, end),
            },
        ));
    }
    let notes = [(KEY.to_string(), serde_json::json!(notes).to_string())];
    let header = Metadata::new(Some(notes.into()), infos)
        .map_err(|error| Error::Invalid(error.to_string()))?;
    let mut bytes = serde_json::to_vec(&header).expect("a header is JSON");
    bytes.resize(bytes.len().next_multiple_of(8), b' ');
    ensure!(
        bytes.len() as u64 <= MAX_HEADER,
        "the metadata is over 100 MB; store it as a tensor"
    );
    Ok(bytes)
}
