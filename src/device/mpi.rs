//! Moves bytes between ranks with MPI.

use std::ops::Range;

use mpi::datatype::{Partition, PartitionMut};
use mpi::environment::Universe;
use mpi::traits::{Communicator, CommunicatorCollectives};
use mpi::{Count, Threading};

use super::{Ranks, Transport};
use crate::{Error, Result};

struct Mpi {
    universe: Universe,
    /// The lengths and starts of the sent parts, and of the received ones.
    layout: [Vec<Count>; 4],
}

pub(super) fn join() -> Result<Ranks> {
    // Any worker may make the call, but only one at a time.
    let (universe, threading) = mpi::initialize_with_threading(Threading::Serialized)
        .ok_or_else(|| Error::Ranks("MPI can be started only once in a process".into()))?;
    if threading < Threading::Serialized {
        return Err(Error::Ranks(
            "this MPI library was built without support for threads".into(),
        ));
    }
    let (rank, count) = (
        universe.world().rank() as usize,
        universe.world().size() as usize,
    );
    Ok(Ranks::new(
        rank,
        count,
        Mpi {
            universe,
            layout: [(); 4].map(|()| vec![0; count]),
        },
    ))
}

impl Transport for Mpi {
    fn all_to_all(
        &mut self,
        sent: &[u8],
        sent_parts: &[Range<usize>],
        received: &mut [u8],
        received_parts: &[Range<usize>],
    ) {
        let count = |bytes: usize| Count::try_from(bytes).expect("no buffer is over 2 GiB");
        for ([lengths, starts], parts) in self
            .layout
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip([sent_parts, received_parts])
        {
            for (rank, part) in parts.iter().enumerate() {
                (lengths[rank], starts[rank]) = (count(part.len()), count(part.start));
            }
        }
        let [sent_lengths, sent_starts, lengths, starts] =
            self.layout.each_ref().map(Vec::as_slice);
        // An empty slice points at address 1, which to Open MPI means "in place".
        let sent = if sent.is_empty() { &[0] } else { sent };
        let received = if received.is_empty() {
            &mut [0]
        } else {
            received
        };
        self.universe.world().all_to_all_varcount_into(
            &Partition::new(sent, sent_lengths, sent_starts),
            &mut PartitionMut::new(received, lengths, starts),
        );
    }
}
