//! The machinery behind every loop, which knows neither the program's state nor its types.
//!
//! Invariant: no user code, destructors included, runs while [`Inner`] is
//! borrowed. So [`Inner`]'s methods only keep books and make system calls, and
//! hand back whatever must be dropped; [`Core`]'s methods call out.

mod callbacks;
mod cycle;
mod dispatch;
mod hash;
#[cfg(sdevent_invariants)]
mod invariants;
mod lifecycle;
mod list;
mod moves;
mod pending;
mod poll;
mod poller;
mod prepare;
mod priorities;
mod ratelimit;
mod slot;
mod spare;
mod table;
mod timers;
mod urgent;
mod watch;
mod watchdog;

use std::cell::{Cell, OnceCell, Ref, RefCell, RefMut};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::rc::Rc;

use sdevent_clock::Timekeeper;

pub(crate) use self::callbacks::{Call, Hook, hook};
pub(crate) use self::hash::NumberMap;
pub(crate) use self::lifecycle::Driver;
pub(crate) use self::list::List;
pub(crate) use self::poller::{Registration, Target};
pub(crate) use self::slot::{Data, Flags, Slot};
pub(crate) use self::timers::NewTimer;
pub(crate) use self::watch::WatchDriver;
pub(crate) use self::watchdog::Watchdog;
use crate::inspect::Recorder;
use crate::simulation::Simulation;
use crate::sources::{child, inotify, signal, task};
use crate::sys::Origin;
use crate::{ClockId, Error, Failure, OnError, Result, SourceId, SourceKind, SourceName, State};

/// What a loop and all its handles share.
pub(crate) struct Core {
    inner: RefCell<Inner>,
    moves: moves::Moves,
    origin: Origin,
    life: Cell<Life>,
    phase: Cell<State>,
    /// Kept here so that it can be lent out for as long as any handle lives.
    host_fd: OnceCell<Rc<OwnedFd>>,
    pub(crate) is_stateless: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Open,
    Finished,
    Dropped,
}

type ErrorHook = Rc<dyn Fn(&Failure)>;

#[derive(Default)]
pub(crate) struct Inner {
    pub(crate) table: table::Table,
    pub(crate) pending: pending::Pending,
    pub(crate) poller: poller::Poller,
    pub(crate) time: Timekeeper,
    timers: timers::Timers,
    spare: Option<u32>,
    limited: ratelimit::Limited,
    preparers: prepare::Preparers,
    pub(crate) watchdog: Option<Watchdog>,

    pub(crate) idle_posts: List,
    pub(crate) exits: task::Exits,
    pub(crate) signals: signal::Groups,
    pub(crate) children: child::Children,
    pub(crate) inotify: inotify::Groups,
    /// Pressure sources whose trigger has yet to be written.
    pub(crate) unsent: Vec<SourceId>,
    /// Pressure sources on the kernel's own files.
    pub(crate) twinned: Vec<u32>,

    pub(crate) iteration: u64,
    /// A descriptor has reported or a rate limit has ended. Even if that gave
    /// no handler an event, the next poll may.
    pub(crate) stirred: bool,
    /// The last poll saw only sources more urgent than this, unless it is `None`.
    polled_below: Option<i64>,
    pub(crate) exit_code: Option<i32>,
    pub(crate) exit_on_idle: bool,
    /// Enabled sources, but for post and exit sources, which need others to run.
    awake: usize,

    /// The source whose callback is running.
    pub(crate) running: Option<SourceId>,
    /// What to say of that source, should it remove itself and then fail.
    departed: Option<(SourceName, OnError)>,
    /// Failures that the error hook has yet to hear of.
    failures: Vec<Failure>,
    pub(crate) error_hook: Option<ErrorHook>,
    pub(crate) recorder: Option<Box<Recorder>>,
    pub(crate) simulation: Simulation,
}

impl Core {
    pub(crate) fn new(time: Timekeeper, is_stateless: bool) -> Result<Self> {
        let mut inner = Inner {
            time,
            ..Inner::default()
        };
        inner.poller.open()?;
        Ok(Self {
            inner: RefCell::new(inner),
            moves: moves::Moves::new(),
            origin: Origin::here()?,
            life: Cell::new(Life::Open),
            phase: Cell::new(State::Initial),
            host_fd: OnceCell::new(),
            is_stateless,
        })
    }

    #[inline]
    pub(crate) fn is_forked(&self) -> bool {
        !self.origin.is_here()
    }

    #[inline]
    pub(crate) fn state(&self) -> State {
        if self.life.get() == Life::Open {
            self.phase.get()
        } else {
            State::Finished
        }
    }

    /// The internals, for what touches neither a source nor the kernel.
    #[inline(always)]
    pub(crate) fn inner(&self) -> RefMut<'_, Inner> {
        let mut inner = self.inner.borrow_mut();
        self.disturb(&mut inner);
        inner
    }

    /// Readies the internals for being looked at or changed.
    #[inline(always)]
    fn disturb(&self, inner: &mut Inner) {
        inner.pending.undisturbed = false;
        if !self.moves.is_empty() {
            self.moves.make(inner);
        }
    }

    /// The internals, for reading anything but the sources.
    #[inline]
    pub(crate) fn peek(&self) -> Ref<'_, Inner> {
        self.inner.borrow()
    }

    /// The internals of a loop that exists in this process.
    #[inline(always)]
    pub(crate) fn enter(&self) -> Result<RefMut<'_, Inner>> {
        if self.life.get() == Life::Dropped || self.is_forked() {
            return Err(self.refusal());
        }
        Ok(self.inner())
    }

    /// The internals of a loop that can also still run.
    #[inline(always)]
    pub(crate) fn edit(&self) -> Result<RefMut<'_, Inner>> {
        self.check_open().map(|()| self.inner())
    }

    #[inline(always)]
    fn check_open(&self) -> Result<()> {
        if self.life.get() != Life::Open || self.is_forked() {
            return Err(self.refusal());
        }
        Ok(())
    }

    #[cold]
    fn refusal(&self) -> Error {
        match self.life.get() {
            _ if self.is_forked() => Error::Forked,
            Life::Dropped => Error::LoopDropped,
            _ => Error::Finished,
        }
    }

    #[inline(always)]
    pub(crate) fn remove(&self, id: SourceId) {
        let mut inner = self.inner();
        let Some(slot) = inner.table.get(id) else {
            return;
        };
        // Most sources that go are timers with nothing else to them.
        let plain =
            slot.flags.is_empty() && slot.kind == SourceKind::Timer && slot.callback.is_some();
        if !plain || self.is_forked() {
            return self.remove_any(inner, id);
        }
        let handler = inner.remove_plain_timer(id.index);
        drop(inner);
        drop(handler);
    }

    #[inline(never)]
    fn remove_any(&self, mut inner: RefMut<'_, Inner>, id: SourceId) {
        // A forked child shares the parent's epoll set, signalfds and watches.
        // It can make no other call, so its queues need not be kept in order.
        if !self.is_forked() {
            inner.detach(id);
        }
        // The record goes first, so that the handler's destructor finds its signal unblocked.
        let remains = (
            inner.table.take_cold(id.index),
            inner.table[id.index].callback.take(),
        );
        inner.table.vacate(id.index);
        drop(inner);
        drop(remains);
    }

    /// The iteration's time, at its first use.
    #[cold]
    pub(crate) fn read_now(&self, clock: ClockId) -> u64 {
        self.inner.borrow_mut().time.now(clock)
    }

    pub(crate) fn host_fd(&self) -> Result<BorrowedFd<'_>> {
        let mut inner = self.enter()?;
        if let Some(fd) = self.host_fd.get() {
            return Ok(fd.as_fd());
        }
        inner.arm_if_skipped()?;
        let fd = inner.poller.open_host_set()?;
        Ok(self.host_fd.get_or_init(|| fd).as_fd())
    }

    /// Drops every source, newest first, and then the loop's own descriptors.
    #[inline(never)]
    pub(crate) fn tear_down(&self) {
        // Destructors may add sources.
        loop {
            let ids = self.inner().table.ids();
            if ids.is_empty() {
                break;
            }
            ids.into_iter().rev().for_each(|id| self.remove(id));
        }
        self.life.set(Life::Dropped);
        drop(self.inner.take());
    }
}
