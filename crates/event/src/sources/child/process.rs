//! A watched process, and what becomes of it when its source goes.

use std::cell::{Cell, RefCell};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, RawFd};
use std::process::Command;

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::reaper::{Reaper, try_reap, wait_until_reaped};
use super::status::{ChildEvents, ChildInfo};
use crate::sys::Descriptor;
use crate::sys::descriptor::above_stdio;
use crate::sys::{self, Origin};
use crate::{Error, EventLoop, LoopHandle, Result};

enum Pidfd {
    Opened(Descriptor),
    Given(Box<dyn AsFd>),
}

impl Pidfd {
    fn leave_open(self) {
        match self {
            Self::Opened(pidfd) => _ = pidfd.into_inner().into_raw_fd(),
            Self::Given(pidfd) => std::mem::forget(pidfd),
        }
    }
}

impl AsFd for Pidfd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Opened(pidfd) => pidfd.as_fd(),
            Self::Given(pidfd) => pidfd.as_fd(),
        }
    }
}

pub(super) struct Process {
    pub(super) pid: u32,
    /// The number of `pidfd`, whose `as_fd` is user code.
    pub(super) fd: RawFd,
    pidfd: Option<Pidfd>,
    pub(super) events: ChildEvents,
    /// What the source is pending for.
    pub(super) event: Cell<Option<ChildInfo>>,
    /// A `SIGCHLD` came while it was pending.
    pub(super) missed_sigchld: Cell<bool>,
    pub(super) is_traced: Cell<bool>,
    pub(super) ended: Cell<bool>,
    reaped: Cell<bool>,
    pub(super) kill_on_drop: Cell<bool>,
    pub(super) leaks_pidfd: Cell<bool>,
    /// Present if we started it, and so nobody else will reap it.
    pub(super) spawned: RefCell<Option<std::process::Child>>,
    ev: LoopHandle,
    origin: Origin,
}

pub(super) fn explain(pid: u32, call: &'static str) -> impl Fn(Errno) -> Error {
    move |errno| {
        if errno == Errno::SRCH {
            Error::ChildGone(pid)
        } else {
            Error::os(call)(errno)
        }
    }
}

/// The arguments are left out, as they may hold secrets.
fn not_started(command: &Command, error: &io::Error) -> Error {
    let program = command.get_program();
    // A missing directory gives the same errno as a missing program.
    let program = match command.get_current_dir() {
        Some(directory) => format!("{program:?} in {directory:?}"),
        None => format!("{program:?}"),
    };
    Error::Spawn {
        program: program.into(),
        errno: error.raw_os_error().unwrap_or(libc::EINVAL),
    }
}

impl Process {
    pub(super) fn open(pid: u32, ev: &EventLoop) -> Result<Self> {
        let raw = Pid::from_raw(pid as i32).ok_or(Error::ChildGone(pid))?;
        let pidfd = pidfd_open(raw, PidfdFlags::empty())
            .and_then(above_stdio)
            .map_err(explain(pid, "pidfd_open"))?;
        Self::new(pid, Pidfd::Opened(pidfd.into()), ev)
    }

    pub(super) fn adopt(pidfd: Box<dyn AsFd>, ev: &EventLoop) -> Result<Self> {
        let fd = pidfd.as_fd().as_raw_fd();
        Self::new(
            sys::process::pid_by_ioctl(pidfd.as_fd()).or_else(|errno| pid_by_proc(fd, errno))?,
            Pidfd::Given(pidfd),
            ev,
        )
    }

    pub(super) fn spawn(command: &mut Command, ev: &EventLoop) -> Result<Self> {
        ev.core.check_open()?;
        ChildEvents::EXITED.check()?;
        sys::process::unblock_signals_in(command);
        let mut child = command
            .spawn()
            .map_err(|error| not_started(command, &error))?;
        let process = Self::open(child.id(), ev).inspect_err(|_| {
            _ = child.kill();
            _ = child.wait();
        })?;
        process.spawned.replace(Some(child));
        // Until a source has it, nothing would reap it.
        process.kill_on_drop.set(true);
        Ok(process)
    }

    fn new(pid: u32, pidfd: Pidfd, ev: &EventLoop) -> Result<Self> {
        Ok(Self {
            pid,
            fd: pidfd.as_fd().as_raw_fd(),
            pidfd: Some(pidfd),
            events: ChildEvents::EXITED,
            event: Cell::new(None),
            missed_sigchld: Cell::new(false),
            is_traced: Cell::new(false),
            ended: Cell::new(false),
            reaped: Cell::new(false),
            kill_on_drop: Cell::new(false),
            leaks_pidfd: Cell::new(false),
            spawned: RefCell::new(None),
            ev: ev.handle(),
            origin: Origin::here()?,
        })
    }

    pub(super) fn is_reaped(&self) -> bool {
        self.reaped.get()
    }

    /// Reaps the process if it has ended. Returns whether it is gone.
    pub(super) fn reap(&self) -> bool {
        self.reaped.set(self.reaped.get() || try_reap(self.fd));
        self.reaped.get()
    }

    /// Sees to it that the process leaves no zombie, if that is our job.
    fn abandon(&mut self) {
        let is_ours =
            self.spawned.get_mut().is_some() && !self.events.contains(ChildEvents::NO_REAP);
        // Waiting for a process that could not be killed would hang.
        let is_dying = self.kill_on_drop.get()
            && (self.ended.get()
                || sys::process::send_signal(self.fd, libc::SIGKILL, None).is_ok());
        if !(is_dying || is_ours) || self.reap() {
            return;
        }
        match self.pidfd.take_if(|_| !self.leaks_pidfd.get()) {
            Some(pidfd) => Reaper::start(&self.ev, pidfd, is_dying, self.origin),
            // The pidfd is the program's from now on.
            None if is_dying => wait_until_reaped(self.as_fd()),
            None => {}
        }
    }
}

impl AsFd for Process {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pidfd.as_ref().expect("only dropping takes it").as_fd()
    }
}

/// For kernels whose pidfds have no ioctl, which failed with `errno`.
fn pid_by_proc(fd: RawFd, errno: Errno) -> Result<u32> {
    let not_a_pidfd = Error::os("finding a pidfd's process");
    if errno == Errno::BADF {
        return Err(Error::BadDescriptor(fd));
    }
    let text = std::fs::read_to_string(format!("/proc/self/fdinfo/{fd}"))
        .map_err(|_| not_a_pidfd(errno))?;
    let pid = text
        .lines()
        .find_map(|line| line.strip_prefix("Pid:"))
        .ok_or(not_a_pidfd(Errno::NOTTY))?;
    match pid.trim().parse() {
        Ok(0) => Err(not_a_pidfd(Errno::REMOTE)),
        pid => pid.map_err(|_| not_a_pidfd(Errno::SRCH)),
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.origin.is_here() && !self.reaped.get() {
            self.abandon();
        }
        if let Some(pidfd) = self.pidfd.take_if(|_| self.leaks_pidfd.get()) {
            pidfd.leave_open();
        }
    }
}
