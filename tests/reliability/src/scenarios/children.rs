//! Scenarios with children. Each waits for the child to get where it should, so that the loop need not.
//!
//! They signal with `kill_with`, since `kill` believes an `ESRCH` and succeeds.

use std::process::Command;
use std::rc::Rc;

use anyhow::{Context, Result};
use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, PidfdFlags, WaitId, WaitIdOptions};
use sdevent::{ChildEvents, ChildInfo, Enabled, Outcome, Signal};

use super::common::NOTHING;
use crate::rig::{Rig, hear};
use crate::signals::{self, blocking};

pub(crate) fn sleeper() -> Command {
    let mut command = Command::new("sleep");
    command.arg("100");
    command
}

fn pid(id: u32) -> Result<Pid> {
    Pid::from_raw(id as i32).context("no process has id 0")
}

pub(super) fn await_change(id: u32, change: WaitIdOptions) -> Result<()> {
    let id = pid(id)?;
    retry_on_intr(|| process::waitid(WaitId::Pid(id), change | WaitIdOptions::NOWAIT))?;
    Ok(())
}

fn hear_status(info: &ChildInfo) -> Outcome {
    hear(format!("child {}", info.status()))
}

pub(super) fn spawn(rig: &Rig) -> Result<()> {
    let child = rig.retry(|| {
        rig.ev
            .spawn(&mut sleeper())
            .attach(|(), _, info| hear_status(info))
    })?;
    rig.retry(|| child.kill_with(Signal::KILL, None))?;
    await_change(child.pid()?, WaitIdOptions::EXITED)?;
    rig.expect(&["child killed by SIGKILL"])?;
    rig.call(|| drop(child))
}

/// The loop reaps what it has started, even after the source is gone.
pub(super) fn abandoned(rig: &Rig) -> Result<()> {
    let child = rig.retry(|| {
        rig.ev
            .spawn(&mut sleeper())
            .attach(|(), _, info| hear_status(info))
    })?;
    let id = child.pid()?;
    rig.call(|| drop(child))?;
    rig.expect(NOTHING)?;
    process::kill_process(pid(id)?, process::Signal::KILL)?;
    await_change(id, WaitIdOptions::EXITED)?;
    rig.retry(|| rig.ev.defer().once(|(), _, ()| Ok(())))?;
    rig.expect(NOTHING)
}

pub(super) fn stopped(rig: &Rig) -> Result<()> {
    let _blocking = blocking(&[Signal::CHLD]);
    let child = rig.retry(|| {
        let child = rig.ev.spawn(&mut sleeper()).enabled(Enabled::On);
        child
            .events(ChildEvents::EXITED | ChildEvents::STOPPED)
            .attach(|(), _, info| hear_status(info))
    })?;
    rig.expect(NOTHING)?;
    rig.retry(|| child.kill_with(Signal::STOP, None))?;
    // The signal alone could be that of a child whose source could not be added.
    await_change(child.pid()?, WaitIdOptions::STOPPED)?;
    signals::await_pending(Signal::CHLD);
    rig.expect(&["child stopped by SIGSTOP"])?;
    rig.retry(|| child.kill_with(Signal::KILL, None))?;
    await_change(child.pid()?, WaitIdOptions::EXITED)?;
    rig.expect(&["child killed by SIGKILL"])?;
    rig.call(|| drop(child))
}

/// Waiting on a non-blocking pidfd does not wait.
pub(super) fn pidfd(rig: &Rig) -> Result<()> {
    let mut child = sleeper().spawn()?;
    let pidfd = Rc::new(process::pidfd_open(pid(child.id())?, PidfdFlags::NONBLOCK)?);
    let source = rig.attempt(|| {
        let source = rig.ev.child_by_pidfd(Rc::clone(&pidfd)).kill_on_drop(true);
        source.attach(|(), _, info| hear_status(info))
    })?;
    // Before Linux 6.13, only /proc tells whose a pidfd is.
    if source.is_err() && !std::fs::exists("/proc/self")? {
        return Ok(child.kill().and_then(|()| child.wait()).map(drop)?);
    }
    let source = source?;
    rig.expect(NOTHING)?;
    rig.call(|| drop(source))
}
