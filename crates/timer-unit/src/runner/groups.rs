//! Reaps processes, and signals them and their groups.
//!
//! Each command leads a group. The runner adopts orphans, so whatever is left of a group hangs from
//! a child of the runner, whose end it hears of.

use std::iter;

use rustix::io::{Errno, Result};
use rustix::process::{self, Pid, WaitId, WaitIdOptions, WaitOptions};
use sdevent::Signal;

use crate::service::ending::Ending;

/// Where that is refused, as under emulators, the runner can still wait for the commands.
pub(super) fn adopt_orphans() {
    let _ = process::set_child_subreaper(Some(process::getpid()));
}

/// Every child that has ended.
///
/// The loop's child sources cannot serve here: waiting for any orphan would rob them.
pub(super) fn reap() -> impl Iterator<Item = (Pid, Ending)> {
    iter::from_fn(|| {
        let (pid, status) = process::wait(WaitOptions::NOHANG).ok()??;
        let killed = status
            .terminating_signal()
            .and_then(Signal::from_raw)
            .map(Ending::Killed);
        Some((
            pid,
            killed.unwrap_or(Ending::Exited(status.exit_status().unwrap_or(0) as u8)),
        ))
    })
}

/// While this holds, the group's number cannot pass to another.
pub(super) fn has_child_in(group: Pid) -> bool {
    let only_look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    process::waitid(WaitId::Pgid(Some(group)), only_look).is_ok()
}

pub(super) fn signal_process(pid: Pid, signal: Signal) -> Result<()> {
    send(signal, |signal| process::kill_process(pid, signal))
}

/// Signals the group that `leader` leads or led. One that is still being set up has none yet.
pub(super) fn signal_group(leader: Pid, signal: Signal, is_reaped: bool) -> Result<()> {
    match send(signal, |signal| process::kill_process_group(leader, signal)) {
        Err(Errno::SRCH) if is_reaped => Ok(()),
        Err(Errno::SRCH) => signal_process(leader, signal),
        sent => sent,
    }
}

fn send(signal: Signal, kill: impl Fn(process::Signal) -> Result<()>) -> Result<()> {
    kill(process::Signal::from_named_raw(signal.as_raw()).ok_or(Errno::INVAL)?)?;
    // A stopped process acts on nothing until it is continued.
    let _ = kill(process::Signal::CONT);
    Ok(())
}
