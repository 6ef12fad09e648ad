//! Sends values to the other ranks, and receives theirs.
//!
//! The message for a rank has each parcel's length and then its bytes. A rank's own part skips the message.

use crate::device::Span;
use crate::error::ensure;
use crate::graph::exchange;
use crate::graph::ir::Node;
use crate::kernels::{Context, Frame, Kernel, Lowered, Scratch, ScratchSize, View};
use crate::{Dim, Ranks, Result};

const LENGTH: usize = size_of::<u64>();

struct Parcel {
    sent: View,
    counts: Option<View>,
    result: View,
}

struct Exchange {
    ranks: Ranks,
    parcels: Vec<Parcel>,
    workspace: usize,
    /// Where the messages that are sent end in the workspace, and those that are received start.
    middle: usize,
}

pub(super) fn lower(
    context: &Context,
    node: &Node,
    exchange: &exchange::Exchange,
    workspace: usize,
) -> Result<Lowered> {
    let (ir, ranks) = (
        context.ir,
        context.ranks.expect("only ranks exchange").clone(),
    );
    let (mut inputs, mut parcels) = (node.inputs.iter().copied(), Vec::new());
    let [mut sent_bytes, mut received_bytes] = [LENGTH * exchange.parcels.len() * ranks.count(); 2];
    for (parcel, result) in exchange.parcels.iter().zip(&node.results) {
        let sent = inputs.next().expect("each parcel has an input");
        sent_bytes += ir.bytes(sent)
            * if parcel.is_counted {
                1
            } else {
                ranks.count() - 1
            };
        received_bytes += ir.bytes(*result);
        let counts = parcel
            .is_counted
            .then(|| inputs.next())
            .flatten()
            .map(|counts| context.view(counts));
        parcels.push(Parcel {
            sent: context.view(sent),
            counts,
            result: context.view(*result),
        });
    }
    ensure!(
        i32::try_from(sent_bytes.max(received_bytes)).is_ok(),
        "the value at {} needs a message of over 2 GiB between ranks",
        node.location
    );
    Ok(Lowered {
        stages: vec![Box::new(Exchange {
            ranks,
            parcels,
            workspace,
            middle: sent_bytes,
        })],
        workspace: sent_bytes + received_bytes,
    })
}

impl Parcel {
    fn part_for<'a>(&self, frame: &Frame<'a>, rank: usize) -> &'a [u8] {
        let all = frame.bytes(&self.sent).as_slice();
        let Some(counts) = &self.counts else {
            return all;
        };
        let counts = frame.flat::<i64>(counts).as_slice();
        let row = frame.size(Dim::product(&self.sent.shape[1..])) * self.sent.dtype.size();
        &all[counts[..rank].iter().sum::<i64>() as usize * row..][..counts[rank] as usize * row]
    }
}

impl Kernel for Exchange {
    fn scratch(&self) -> ScratchSize {
        ScratchSize::values::<usize>(self.ranks.count() + 1)
            + ScratchSize::values::<Span<u8>>(self.parcels.len())
    }

    fn run(&self, _: usize, frame: &Frame, scratch: Scratch) -> Result<()> {
        let mut scratch = scratch;
        if self.parcels.is_empty() {
            return self.ranks.barrier();
        }
        let (sent, received) = frame.memories[self.workspace]
            .into_mut_slice()
            .split_at_mut(self.middle);
        let (me, mut end) = (self.ranks.rank(), 0);
        let starts = scratch.values(self.ranks.count() + 1, |rank| {
            let start = end;
            for parcel in self
                .parcels
                .iter()
                .filter(|_| rank != me && rank < self.ranks.count())
            {
                let part = parcel.part_for(frame, rank);
                for bytes in [&(part.len() as u64).to_le_bytes(), part] {
                    sent[end..][..bytes.len()].copy_from_slice(bytes);
                    end += bytes.len();
                }
            }
            start
        });
        let unfilled = scratch.values(self.parcels.len(), |index| {
            frame.bytes(&self.parcels[index].result)
        });
        let unpack = |rank: usize, mut message: &[u8]| {
            for (parcel, room) in self.parcels.iter().zip(&mut *unfilled) {
                let part = match message.split_first_chunk() {
                    Some((length, rest)) => {
                        let part;
                        (part, message) = rest.split_at(u64::from_le_bytes(*length) as usize);
                        part
                    }
                    None => parcel.part_for(frame, rank),
                };
                room.part(0, part.len()).copy_from(Span::read_only(part));
                *room = room.skip(part.len());
            }
        };
        self.ranks.exchange(
            sent,
            |rank| starts[rank]..starts[rank + 1],
            received,
            unpack,
        )
    }
}
