//! Children that are watched or abandoned, and forks of the whole program.

use std::process::Command;

use anyhow::Result;
use sdevent::Error;
use sdevent_test_support::process;

use super::{BEAT, Loop, Soak, Tally};

#[derive(Default)]
pub(super) struct Processes {
    spawned: u64,
    exits: u64,
    forked: u64,
    fork_exits: u64,
    /// The loop must reap these although their sources are gone.
    abandoned: Vec<u32>,
    ever_abandoned: u64,
}

impl Processes {
    pub(super) fn tallies(&self) -> [Tally; 3] {
        let unreaped = self
            .abandoned
            .iter()
            .filter(|&&pid| is_unreaped(pid))
            .count() as u64;
        [
            ("child exits", self.spawned, self.exits),
            (
                "abandoned children, reaped",
                self.ever_abandoned,
                self.ever_abandoned - unreaped,
            ),
            ("forks that drop the loop", self.forked, self.fork_exits),
        ]
    }
}

fn is_unreaped(pid: u32) -> bool {
    use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
    let look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    Pid::from_raw(pid as i32).is_some_and(|pid| waitid(WaitId::Pid(pid), look).is_ok())
}

pub(super) fn start(ev: &Loop, soak: &mut Soak) -> Result<()> {
    soak.every(ev, BEAT, |soak, ev| {
        soak.processes.spawned += 1;
        ev.child(Command::new("true").spawn()?.id())
            .once(|soak, _, child| {
                soak.processes.exits += u64::from(child.status().success());
                Ok(())
            })?;
        Ok(())
    })?;
    // These are rarer: with a signal blocked, the loop has to copy the whole process to start one.
    soak.every(ev, 20 * BEAT, |Soak { processes, .. }, ev| {
        let child = ev
            .spawn(&mut Command::new("true"))
            .attach(|_, _, _| Err("a removed source ran".into()))?;
        processes.abandoned.retain(|&pid| is_unreaped(pid));
        processes.abandoned.push(child.pid()?);
        processes.ever_abandoned += 1;
        Ok(())
    })
}

/// Returns the child's id in the parent.
pub(super) fn fork() -> Result<Option<u32>> {
    // SAFETY: the child only frees memory and closes descriptors, which the C library allows for.
    let child = unsafe { process::fork() }?;
    Ok(child.map(|pid| pid.as_raw_pid() as u32))
}

pub(super) fn watch_fork(ev: &Loop, soak: &mut Soak, pid: u32) -> Result<()> {
    soak.processes.forked += 1;
    ev.child(pid).once(|soak, _, child| {
        soak.processes.fork_exits += u64::from(child.status().success());
        Ok(())
    })?;
    Ok(())
}

pub(super) fn leave_fork(ev: Loop, mut soak: Soak) -> ! {
    let refused = ev.run(&mut soak) == Err(Error::Forked);
    // The folder is the parent's to delete.
    std::mem::forget(std::mem::take(&mut soak.files));
    drop((soak, ev));
    process::exit((!refused).into())
}
