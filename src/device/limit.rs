//! The memory that the machine has.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::error::MIB;
use crate::{Error, Result};

/// Mapping memory succeeds far beyond what there is, and the process is killed only when it uses it.
pub(crate) fn check_machine_has(needed: usize) -> Result<()> {
    // Asking reads several files, which a small plan does not repay.
    match (needed > 16 * MIB).then(machine_memory).flatten() {
        Some(available) if needed as u64 > available => Err(Error::OverMachine {
            needed,
            available: available as usize,
        }),
        _ => Ok(()),
    }
}

/// The machine's memory in bytes, or the limit of this process's control group if that is less.
pub fn machine_memory() -> Option<u64> {
    let (mut system, process) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[process]),
        false,
        ProcessRefreshKind::nothing(),
    );
    let group = system
        .process(process)
        .and_then(|process| process.cgroup_limits());
    Some(group.map_or(system.total_memory(), |group| group.total_memory))
}
