//! The kind: a process, from when it is opened until it has been reaped.

use std::cell::{Cell, OnceCell};
use std::os::fd::AsFd;
use std::rc::{Rc, Weak};

use super::process::Process;
use super::status::{ChildEvents, ChildInfo};
use super::watching::{Children, look_for_exit};
use crate::kind::{Cause, Control, Kind};
use crate::{Enabled, Error, Events, Outcome, Result, SourceKind};

/// A source that waits for a child process. See [`spawn`](crate::EventLoop::spawn) and
/// [`child`](crate::EventLoop::child).
pub struct Child {
    opener: Cell<Option<Opener>>,
    pub(super) events: ChildEvents,
    pub(super) kill_on_drop: bool,
    process: OnceCell<Rc<Process>>,
    children: Rc<Children>,
}

pub(super) enum Opener {
    Pid(u32),
    Pidfd(Box<dyn AsFd>),
    Spawned(Box<Process>),
}

impl Child {
    pub(super) fn new(opener: Opener, children: Rc<Children>) -> Self {
        Self {
            opener: Cell::new(Some(opener)),
            events: ChildEvents::EXITED,
            kill_on_drop: false,
            process: OnceCell::new(),
            children,
        }
    }

    pub(super) fn process(&self) -> &Rc<Process> {
        self.process
            .get()
            .expect("a source that has been added has its process")
    }

    fn open(&self, source: &Control<Self>) -> Result<Process> {
        self.events.check()?;
        match self.opener.take().ok_or(Error::Stale)? {
            // Upstream blames a source that has the id first.
            Opener::Pid(pid) => Process::open(pid, source.ev()).map_err(|error| {
                if self.children.by_pid.borrow().contains_key(&pid) {
                    Error::ChildTaken(pid)
                } else {
                    error
                }
            }),
            Opener::Pidfd(pidfd) => Process::adopt(pidfd, source.ev()),
            Opener::Spawned(process) => Ok(*process),
        }
    }

    fn wants_pauses(&self) -> bool {
        !self.events.pauses().is_empty()
    }
}

impl Kind for Child {
    type Event<'a> = &'a ChildInfo;
    const KIND: SourceKind = SourceKind::Child;
    const ENABLED: Enabled = Enabled::Oneshot;
    const ALLOWS_RATELIMIT: bool = false;

    fn added(&self, source: &Control<Self>) -> Result<()> {
        let mut process = self.open(source)?;
        process.events = self.events;
        let process = self.process.get_or_init(|| Rc::new(process));
        // The id of a process that has been reaped can come round again.
        let other = self
            .children
            .by_pid
            .borrow()
            .get(&process.pid)
            .and_then(Weak::upgrade);
        if other.is_some_and(|other| !other.is_reaped()) {
            return Err(Error::ChildTaken(process.pid));
        }
        self.children
            .by_pid
            .borrow_mut()
            .insert(process.pid, Rc::downgrade(process));
        if self.wants_pauses() {
            // As upstream, the next iteration polls whether or not the child has stopped.
            self.children.request_scan(source.ev())?;
        }
        source.watch(&**process, Events::IN)
    }

    fn attached(&self, _: &Control<Self>) {
        self.process().kill_on_drop.set(self.kill_on_drop);
    }

    fn started(&self, source: &Control<Self>) -> Result<()> {
        if self.wants_pauses() {
            self.children
                .start_scanning(source.as_any(), self.process())
        } else {
            Ok(())
        }
    }

    fn stopped(&self, source: &Control<Self>) {
        self.children.stop_scanning(source.as_any());
    }

    fn removed(&self, _: &Control<Self>) {
        let mut by_pid = self.children.by_pid.borrow_mut();
        if let Some(process) = self.process.get()
            && by_pid
                .get(&process.pid)
                .is_some_and(|known| known.as_ptr() == Rc::as_ptr(process))
        {
            by_pid.remove(&process.pid);
        }
    }

    fn notice(&self, source: &Control<Self>, _: Cause) -> Result<()> {
        if source.is_ready() {
            Ok(())
        } else {
            look_for_exit(source.as_any(), self.process())
        }
    }

    fn dispatch(
        &self,
        source: &Control<Self>,
        handler: impl FnOnce(&ChildInfo) -> Outcome,
    ) -> Outcome {
        let Some(info) = self.process().event.take() else {
            return Ok(());
        };
        let _finish = Finish {
            child: self,
            source,
            info,
        };
        handler(&info)
    }
}

/// Finishes a dispatch when the handler has returned or panicked.
struct Finish<'a> {
    child: &'a Child,
    source: &'a Control<Child>,
    info: ChildInfo,
}

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        let process = self.child.process();
        if self.info.status().is_final() && !process.events.contains(ChildEvents::NO_REAP) {
            process.reap();
            // It fails only if the handler has removed the source.
            _ = self.source.set_enabled(Enabled::Off);
        }
        if process.missed_sigchld.take() {
            self.child.children.catch_up(self.source.as_any(), process);
        }
    }
}
