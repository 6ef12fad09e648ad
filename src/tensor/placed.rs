//! Arrays at a place, and the two copies between places.

use std::sync::Arc;

use super::Copyable;
use crate::device::Span;
use crate::device::cuda::{Device, Memory};
use crate::{DType, Error, Pending, Place, Result, Stream, Tensor};

/// Room at one place for one array, dense or sparse. Both ends of a copy are one.
#[derive(Debug)]
pub struct Placed<A> {
    place: Place,
    content: Content<A>,
}

#[derive(Debug)]
enum Content<A> {
    Empty,
    Host(A),
    /// The array's shape, and its parts.
    Gpu(Vec<usize>, Vec<GpuTensor>),
}

/// A contiguous tensor on a GPU.
#[derive(Clone, Debug)]
pub(crate) struct GpuTensor {
    pub memory: Arc<Memory>,
    pub dtype: DType,
    pub shape: Vec<usize>,
}

enum Part {
    Host(Tensor),
    Gpu(GpuTensor),
}

impl<A: Copyable> From<A> for Placed<A> {
    fn from(array: A) -> Self {
        Self {
            place: array.place(),
            content: Content::Host(array),
        }
    }
}

impl<A: Copyable> Placed<A> {
    /// Empty room, for a copy to fill.
    pub fn new(place: Place) -> Self {
        Self {
            place,
            content: Content::Empty,
        }
    }

    /// Where the room is.
    pub fn place(&self) -> Place {
        self.place
    }

    fn unreadable(&self) -> Error {
        Error::Invalid(match self.content {
            Content::Empty => format!("nothing has been copied to this room on {} yet", self.place),
            _ => format!(
                "this array is on {}; copy it to main memory to read it",
                self.place
            ),
        })
    }

    /// The array, unless it is on a GPU.
    pub fn get(&self) -> Result<&A> {
        match &self.content {
            Content::Host(array) => Ok(array),
            _ => Err(self.unreadable()),
        }
    }

    /// The same, for writing.
    pub fn get_mut(&mut self) -> Result<&mut A> {
        self.get()?;
        match &mut self.content {
            Content::Host(array) => Ok(array),
            _ => unreachable!("it can be read"),
        }
    }

    /// The same, without its room.
    pub fn into_inner(self) -> Result<A> {
        match self.content {
            Content::Host(array) => Ok(array),
            _ => Err(self.unreadable()),
        }
    }

    /// Its parts, if it is on a GPU.
    pub(crate) fn on_gpu(&self) -> Option<&[GpuTensor]> {
        match &self.content {
            Content::Gpu(_, parts) => Some(parts),
            _ => None,
        }
    }

    /// The array's shape and its parts, which share its memory.
    fn parts(&self) -> Result<(Vec<usize>, Vec<Part>)> {
        match &self.content {
            Content::Empty => Err(self.unreadable()),
            Content::Host(array) => Ok((
                array.shape().to_vec(),
                array.parts()?.into_iter().map(Part::Host).collect(),
            )),
            Content::Gpu(shape, parts) => Ok((
                shape.clone(),
                parts.iter().cloned().map(Part::Gpu).collect(),
            )),
        }
    }
}

impl Part {
    /// A copy in main memory, in that of `old` if it will do.
    fn to_host(&self, place: Place, old: Option<Self>) -> Result<Tensor> {
        let old = match old {
            Some(Self::Host(old)) => Some(old),
            _ => None,
        };
        match self {
            Self::Host(tensor) => {
                let mut target = Tensor::reusing(old, place, tensor.dtype(), tensor.shape())?;
                tensor.copy_into(&mut target).map(|()| target)
            }
            Self::Gpu(GpuTensor {
                memory,
                dtype,
                shape,
            }) => {
                let mut target = Tensor::reusing(old, place, *dtype, shape)?;
                memory
                    .device()
                    .copy(memory.span(), Span::writable(target.bytes_mut()?))
                    .map(|()| target)
            }
        }
    }

    /// The same, on a GPU.
    fn to_gpu(&self, number: usize, old: Option<Self>) -> Result<GpuTensor> {
        let packed;
        let (bytes, dtype, shape) = match self {
            Self::Host(tensor) => {
                packed = tensor.contiguous()?;
                (
                    Span::read_only(packed.bytes()?),
                    tensor.dtype(),
                    tensor.shape(),
                )
            }
            Self::Gpu(tensor) => (tensor.memory.span(), tensor.dtype, &tensor.shape[..]),
        };
        let memory = match old {
            Some(Self::Gpu(old)) if old.memory.span().len() == bytes.len() => old.memory,
            _ => Arc::new(Memory::on(Device::open(number)?, bytes.len())?),
        };
        memory.device().copy(bytes, memory.span())?;
        Ok(GpuTensor {
            memory,
            dtype,
            shape: shape.to_vec(),
        })
    }
}

/// Gives `target` the shape, type and elements of `source`, and returns when they have arrived.
///
/// The target keeps its place, and its memory too if that is of the right size and not shared.
pub fn copy_sync<A: Copyable>(source: &Placed<A>, target: &mut Placed<A>) -> Result<()> {
    let (shape, parts) = source.parts()?;
    let mut old = target
        .parts()
        .map_or(Vec::new(), |(_, parts)| parts)
        .into_iter();
    target.content = Content::Empty;
    target.content = match target.place {
        Place::Cuda(number) => Content::Gpu(
            shape,
            parts
                .iter()
                .map(|part| part.to_gpu(number, old.next()))
                .collect::<Result<_>>()?,
        ),
        place => {
            let parts: Vec<_> = parts
                .iter()
                .map(|part| part.to_host(place, old.next()))
                .collect::<Result<_>>()?;
            Content::Host(A::join(&shape, &parts)?)
        }
    };
    Ok(())
}

/// Queues the same copy on `stream`, and returns at once. Waiting gives back the source and the target.
pub fn copy_async<A: Copyable>(
    source: Placed<A>,
    mut target: Placed<A>,
    stream: &Stream,
) -> Pending<Result<(Placed<A>, Placed<A>)>> {
    stream.run(move || copy_sync(&source, &mut target).map(|()| (source, target)))
}
