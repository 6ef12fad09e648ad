//! Matches the caller's data to a program's inputs, and reads the symbols' sizes from it.

use std::collections::HashMap;

use crate::compile::{Input, Program};
use crate::device::Span;
use crate::{DType, Dim, Element, Error, Place, Placed, Result, Tensor};

/// Data for one input of one step. It is read where it lies.
#[derive(Clone, Copy, Debug)]
pub struct Feed<'a> {
    name: &'a str,
    dtype: DType,
    /// Or else why there are none.
    bytes: Result<Span<'a, u8>, &'static str>,
    gpu: Option<Place>,
    /// `None` for a slice, which has only a length.
    shape: Option<&'a [usize]>,
}

/// What can be fed: a [`Tensor`], which may be [`Placed`], or a slice, array or vector in row-major order.
pub trait FeedData {
    /// See [`feed`].
    fn to_feed<'a>(&'a self, name: &'a str) -> Feed<'a>;
}

/// Pairs an input's name with its data.
pub fn feed<'a>(name: &'a str, data: &'a (impl FeedData + ?Sized)) -> Feed<'a> {
    data.to_feed(name)
}

impl<T: Element> FeedData for [T] {
    fn to_feed<'a>(&'a self, name: &'a str) -> Feed<'a> {
        Feed {
            name,
            dtype: T::DTYPE,
            bytes: Ok(Span::read_only(bytemuck::cast_slice(self))),
            gpu: None,
            shape: None,
        }
    }
}

impl<T: Element, const N: usize> FeedData for [T; N] {
    fn to_feed<'a>(&'a self, name: &'a str) -> Feed<'a> {
        self.as_slice().to_feed(name)
    }
}

impl<T: Element> FeedData for Vec<T> {
    fn to_feed<'a>(&'a self, name: &'a str) -> Feed<'a> {
        self.as_slice().to_feed(name)
    }
}

impl FeedData for Tensor {
    fn to_feed<'a>(&'a self, name: &'a str) -> Feed<'a> {
        Feed {
            name,
            dtype: self.dtype(),
            bytes: self
                .bytes()
                .map(Span::read_only)
                .or(Err("is not contiguous")),
            gpu: None,
            shape: Some(self.shape()),
        }
    }
}

impl FeedData for Placed<Tensor> {
    fn to_feed<'a>(&'a self, name: &'a str) -> Feed<'a> {
        match (self.on_gpu(), self.get()) {
            (Some([tensor]), _) => Feed {
                name,
                dtype: tensor.dtype,
                bytes: Ok(tensor.memory.span()),
                gpu: Some(self.place()),
                shape: Some(&tensor.shape),
            },
            (_, Ok(tensor)) => tensor.to_feed(name),
            _ => Feed {
                bytes: Err("has not been copied to its place"),
                ..feed(name, &[0u8; 0])
            },
        }
    }
}

fn refuse<T>(message: String) -> Result<T> {
    Err(Error::Batch(message))
}

/// Keeps its working memory between steps.
pub(super) struct Binder {
    indices: HashMap<String, usize>,
    /// Each input's element count, as a size.
    counts: Vec<Dim>,
    /// Each input's position among this step's feeds.
    positions: Vec<Option<usize>>,
    /// Each symbol's size in this step, once it is known.
    pub sizes: Vec<Option<usize>>,
    /// For each input, whether its feed is on the GPU already.
    pub on_gpu: Vec<bool>,
    place: Place,
}

impl Binder {
    pub(super) fn new(program: &Program, place: Place) -> Self {
        let names = program.inputs.iter().map(|input| input.name.clone());
        Self {
            indices: names.zip(0..).collect(),
            counts: program
                .inputs
                .iter()
                .map(|input| input.ty.count())
                .collect(),
            positions: vec![None; program.inputs.len()],
            sizes: vec![None; program.symbols.len()],
            on_gpu: vec![false; program.inputs.len()],
            place,
        }
    }

    /// Checks the feeds, sets `sizes`, and calls `attach` with each memory's number and data.
    pub(super) fn bind<'a>(
        &mut self,
        program: &Program,
        feeds: &[Feed<'a>],
        mut attach: impl FnMut(usize, Span<'a, u8>),
    ) -> Result<()> {
        self.positions.fill(None);
        for (position, feed) in feeds.iter().enumerate() {
            let index = self.index_of(program, feed.name, position)?;
            if self.positions[index].replace(position).is_some() {
                return refuse(format!("\"{}\" was fed twice", feed.name));
            }
            let input = &program.inputs[index];
            let bytes = checked_bytes(input, feed, self.place)?;
            self.on_gpu[index] = feed.gpu.is_some();
            input
                .memory
                .into_iter()
                .for_each(|memory| attach(memory, bytes));
        }
        let mut inputs = program.inputs.iter().zip(&self.positions);
        if let Some((input, _)) =
            inputs.find(|(input, fed)| input.memory.is_some() && fed.is_none())
        {
            return refuse(format!("input \"{}\" was not fed", input.name));
        }
        self.solve(program, feeds)
    }

    fn index_of(&self, program: &Program, name: &str, position: usize) -> Result<usize> {
        // Feeds usually come in the order of the inputs, and that saves hashing.
        if program
            .inputs
            .get(position)
            .is_some_and(|input| input.name == name)
        {
            return Ok(position);
        }
        self.indices.get(name).copied().ok_or_else(|| {
            let names: Vec<_> = program.inputs.iter().map(|input| &input.name).collect();
            Error::Batch(format!(
                "there is no input \"{name}\"; the inputs are {names:?}"
            ))
        })
    }

    /// Each round finds the symbols that are the only unknown in some size.
    fn solve(&mut self, program: &Program, feeds: &[Feed]) -> Result<()> {
        self.sizes.fill(None);
        loop {
            let (mut progressed, mut stuck) = (false, None);
            for (index, input) in program.inputs.iter().enumerate() {
                let Some(feed) = self.positions[index].map(|position| &feeds[position]) else {
                    continue;
                };
                let (count, length) = ([self.counts[index]], [feed.length()]);
                let (dims, actual) = feed
                    .shape
                    .map_or((&count[..], &length[..]), |shape| (&input.ty.shape, shape));
                for (dim, actual) in dims.iter().zip(actual) {
                    match settle(&mut self.sizes, *dim, *actual) {
                        Equation::Holds => {}
                        Equation::Solved => progressed = true,
                        Equation::Open => stuck = stuck.or((*actual > 0).then_some(input)),
                        Equation::Broken => return refuse(self.mismatch(program, input, feed)),
                    }
                }
            }
            match stuck {
                _ if progressed => continue,
                Some(input) => {
                    let (name, ty) = (&input.name, &input.type_text);
                    return refuse(format!(
                        "a length does not settle the sizes of \"{name}\", {ty}; feed a Tensor"
                    ));
                }
                None => return self.check_sizes(program),
            }
        }
    }

    fn check_sizes(&mut self, program: &Program) -> Result<()> {
        for (symbol, size) in program.symbols.iter().zip(&self.sizes) {
            if let Some(size) = size.filter(|size| *size > symbol.bound) {
                let (name, bound) = (&symbol.name, symbol.bound);
                return refuse(format!(
                    "the feeds make {name} {size}, but its bound is {bound}"
                ));
            }
        }
        for &symbol in program
            .fed_symbols
            .iter()
            .filter(|symbol| self.sizes[**symbol].is_none())
        {
            // An empty slice leaves sizes open, and zero serves for them.
            let mut counts = self.counts.iter().zip(&self.positions);
            if !counts.any(|(count, fed)| fed.is_some() && count.symbols().any(|own| own == symbol))
            {
                return refuse(format!(
                    "no feed gives the size of {}",
                    program.symbols[symbol].name
                ));
            }
        }
        for (index, symbol) in program.symbols.iter().enumerate() {
            if let Some(part) = &symbol.part {
                self.sizes[index] =
                    Some(part.size(part.batch.evaluate(|batch| self.sizes[batch].unwrap_or(0))));
            }
        }
        Ok(())
    }

    fn mismatch(&self, program: &Program, input: &Input, feed: &Feed) -> String {
        let given = feed
            .shape
            .map_or(format!("{} elements", feed.length()), |shape| {
                format!("the shape {shape:?}")
            });
        let mut message = format!(
            "input \"{}\" is {}, but was fed {given}",
            input.name, input.type_text
        );
        for symbol in input.ty.count().symbols() {
            if let Some(size) = self.sizes[symbol] {
                message += &format!("; {} is {size}", program.symbols[symbol].name);
            }
        }
        message
    }
}

impl Feed<'_> {
    pub(super) fn add_to(&self, checksum: &mut crc32fast::Hasher) {
        checksum.update(self.name.as_bytes());
        // The host cannot read a feed that is on a GPU.
        if let (Ok(bytes), None) = (self.bytes, self.gpu) {
            checksum.update(bytes.as_slice());
        }
    }

    fn length(&self) -> usize {
        self.bytes.map_or(0, Span::len) / self.dtype.size()
    }
}

fn checked_bytes<'a>(input: &Input, feed: &Feed<'a>, place: Place) -> Result<Span<'a, u8>> {
    let (name, ty) = (&input.name, &input.type_text);
    let bytes = feed
        .bytes
        .or_else(|reason| refuse(format!("the tensor fed to \"{name}\" {reason}")))?;
    if let Some(gpu) = feed.gpu.filter(|gpu| *gpu != place) {
        return refuse(format!(
            "the tensor fed to \"{name}\" is on {gpu}, but the step runs on {place}"
        ));
    }
    if feed.dtype != input.ty.dtype {
        return refuse(format!(
            "input \"{name}\" is {ty}, but was fed {}",
            feed.dtype
        ));
    }
    if let Some(shape) = feed
        .shape
        .filter(|shape| shape.len() != input.ty.shape.len())
    {
        return refuse(format!(
            "input \"{name}\" is {ty}, but was fed the shape {shape:?}"
        ));
    }
    Ok(bytes)
}

enum Equation {
    Holds,
    Solved,
    Open,
    Broken,
}

/// Looks at `dim == actual`, and records a symbol's size if that determines it.
fn settle(sizes: &mut [Option<usize>], dim: Dim, actual: usize) -> Equation {
    let known = dim.evaluate(|symbol| sizes[symbol].unwrap_or(1));
    let mut unknown = dim.symbols().filter(|symbol| sizes[*symbol].is_none());
    match (unknown.next(), unknown.next()) {
        (Some(symbol), None) if known > 0 && actual.is_multiple_of(known) => {
            sizes[symbol] = Some(actual / known);
            Equation::Solved
        }
        (Some(_), Some(_)) if known > 0 => Equation::Open,
        (first, _) if known == actual && (first.is_none() || known == 0) => Equation::Holds,
        _ => Equation::Broken,
    }
}
