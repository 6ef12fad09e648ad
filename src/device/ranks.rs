//! The processes of one job, and the statuses that keep them in step.
//!
//! Every exchange starts with each rank telling each other its status. A rank that has failed answers
//! its next status with the error, so all stop at one point, and none waits for ever.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

/// Moves bytes between ranks. With the `mpi` feature, [`Ranks::launched`] provides one.
pub trait Transport: Send + 'static {
    /// Sends each rank its part of `sent`, and puts what each sends in its part of `received`. All
    /// ranks call it together. Sent parts may overlap, and neither buffer is over 2 GiB.
    fn all_to_all(
        &mut self,
        sent: &[u8],
        sent_parts: &[Range<usize>],
        received: &mut [u8],
        received_parts: &[Range<usize>],
    );
}

/// This process's place in a job. Clones share it, and dropping the last leaves the job.
#[derive(Clone)]
pub struct Ranks {
    pub(crate) share: Share,
    link: Arc<Mutex<Link>>,
}

/// One rank of so many.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Share {
    pub rank: usize,
    pub count: usize,
}

// A status is one of these, and a number.
/// The number is the length of the bytes that follow.
const SENDING: u64 = 0;
/// The number is a checksum.
const AGREEING: u64 = 1;
const VOTING: u64 = 2;
const DONE: u64 = 3;
const LEAVING: u64 = 4;
/// For these two, the number is the length of the message that follows.
const REFUSED: u64 = 5;
const FAILED: u64 = 6;

struct Link {
    transport: Box<dyn Transport>,
    rank: usize,
    /// For each rank, the status that it is told and the one that it tells.
    told: Vec<[u64; 2]>,
    heard: Vec<[u64; 2]>,
    status_parts: Vec<Range<usize>>,
    sent_parts: Vec<Range<usize>>,
    received_parts: Vec<Range<usize>>,
    /// Whether all ranks already know that the current call has failed.
    is_interrupted: bool,
    departed: Option<usize>,
    bytes_sent: u64,
}

impl Ranks {
    /// Rank `rank` of `count`, joined to the others by `transport`.
    ///
    /// # Panics
    ///
    /// Unless `rank` is below `count`.
    pub fn new(rank: usize, count: usize, transport: impl Transport) -> Self {
        assert!(rank < count, "there is no rank {rank} among {count}");
        let link = Link {
            transport: Box::new(transport),
            rank,
            told: vec![[0; 2]; count],
            heard: vec![[0; 2]; count],
            status_parts: (0..count).map(|rank| 16 * rank..16 * (rank + 1)).collect(),
            sent_parts: vec![0..0; count],
            received_parts: vec![0..0; count],
            is_interrupted: false,
            departed: None,
            bytes_sent: 0,
        };
        Self {
            share: Share { rank, count },
            link: Arc::new(Mutex::new(link)),
        }
    }

    /// Joins the job, if `mpirun` or the like started this process among others. It works once in a
    /// process. Without the `mpi` feature, being started so is an error.
    pub fn launched() -> Result<Option<Self>> {
        let sizes = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"].map(|name| std::env::var(name).ok());
        match sizes.iter().flatten().any(|size| size != "1") {
            #[cfg(feature = "mpi")]
            true => super::mpi::join().map(Some),
            #[cfg(not(feature = "mpi"))]
            true => Err(Error::Ranks("this was started as one of several ranks, but scull was built without its mpi feature".into())),
            false => Ok(None),
        }
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.share.rank
    }

    /// How many ranks there are.
    pub fn count(&self) -> usize {
        self.share.count
    }

    /// The bytes that this rank has sent to others so far.
    pub fn bytes_sent(&self) -> u64 {
        self.link().bytes_sent
    }

    fn link(&self) -> MutexGuard<'_, Link> {
        self.link.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fails on all ranks unless each gives the same `checksum` of `what`.
    pub fn agree(&self, what: &str, checksum: u64) -> Result<()> {
        self.together(|| self.compare(what, checksum))
    }

    /// Whether any rank's `flag` is set. It lets all act together on a clock or a signal.
    pub fn any(&self, flag: bool) -> Result<bool> {
        let mut link = self.link();
        let outcome = link.trade(|_| [VOTING, flag.into()], "");
        link.is_interrupted = false;
        outcome.map(|()| link.heard.iter().any(|[_, flag]| *flag != 0))
    }

    /// The same as [`agree`](Self::agree), within a call that will [`conclude`](Self::conclude).
    pub(crate) fn compare(&self, what: &str, checksum: u64) -> Result<()> {
        let mut link = self.link();
        link.trade(|_| [AGREEING, checksum], "")?;
        match link
            .heard
            .iter()
            .position(|status| *status != link.heard[0])
        {
            Some(other) => link.interrupt(Error::Ranks(format!(
                "ranks 0 and {other} disagree on {what}"
            ))),
            None => Ok(()),
        }
    }

    /// Sends each rank its `part` of `sent`. What they send lies in `received` in their order, and
    /// `read` is given each one's number and bytes.
    pub(crate) fn exchange(
        &self,
        sent: &[u8],
        mut part: impl FnMut(usize) -> Range<usize>,
        received: &mut [u8],
        mut read: impl FnMut(usize, &[u8]),
    ) -> Result<()> {
        let link = &mut *self.link();
        link.sent_parts
            .iter_mut()
            .enumerate()
            .for_each(|(rank, range)| *range = part(rank));
        link.trade(|length| [SENDING, length], "")?;
        link.move_announced(sent, received);
        link.received_parts
            .iter()
            .enumerate()
            .for_each(|(rank, part)| read(rank, &received[part.clone()]));
        Ok(())
    }

    /// Returns once every rank has come here.
    pub(crate) fn barrier(&self) -> Result<()> {
        self.link().trade(|_| [SENDING, 0], "")
    }

    /// Ends a call that all ranks made, with this rank's `error` if it had one. It fails with any
    /// error that the call has not already returned on this rank.
    pub(crate) fn conclude(&self, error: Option<&Error>) -> Result<()> {
        let mut link = self.link();
        let outcome = match error {
            _ if link.is_interrupted => Ok(()),
            None => link.trade(|_| [DONE, 0], ""),
            Some(error) => {
                let (status, message) = (
                    if matches!(error, Error::Batch(_)) {
                        REFUSED
                    } else {
                        FAILED
                    },
                    error.to_string(),
                );
                link.trade(|_| [status, message.len() as u64], &message)
            }
        };
        link.is_interrupted = false;
        outcome
    }

    /// Runs `call` on all ranks, and fails on all if it fails on any.
    pub(crate) fn together<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        let outcome = call();
        let others = self.conclude(outcome.as_ref().err());
        outcome.and_then(|value| others.map(|()| value))
    }
}

/// [`Ranks::together`], if there are ranks.
pub(crate) fn together<T>(ranks: Option<&Ranks>, call: impl FnOnce() -> Result<T>) -> Result<T> {
    match ranks {
        Some(ranks) => ranks.together(call),
        None => call(),
    }
}

impl Link {
    fn interrupt(&mut self, error: Error) -> Result<()> {
        self.is_interrupted = true;
        Err(error)
    }

    /// Tells each rank a status, made from the length of its part, and fails unless all are of one good kind.
    fn trade(&mut self, status: impl Fn(u64) -> [u64; 2], message: &str) -> Result<()> {
        if self.departed.is_none() {
            for (told, part) in self.told.iter_mut().zip(&self.sent_parts) {
                *told = status(part.len() as u64);
            }
            let (told, heard) = (
                bytemuck::cast_slice(&self.told),
                bytemuck::cast_slice_mut(&mut self.heard),
            );
            self.transport
                .all_to_all(told, &self.status_parts, heard, &self.status_parts);
            self.bytes_sent += 16 * (self.told.len() as u64 - 1);
            self.departed = self.heard.iter().position(|[kind, _]| *kind == LEAVING);
        }
        if let Some(rank) = self.departed {
            return self.interrupt(Error::Ranks(format!("rank {rank} has left the job")));
        }
        if let Some(rank) = self.heard.iter().position(|[kind, _]| *kind >= REFUSED) {
            let error = self.share_error(rank, message);
            return self.interrupt(error);
        }
        match self
            .heard
            .iter()
            .position(|[kind, _]| *kind != self.heard[0][0])
        {
            Some(other) => self.interrupt(Error::Ranks(format!(
                "ranks 0 and {other} disagree on which call comes next"
            ))),
            None => Ok(()),
        }
    }

    /// Has `rank` send its `message` to all.
    fn share_error(&mut self, rank: usize, message: &str) -> Error {
        let [kind, length] = self.heard[rank];
        self.heard.fill([0; 2]);
        self.heard[rank][1] = length;
        self.sent_parts
            .fill(0..if rank == self.rank { message.len() } else { 0 });
        let mut text = vec![0; length as usize];
        self.move_announced(message.as_bytes(), &mut text);
        match String::from_utf8_lossy(&text) {
            text if kind == REFUSED => Error::Batch(text.into()),
            text => Error::Ranks(format!("rank {rank}: {text}")),
        }
    }

    /// Moves the bytes whose lengths were just heard.
    fn move_announced(&mut self, sent: &[u8], received: &mut [u8]) {
        let mut end = 0;
        for (part, [_, length]) in self.received_parts.iter_mut().zip(&self.heard) {
            *part = end..end + *length as usize;
            end = part.end;
        }
        self.transport.all_to_all(
            sent,
            &self.sent_parts,
            &mut received[..end],
            &self.received_parts,
        );
        let lengths = self.sent_parts.iter().map(|part| part.len() as u64);
        self.bytes_sent += lengths.sum::<u64>() - self.sent_parts[self.rank].len() as u64;
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // It always reports a departure: this one.
        let _ = self.trade(|_| [LEAVING, 0], "");
    }
}

impl std::fmt::Debug for Ranks {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "rank {} of {}", self.rank(), self.count())
    }
}
