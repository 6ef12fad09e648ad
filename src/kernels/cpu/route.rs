//! Works out from the whole batch's ids what this rank sends, and where what it receives lies.
//!
//! Which rank has a row is as good as random, so these loops write first and count afterwards, with no branch.

use std::ops::Range;

use super::ids::{IdViews, Ids};
use crate::Result;
use crate::graph::exchange::{ELSEWHERE, Purpose, Routing};
use crate::graph::ir::Node;
use crate::kernels::{Context, Frame, Kernel, Scratch, ScratchSize, View};

pub(super) struct Route {
    routing: Routing,
    ids: IdViews,
    results: Vec<View>,
}

impl Route {
    pub(super) fn new(context: &Context, node: &Node, routing: &Routing) -> Self {
        Self {
            routing: routing.clone(),
            ids: IdViews::new(
                context,
                routing.form,
                node.inputs[0],
                node.inputs.get(1).copied(),
            ),
            results: node
                .results
                .iter()
                .map(|result| context.view(*result))
                .collect(),
        }
    }

    fn bags_of(&self, frame: &Frame, ids: &Ids, rank: usize) -> Range<usize> {
        match self.routing.starts.get(rank..rank + 2) {
            Some([start, end]) => frame.size(*start)..frame.size(*end),
            _ => 0..ids.bags,
        }
    }

    /// The rank that has an id's row, and the row's number there. Padding is on one rank past the last.
    #[inline(always)]
    fn locate(&self, ids: &Ids, id: i64) -> (usize, usize) {
        let (owner, row) = self.routing.share.locate(id as usize);
        (
            if Some(id) == ids.padding {
                self.routing.share.count
            } else {
                owner
            },
            row,
        )
    }

    /// Returns the length of the list.
    fn rows(
        &self,
        frame: &Frame,
        ids: &Ids,
        [list, counts, places]: [&mut [i64]; 3],
        next: &mut [i64],
    ) -> usize {
        let (me, mut length) = (self.routing.share.rank, 0);
        let positions = |rank| {
            let bags = self.bags_of(frame, ids, rank);
            ids.start(bags.start)..ids.start(bags.end)
        };
        let receivers = self.routing.starts.len().max(2) - 1;
        for (rank, count) in counts.iter_mut().enumerate().take(receivers) {
            let first = length;
            for id in &ids.ids[positions(rank)] {
                let (owner, row) = self.locate(ids, *id);
                list[length] = row as i64;
                length += usize::from(owner == me);
            }
            *count = (length - first) as i64;
        }

        let own = &ids.ids[positions(me)];
        own.iter().for_each(|id| next[self.locate(ids, *id).0] += 1);
        next.iter_mut()
            .fold(0, |start, count| start + std::mem::replace(count, start));
        places.fill(ELSEWHERE);
        for (id, place) in own.iter().zip(&mut places[positions(me)]) {
            let (owner, _) = self.locate(ids, *id);
            *place = if Some(*id) == ids.padding {
                ELSEWHERE
            } else {
                next[owner]
            };
            next[owner] += 1;
        }
        length
    }

    /// Returns the length of the list.
    fn gradients(
        &self,
        frame: &Frame,
        ids: &Ids,
        [list, counts, places]: [&mut [i64]; 3],
    ) -> usize {
        let reaches = |bag: usize, rank: usize| {
            let bag = ids.ids[ids.start(bag)..ids.start(bag + 1)].iter();
            bag.fold(false, |found, id| found | (self.locate(ids, *id).0 == rank))
        };
        let (me, mut length, mut received) = (self.routing.share.rank, 0, 0);
        for (rank, count) in counts.iter_mut().enumerate() {
            let first = length;
            for (own_number, bag) in (0..).zip(self.bags_of(frame, ids, me)) {
                list[length] = own_number;
                length += usize::from(reaches(bag, rank));
            }
            *count = (length - first) as i64;
        }
        for (bag, place) in places.iter_mut().enumerate() {
            let is_sent = reaches(bag, me);
            *place = if is_sent { received } else { ELSEWHERE };
            received += i64::from(is_sent);
        }
        length
    }
}

impl Kernel for Route {
    fn scratch(&self) -> ScratchSize {
        ScratchSize::values::<i64>(self.routing.share.count + 1)
    }

    fn run(&self, _: usize, frame: &Frame, mut scratch: Scratch) -> Result<()> {
        let (ids, routing) = (&self.ids.read(frame), &self.routing);
        ids.check_offsets(0..ids.bags)?;
        ids.check_ids(0..ids.ids.len(), frame.size(routing.height), &routing.table)?;
        let flat = |view| frame.flat::<i64>(view).into_mut_slice();
        let [list, counts, places] = &self.results[..] else {
            for (id, own) in ids.ids.iter().zip(flat(&self.results[0])) {
                let (owner, row) = self.locate(ids, *id);
                *own = if owner == routing.share.rank {
                    row as i64
                } else {
                    ELSEWHERE
                };
            }
            return Ok(());
        };
        let results = [
            frame.span(list).into_mut_slice(),
            flat(counts),
            flat(places),
        ];
        let length = match routing.purpose {
            Purpose::Rows => self.rows(
                frame,
                ids,
                results,
                scratch.values(routing.share.count + 1, |_| 0),
            ),
            _ => self.gradients(frame, ids, results),
        };
        frame.set_size(routing.sent, length);
        Ok(())
    }
}
