//! The processes of one job.
#![allow(missing_docs, unused)]
use std::ops::Range;
pub trait Transport: Send + 'static {
    fn all_to_all(
        &mut self,
        sent: &[u8],
        sent_parts: &[Range<usize>],
        received: &mut [u8],
        received_parts: &[Range<usize>],
    );
}
#[derive(Clone)]
pub struct Ranks;
impl Ranks {
    pub fn new(rank: usize, count: usize, transport: impl Transport) -> Self {
        todo!()
    }
    pub fn launched() -> crate::Result<Option<Self>> {
        todo!()
    }
    pub fn rank(&self) -> usize {
        todo!()
    }
    pub fn bytes_sent(&self) -> u64 {
        todo!()
    }
}
