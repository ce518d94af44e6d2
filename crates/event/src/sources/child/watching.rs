//! Learning what children do. A pidfd reports the exit; stops and continuations
//! need a `SIGCHLD` and a scan of the sources that want them.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, AsRawFd};

use rustix::io::Errno;

use super::{ChildEvents, ChildInfo, Process};
use crate::engine::{Driver, Flags, Inner, Registration, Target, WatchDriver};
use crate::sys::process::wait;
use crate::sys::signal::{SignalSet, Signalfd};
use crate::{Error, Events, Result, Signal};

#[derive(Default)]
pub(crate) struct Children {
    by_pid: BTreeMap<u32, u32>,
    /// The live sources that want stops or continuations, oldest first.
    scanned: BTreeMap<u64, u32>,
    /// Open while there are any.
    sigchld: Option<(Signalfd, Registration)>,
    pub(crate) needs_scan: bool,
}

impl Children {
    pub(crate) fn note_sigchld(&mut self) {
        self.needs_scan = !self.scanned.is_empty();
    }
}

pub(crate) struct ChildDriver;

impl Driver for ChildDriver {
    fn start(&self, inner: &mut Inner, index: u32) -> Result<()> {
        WatchDriver.start(inner, index)?;
        if !inner
            .table
            .detail::<Process>(index)
            .events
            .pauses()
            .is_empty()
        {
            inner
                .listen_for_sigchld()
                .inspect_err(|_| WatchDriver.stop(inner, index))?;
            inner
                .children
                .scanned
                .insert(inner.table[index].serial, index);
            inner.catch_up_on_child(index);
        }
        Ok(())
    }

    fn stop(&self, inner: &mut Inner, index: u32) {
        WatchDriver.stop(inner, index);
        inner.children.scanned.remove(&inner.table[index].serial);
        if let Some((_fd, registration)) = inner
            .children
            .sigchld
            .take_if(|_| inner.children.scanned.is_empty())
        {
            inner.poller.delete(registration);
        }
    }

    fn move_to(&self, inner: &mut Inner, index: u32, level: u32) -> Result<()> {
        WatchDriver.move_to(inner, index, level)
    }

    fn detach(&self, inner: &mut Inner, index: u32) {
        let pid = inner.table.detail::<Process>(index).pid;
        if inner.children.by_pid.get(&pid) == Some(&index) {
            inner.children.by_pid.remove(&pid);
        }
    }
}

impl Inner {
    /// Says why `pid` could not be opened: upstream blames a source that has it first.
    pub(super) fn blame_source_of(&self, pid: u32, error: Error) -> Error {
        if self.children.by_pid.contains_key(&pid) {
            Error::ChildTaken(pid)
        } else {
            error
        }
    }

    pub(super) fn add_child(&mut self, index: u32) -> Result<()> {
        let process = self.table.detail::<Process>(index);
        // The id of a process that has been reaped can come round again.
        let other = self.children.by_pid.get(&process.pid).copied();
        if other.is_some_and(|other| !self.table.detail::<Process>(other).is_reaped()) {
            return Err(Error::ChildTaken(process.pid));
        }
        self.children.by_pid.insert(process.pid, index);
        // As upstream, the next iteration polls whether or not the child has stopped.
        self.children.needs_scan |= !process.events.pauses().is_empty();
        Ok(())
    }

    fn listen_for_sigchld(&mut self) -> Result<()> {
        if self.children.sigchld.is_none() {
            let fd = Signalfd::new(SignalSet::only(Signal::CHLD)).map_err(Error::os("signalfd"))?;
            // It stands for sources of any priority.
            let registration = self.poller.add(
                fd.as_fd().as_raw_fd(),
                Target::Children,
                Events::IN,
                Some(i64::MIN),
            )?;
            self.children.sigchld = Some((fd, registration));
        }
        Ok(())
    }

    #[cold]
    pub(crate) fn read_sigchld(&mut self) -> Result<()> {
        let Some((fd, _)) = &self.children.sigchld else {
            return Ok(());
        };
        if self.is_signal_queued(Signal::CHLD) {
            // Like any signal, it stays in the kernel until its source can take it.
            self.children.note_sigchld();
        } else if let Some(info) = fd.take().map_err(Error::os("reading a signalfd"))? {
            self.children.note_sigchld();
            self.deliver_signal(info);
        }
        Ok(())
    }

    /// Looks for a stop or continuation whose `SIGCHLD` came while the source was off or pending.
    pub(super) fn catch_up_on_child(&mut self, index: u32) {
        let process = self.table.detail::<Process>(index);
        let pauses = process.events.pauses();
        if self.table[index].is_live() && !pauses.is_empty() {
            let news = wait(process.fd, pauses.bits() | libc::WNOHANG | libc::WNOWAIT);
            self.children.needs_scan |= matches!(news, Ok(Some(_)));
        }
    }

    /// Returns whether any child has stopped or continued.
    pub(crate) fn scan_children(&mut self) -> bool {
        self.children.needs_scan = false;
        let (mut found, mut from) = (false, 0);
        while let Some((&serial, &index)) = self.children.scanned.range(from..).next() {
            from = serial + 1;
            let process = self.table.detail::<Process>(index);
            if self.table[index].flags.contains(Flags::PENDING) {
                process.missed_sigchld.set(true);
            // An error means that it has ended, which its pidfd will say.
            } else if let Ok(Some(info)) =
                wait(process.fd, process.events.pauses().bits() | libc::WNOHANG)
            {
                process.event.set(Some(ChildInfo(info)));
                self.raise(index);
                found = true;
            }
        }
        found
    }

    /// Follows a report from a child's pidfd.
    #[inline(never)]
    pub(crate) fn child_has_ended(&mut self, index: u32) {
        if self.table[index].flags.contains(Flags::PENDING) {
            return;
        }
        let process = self.table.detail::<Process>(index);
        let exit = wait(process.fd, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
        // A tracer sees the exit before the parent does. The pidfd stays readable
        // meanwhile, but gives another edge when the tracer lets go.
        let mut events = Events::IN;
        events.set(Events::EDGE, matches!(exit, Ok(None)));
        if events != self.table[index].watch().events()
            && let Err(error) = self.set_events(index, events)
        {
            return self.give_up(index, error);
        }
        match exit {
            Ok(None) => {}
            Ok(Some(info)) if process.events.contains(ChildEvents::EXITED) => {
                process.ended.set(true);
                process.event.set(Some(ChildInfo(info)));
                self.raise(index);
            }
            // Something else has reaped it, or it is not our child: the handler will never hear.
            Err(Errno::CHILD)
                if !process.ended.replace(true) && process.events.contains(ChildEvents::EXITED) =>
            {
                self.let_go(index, Error::ChildGone(process.pid));
            }
            Ok(Some(_)) | Err(Errno::CHILD) => {
                process.ended.set(true);
                self.turn_off(index);
            }
            Err(errno) => self.give_up(index, Error::os("waitid")(errno)),
        }
    }
}
