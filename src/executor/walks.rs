//! The ways to go through a step's tasks: with other workers, alone, or in a random order.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::sync::AtomicBool;
use super::worker::{Failure, Outcome, Worker};
use super::{POISON, ParallelExecutor, Pool};
use crate::kernels::{FlushDenormals, Frame};
use crate::tensor::random::Draws;

impl ParallelExecutor {
    pub(super) fn run_tasks(&self, frame: &Frame) -> Outcome {
        let worthwhile = || {
            self.threads > 1 && !self.poison && self.program.is_worth_sharing(|dim| frame.size(dim))
        };
        let shared = &Frame {
            is_shared: true,
            ..*frame
        };
        match (&self.pool, self.shuffle) {
            (_, Some(seed)) => self.run_shuffled(shared, Draws::new(seed).keyed(frame.inputs.step)),
            (Some(pool), _) if worthwhile() => match self.run_shared(pool, shared) {
                // Which worker met a bad id first is chance. Running alone finds the first in the batch.
                Err(
                    failure @ Failure {
                        cause: Ok(_),
                        damaged: false,
                    },
                ) if self.program.ranks.is_none() => self.run_alone(frame, true).and(Err(failure)),
                outcome => outcome,
            },
            _ => self.run_alone(frame, false),
        }
    }

    pub(super) fn worker(&self, index: usize) -> MutexGuard<'_, Worker> {
        self.workers[index]
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn run_alone(&self, frame: &Frame, only_checks: bool) -> Outcome {
        let (_flush, mut worker, arena) = (FlushDenormals::new(), self.worker(0), self.arena.bytes);
        if self.poison {
            arena.into_mut_slice().fill(POISON);
            worker.numbers.fill(POISON);
        }
        let tasks = self.program.tasks.iter().enumerate();
        for (number, task) in tasks.take_while(|(_, task)| !(only_checks && task.follows_checks)) {
            (0..task.tiles(frame))
                .try_for_each(|tile| worker.run(&self.program, number, tile, frame))?;
            for freed in task.frees.iter().filter(|_| self.poison) {
                arena
                    .part(freed.start, freed.len())
                    .into_mut_slice()
                    .fill(POISON);
            }
        }
        Ok(())
    }

    fn run_shared(&self, pool: &Pool, frame: &Frame) -> Outcome {
        let (failed, first_failure) = (AtomicBool::new(false), Mutex::new(None));
        pool.run(self.threads, &|index| {
            if let Err(failure) = self.walk(index, frame, &failed) {
                failed.store(true, Relaxed);
                first_failure
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .get_or_insert(failure);
            }
        });
        first_failure
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
            .map_or(Ok(()), Err)
    }

    fn walk(&self, index: usize, frame: &Frame, failed: &AtomicBool) -> Outcome {
        let (_flush, mut worker) = (FlushDenormals::new(), self.worker(index));
        for (number, task) in self.program.tasks.iter().enumerate() {
            let is_ready = task
                .after
                .iter()
                .all(|(earlier, _)| self.progress.wait(*earlier, worker.tiles[*earlier], failed));
            if !is_ready || failed.load(Relaxed) {
                break;
            }
            let tiles = task.tiles(frame);
            worker.tiles[number] = tiles;
            self.progress.work(number, tiles, index, |tile| {
                worker.run(&self.program, number, tile, frame)
            })?;
        }
        Ok(())
    }

    /// Does what any number of workers could: a tile may run once the waits up to its task are over.
    fn run_shuffled(&self, frame: &Frame, draws: Draws) -> Outcome {
        let (_flush, mut worker, tasks) =
            (FlushDenormals::new(), self.worker(0), &self.program.tasks);
        let (mut open, mut unfinished) = (Vec::new(), Vec::new());
        for draw in (0..).map(|index| draws.bits(index) as usize) {
            while let Some(task) = tasks.get(unfinished.len())
                && task
                    .after
                    .iter()
                    .all(|(earlier, _)| unfinished[*earlier] == 0)
            {
                open.extend((0..task.tiles(frame)).map(|tile| (unfinished.len(), tile)));
                unfinished.push(task.tiles(frame));
            }
            let Some(chosen) = draw.checked_rem(open.len()) else {
                break;
            };
            let (task, tile) = open.swap_remove(chosen);
            worker.run(&self.program, task, tile, frame)?;
            unfinished[task] -= 1;
        }
        Ok(())
    }
}
