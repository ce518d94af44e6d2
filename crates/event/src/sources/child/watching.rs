//! Learning what children do. A pidfd reports the exit; stops and continuations
//! need a `SIGCHLD` and a scan of the sources that want them.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};

use rustix::io::Errno;

use super::process::Process;
use super::status::{ChildEvents, ChildInfo};
use crate::kind::{Any, Cause, Control, Kind};
use crate::sources::signal::Registry;
use crate::sys::process::wait;
use crate::sys::signal::{SignalSet, Signalfd};
use crate::types::NumberMap;
use crate::{Error, EventLoop, Events, Outcome, Result, Signal, Source, SourceKind};

type Scanned = (Control<Any>, Weak<Process>);

/// What a loop's child sources share.
#[derive(Default)]
pub(super) struct Children {
    pub(super) by_pid: RefCell<NumberMap<u32, Weak<Process>>>,
    /// The live sources that want stops or continuations, oldest first. Each `SIGCHLD` visits them all.
    scanned: RefCell<Vec<Scanned>>,
    scanner: OnceCell<Source<Scanner>>,
}

impl Children {
    fn with_scanner<R>(
        self: &Rc<Self>,
        ev: &EventLoop,
        action: impl FnOnce(&Scanner, &Control<Scanner>) -> R,
    ) -> Result<R> {
        if self.scanner.get().is_none() {
            let scanner = Scanner {
                children: Rc::downgrade(self),
                signals: ev.shared(Registry::default),
                sigchld: RefCell::default(),
                kept_for_scan: Cell::default(),
            };
            // It stands for sources of any priority.
            let scanner = ev.add_helper(scanner, i64::MIN)?;
            self.scanner.get_or_init(|| scanner);
        }
        self.scanner.get().ok_or(Error::Stale)?.with_kind(action)
    }

    pub(super) fn request_scan(self: &Rc<Self>, ev: &EventLoop) -> Result<()> {
        self.with_scanner(ev, |scanner, source| {
            scanner.kept_for_scan.set(Some(Rc::clone(self)));
            source.request_check();
        })
    }

    pub(super) fn start_scanning(
        self: &Rc<Self>,
        source: &Control<Any>,
        process: &Rc<Process>,
    ) -> Result<()> {
        self.with_scanner(source.ev(), Scanner::listen)??;
        if let Err(place) = self.place_of(source) {
            let scanned = (source.clone(), Rc::downgrade(process));
            self.scanned.borrow_mut().insert(place, scanned);
        }
        self.catch_up(source, process);
        Ok(())
    }

    pub(super) fn stop_scanning(self: &Rc<Self>, source: &Control<Any>) {
        let Ok(place) = self.place_of(source) else {
            return;
        };
        self.scanned.borrow_mut().remove(place);
        if self.scanned.borrow().is_empty() {
            _ = self.with_scanner(source.ev(), Scanner::stop_listening);
        }
    }

    fn place_of(&self, source: &Control<Any>) -> Result<usize, usize> {
        let scanned = self.scanned.borrow();
        scanned.binary_search_by_key(&source.id(), |(other, _)| other.id())
    }

    /// Looks for a stop or continuation whose `SIGCHLD` came while the source was off or pending.
    pub(super) fn catch_up(self: &Rc<Self>, source: &Control<Any>, process: &Process) {
        let options = process.events.pauses().bits() | libc::WNOHANG | libc::WNOWAIT;
        if source.is_live() && matches!(wait(process.fd, options), Ok(Some(_))) {
            _ = self.request_scan(source.ev());
        }
    }

    /// Returns whether any child has stopped or continued.
    fn scan(&self) -> bool {
        let mut found = false;
        for (source, process) in self.scanned.borrow().iter() {
            let Some(process) = process.upgrade() else {
                continue;
            };
            if source.is_ready() {
                process.missed_sigchld.set(true);
            // An error means that it has ended, which its pidfd will say.
            } else if let Ok(Some(info)) =
                wait(process.fd, process.events.pauses().bits() | libc::WNOHANG)
            {
                process.event.set(Some(ChildInfo(info)));
                source.mark_ready();
                found = true;
            }
        }
        found
    }
}

/// The helper that hears `SIGCHLD` while any source is scanned, and scans.
struct Scanner {
    children: Weak<Children>,
    signals: Rc<Registry>,
    sigchld: RefCell<Option<Signalfd>>,
    /// As upstream, a scan that was asked for makes `prepare` poll even if every child has gone.
    kept_for_scan: Cell<Option<Rc<Children>>>,
}

impl Scanner {
    fn listen(&self, scanner: &Control<Self>) -> Result<()> {
        if self.sigchld.borrow().is_none() {
            let fd = Signalfd::new(SignalSet::only(Signal::CHLD)).map_err(Error::os("signalfd"))?;
            scanner.watch(&fd, Events::IN)?;
            self.sigchld.replace(Some(fd));
            self.signals
                .sigchld_watcher
                .replace(Some(scanner.as_any().clone()));
        }
        Ok(())
    }

    fn stop_listening(&self, scanner: &Control<Self>) {
        self.signals.sigchld_watcher.take();
        self.sigchld.take().inspect(|fd| scanner.unwatch(fd));
    }
}

impl Kind for Scanner {
    type Event<'a> = ();
    const KIND: SourceKind = SourceKind::Other("child scanner");

    fn notice(&self, scanner: &Control<Self>, cause: Cause) -> Result<()> {
        if cause == Cause::Check {
            let _kept = self.kept_for_scan.take();
            // A child may have written more since the poll, and then stopped.
            if self
                .children
                .upgrade()
                .is_some_and(|children| children.scan())
            {
                scanner.repeat_poll();
            }
        } else if self.signals.is_queued(Signal::CHLD) {
            // Like any signal, it stays in the kernel until its source can take it.
            scanner.request_check();
        } else if let Some(fd) = &*self.sigchld.borrow()
            && let Some(info) = fd.take().map_err(Error::os("reading a signalfd"))?
        {
            self.signals.deliver(info);
        }
        Ok(())
    }

    fn dispatch(&self, _: &Control<Self>, _: impl FnOnce(()) -> Outcome) -> Outcome {
        Ok(())
    }
}

/// Follows a report from a child's pidfd.
pub(super) fn look_for_exit(source: &Control<Any>, process: &Process) -> Result<()> {
    let exit = wait(process.fd, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
    // A tracer sees the exit before the parent does. The pidfd stays readable
    // meanwhile, but gives another edge when the tracer lets go.
    let is_traced = matches!(exit, Ok(None));
    if process.is_traced.replace(is_traced) != is_traced {
        source.watch(
            process,
            if is_traced {
                Events::IN | Events::EDGE
            } else {
                Events::IN
            },
        )?;
    }
    let wants_exit = process.events.contains(ChildEvents::EXITED);
    match exit {
        Ok(None) => {}
        Ok(Some(info)) if wants_exit => {
            process.ended.set(true);
            process.event.set(Some(ChildInfo(info)));
            source.mark_ready();
        }
        // Something else has reaped it, or it is not our child: the handler will never hear.
        Err(Errno::CHILD) if !process.ended.replace(true) && wants_exit => {
            source.fail_without_exit(Error::ChildGone(process.pid))
        }
        Ok(Some(_)) | Err(Errno::CHILD) => {
            process.ended.set(true);
            source.set_enabled(crate::Enabled::Off)?;
        }
        Err(errno) => return Err(Error::os("waitid")(errno)),
    }
    Ok(())
}
