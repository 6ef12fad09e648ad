//! Fits a program into a memory budget, by recomputation.

use super::{Program, Settings};
use crate::error::MIB;
use crate::graph::ir::Ir;
use crate::passes::Recomputation;
use crate::passes::strides::Strided;
use crate::{Error, Result};

/// A schedule's arena can be larger than the bytes that it keeps alive, and then less room is tried.
const ATTEMPTS: usize = 6;

/// `build` compiles `ir`, or a version of it with repeats.
pub(super) fn fit(
    ir: &Ir,
    strided: &[Strided],
    settings: &Settings,
    build: impl Fn(&Ir) -> Result<Program>,
) -> Result<Program> {
    let plain = build(ir)?;
    let resident = |program: &Program| {
        program
            .plan
            .total()
            .saturating_add(settings.reserved)
            .saturating_add(Settings::ALLOWANCE)
    };
    let Some(budget) = settings.memory.filter(|budget| resident(&plain) > *budget) else {
        return Ok(plain);
    };
    let recomputation = Recomputation::new(ir, strided);
    let build = |schedule| {
        let mut program = build(&recomputation.apply(&schedule)?)?;
        program.plan.extra_work = program.most_work / plain.most_work - 1.0;
        Ok(program)
    };

    let mut room = plain.arena_bytes.saturating_sub(resident(&plain) - budget);
    for _ in 0..ATTEMPTS {
        let Some(schedule) = recomputation.cheapest(room) else {
            break;
        };
        let program: Program = build(schedule)?;
        if resident(&program) <= budget {
            return Ok(program);
        }
        room = room
            .min(program.plan.lower_bound)
            .saturating_sub(resident(&program) - budget);
    }

    // This search ignores the budget, so the figure in the error is sure to work when it is given.
    let (mut too_little, mut enough, mut tightest) = (0, plain.plan.lower_bound, None);
    while enough - too_little > enough / 64 + 64 {
        let room = too_little.midpoint(enough);
        match recomputation.cheapest(room) {
            Some(schedule) => (enough, tightest) = (room, Some(schedule)),
            None => too_little = room,
        }
    }
    match tightest.map(build).transpose()? {
        Some(program) if resident(&program) <= budget => Ok(program),
        tightest => Err(Error::OverBudget {
            budget,
            least: tightest
                .iter()
                .chain([&plain])
                .map(resident)
                .min()
                .unwrap_or(0),
        }),
    }
}

impl Settings {
    /// The part of a budget that is set aside for code, stacks and the compiler.
    pub const ALLOWANCE: usize = 16 * MIB;
}
