//! Spreads tasks over streams, so that independent ones overlap.

use super::launch_of;
use crate::compile::Program;
use crate::kernels::cuda::Launch;

/// Where one task runs.
pub(super) struct Turn {
    pub lane: usize,
    /// The tasks on other lanes to wait for.
    pub waits: Vec<usize>,
    pub is_awaited: bool,
}

/// Products all go to lane 0, which is cuBLAS's.
pub(super) fn assign(program: &Program, lanes: usize) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    // For each lane, and each lane: the last task on the second that the first comes after.
    let mut follows = vec![vec![None; lanes]; lanes];
    for (index, task) in program.tasks.iter().enumerate() {
        let earlier = || task.after.iter().rev().map(|(earlier, _)| *earlier);
        let last_on = |lane: &usize| follows[*lane][*lane];
        let continued = earlier()
            .map(|task| (task, turns[task].lane))
            .find(|(task, lane)| last_on(lane) == Some(*task));
        let lane = match (launch_of(program, index), continued) {
            (Launch::Product(_), _) => 0,
            (_, Some((_, lane))) => lane,
            _ => (0..lanes).min_by_key(last_on).expect("there is a lane"),
        };
        let mut waits = Vec::new();
        for task in earlier() {
            let known = &mut follows[lane][turns[task].lane];
            if *known < Some(task) {
                *known = Some(task);
                turns[task].is_awaited = true;
                waits.push(task);
            }
        }
        follows[lane][lane] = Some(index);
        turns.push(Turn {
            lane,
            waits,
            is_awaited: false,
        });
    }
    turns
}
