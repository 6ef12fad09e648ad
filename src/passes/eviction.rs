//! Plays a step through in limited memory, dropping values and computing them again.
//!
//! It knows sizes, work and who reads what. A step's number is also the *moment* of its first run.

const NEVER: usize = usize::MAX;
/// A schedule may do this many times the work, and twice that many times the steps.
const MOST_WORK: usize = 9;

/// A survey looks at every step. With more steps than this, each also frees one part in `SLACK` of the
/// room beyond what is needed, so that their number stops growing.
const MANY_STEPS: usize = 4096;
const SLACK: usize = 64;
/// Dropping a value changes the cost of those that were made within this many steps of it.
const NEAR: usize = 16;

pub(super) struct Step {
    pub reads: Vec<usize>,
    pub results: Vec<usize>,
    /// The reads whose memory its result can take.
    pub overwritable: Vec<usize>,
    pub work: f64,
    /// The last moment at which it can run again, if it can at all.
    pub deadline: Option<usize>,
    /// Whether what it reads must last beyond the end.
    pub keeps_reads: bool,
}

/// How a value's cost is weighed against the time for which dropping it frees memory.
#[derive(Clone, Copy)]
pub(super) struct Weighting {
    time_exponent: f64,
    /// How much the work of dropped neighbours counts.
    neighbours: f64,
}

impl Weighting {
    /// No one of them is best at every budget.
    pub(super) const ALL: [Self; 5] = [
        Self::new(0.5, 0.3),
        Self::new(3.0, 4.0),
        Self::new(0.5, 0.1),
        Self::new(1.0, 1.0),
        Self::new(0.5, 1.0),
    ];

    const fn new(time_exponent: f64, neighbours: f64) -> Self {
        Self {
            time_exponent,
            neighbours,
        }
    }
}

#[derive(Clone, Default)]
struct Value {
    bytes: usize,
    producer: usize,
    /// The moments at which it is read, in order.
    uses: Vec<usize>,
    can_drop: bool,
    is_resident: bool,
    /// How many steps that wait to run will read it.
    pins: usize,
    /// When it is next needed, by a step or to rebuild a dropped value.
    needed: usize,
    /// The work of the dropped values that it needs, and of those that need it.
    work_behind: f64,
    work_ahead: f64,
}

struct Player<'a> {
    steps: &'a [Step],
    values: Vec<Value>,
    room: usize,
    weighting: Weighting,
    load: usize,
    now: usize,
}

/// Returns the total work and the steps in order, unless it finds no way to stay within `room`.
pub(super) fn play(
    steps: &[Step],
    bytes: &[usize],
    room: usize,
    weighting: Weighting,
) -> Option<(f64, Vec<usize>)> {
    let mut player = Player {
        steps,
        values: values(steps, bytes),
        room,
        weighting,
        load: 0,
        now: 0,
    };
    let most_work = MOST_WORK as f64 * steps.iter().map(|step| step.work).sum::<f64>();
    let (mut work, mut schedule, mut waiting) = (0.0, Vec::new(), Vec::new());
    for now in 0..steps.len() {
        player.now = now;
        waiting.push(player.pin(now));
        while let Some(&step) = waiting.last() {
            let mut reads = steps[step].reads.iter().map(|read| &player.values[*read]);
            if let Some(missing) = reads.find(|value| !value.is_resident) {
                waiting.push(player.pin(missing.producer));
                continue;
            }
            schedule.extend(waiting.pop());
            player.run(step)?;
            work += steps[step].work;
            if work > most_work || schedule.len() > 2 * MOST_WORK * steps.len() {
                return None;
            }
        }
    }
    Some((work, schedule))
}

fn values(steps: &[Step], bytes: &[usize]) -> Vec<Value> {
    let mut values: Vec<_> = bytes
        .iter()
        .map(|&bytes| Value {
            bytes,
            ..Value::default()
        })
        .collect();
    for (moment, step) in steps.iter().enumerate().rev() {
        for read in &step.reads {
            values[*read].uses.push(moment);
            values[*read].pins += usize::from(step.keeps_reads);
        }
        for result in &step.results {
            let value = &mut values[*result];
            value.uses.reverse();
            value.producer = moment;
            value.can_drop = step
                .deadline
                .is_some_and(|deadline| value.uses.last().is_none_or(|last| *last <= deadline));
            // Any value that it leads to may be dropped later.
            value.pins += usize::from(step.deadline.is_none());
        }
    }
    values
}

impl Player<'_> {
    fn pin(&mut self, step: usize) -> usize {
        self.steps[step]
            .reads
            .iter()
            .for_each(|read| self.values[*read].pins += 1);
        step
    }

    /// Dead values leave only when room is wanted, which saves looking for them after each step.
    fn run(&mut self, step: usize) -> Option<()> {
        let step = &self.steps[step];
        step.reads
            .iter()
            .for_each(|read| self.values[*read].pins -= 1);
        for result in &step.results {
            let value = &mut self.values[*result];
            self.load += if value.is_resident { 0 } else { value.bytes };
            value.is_resident = true;
        }
        let mut overwritable = &step.overwritable[..];
        while self.load > self.room {
            self.survey();
            let may_leave = |index: &usize, value: &Value| {
                let is_in_use = step.results.contains(index)
                    || (step.reads.contains(index) && !overwritable.contains(index));
                value.is_resident && value.pins == 0 && !is_in_use
            };
            let leaving =
                (0..self.values.len()).filter(|index| may_leave(index, &self.values[*index]));
            let leaving = self.choose(leaving)?;
            for index in leaving {
                if step.reads.contains(&index)
                    && !std::mem::take(&mut overwritable).contains(&index)
                {
                    continue;
                }
                self.values[index].is_resident = false;
                self.load -= self.values[index].bytes;
            }
        }
        Some(())
    }

    /// Which of these values are to go, if any can: the dead, or else the cheapest.
    fn choose(&self, candidates: impl Iterator<Item = usize>) -> Option<Vec<usize>> {
        let (mut leaving, alive): (Vec<_>, _) =
            candidates.partition(|index| self.values[*index].needed == NEVER);
        let mut wanted = match self.steps.len() > MANY_STEPS {
            true => {
                let dead: usize = leaving.iter().map(|index| self.values[*index].bytes).sum();
                (self.load + self.room / SLACK - self.room).saturating_sub(dead)
            }
            false => usize::from(leaving.is_empty()),
        };
        let droppable = alive
            .into_iter()
            .filter(|index| wanted > 0 && self.values[*index].can_drop);
        let mut scored = Vec::from_iter(droppable.map(|index| (self.cost(index), index)));
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut moments: Vec<usize> = Vec::new();
        for (_, index) in scored {
            let Value {
                producer, bytes, ..
            } = self.values[index];
            if wanted > 0 && moments.iter().all(|other| other.abs_diff(producer) > NEAR) {
                moments.push(producer);
                leaving.push(index);
                wanted = wanted.saturating_sub(bytes);
            }
        }
        (!leaving.is_empty()).then_some(leaving)
    }

    /// Finds when each value is next needed, and the work of its dropped neighbours.
    fn survey(&mut self) {
        let (values, now) = (&mut self.values, self.now);
        let mut all_work = 0.0;
        for step in &self.steps[..=now] {
            let dropped = step
                .reads
                .iter()
                .map(|read| &values[*read])
                .filter(|value| !value.is_resident);
            // Paths that part and meet again would count their work twice, and again at each layer.
            let behind = dropped
                .map(|value| value.work_behind + self.steps[value.producer].work)
                .sum::<f64>()
                .min(all_work);
            all_work += step.work;
            for result in &step.results {
                let value = &mut values[*result];
                let next_use = value
                    .uses
                    .get(value.uses.partition_point(|moment| *moment <= now));
                value.needed = if value.pins > 0 {
                    now
                } else {
                    next_use.copied().unwrap_or(NEVER)
                };
                (value.work_behind, value.work_ahead) = (behind, 0.0);
            }
        }
        for step in self.steps[..=now].iter().rev() {
            for result in &step.results {
                let Value {
                    is_resident: false,
                    needed: needed @ ..NEVER,
                    work_ahead,
                    ..
                } = values[*result]
                else {
                    continue;
                };
                for read in &step.reads {
                    let input = &mut values[*read];
                    input.needed = input.needed.min(needed);
                    input.work_ahead = (input.work_ahead + work_ahead + step.work).min(all_work);
                }
            }
        }
    }

    fn cost(&self, index: usize) -> f64 {
        let (
            value,
            Weighting {
                time_exponent,
                neighbours,
            },
        ) = (&self.values[index], self.weighting);
        let work =
            self.steps[value.producer].work + neighbours * (value.work_behind + value.work_ahead);
        work / (value.bytes as f64 * libm::pow((value.needed - self.now + 1) as f64, time_exponent))
    }
}
