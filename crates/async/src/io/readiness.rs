//! What is known of a descriptor's readiness, and who waits for it.
//!
//! A descriptor joins the loop when it first makes a task wait, and is then watched for edges. So a
//! task that is slow, paused or rate-limited costs neither a system call nor a spinning loop.

use std::cell::{Cell, RefCell};
use std::os::fd::BorrowedFd;
use std::rc::Rc;
use std::task::Context;

use sdevent::kind::{Cause, Control, Kind};
use sdevent::{Events, Outcome, Priority, Result, Source, SourceKind};
use slab::Slab;

use super::turns::Turns;
use crate::task::current::{self, Current};
use crate::task::{Waiter, WaiterSlot};

const TROUBLE: Events = Events::ERR.union(Events::HUP);

#[derive(Clone, Copy)]
pub(super) enum Direction {
    Read,
    Write,
}

impl Direction {
    fn events(self) -> Events {
        match self {
            Self::Read => Events::IN | Events::RDHUP | Events::PRI,
            Self::Write => Events::OUT,
        }
    }
}

/// One direction of a descriptor.
#[derive(Default)]
pub(super) struct Side {
    /// The last attempt would have blocked, and no edge has come since.
    pub(super) is_stalled: Cell<bool>,
    pub(super) turns: Turns,
    /// The caller of a `poll_` method. By their contract only the last one counts.
    poller: WaiterSlot,
    futures: RefCell<Slab<Option<Waiter>>>,
}

impl Side {
    #[inline]
    fn wake(&self) {
        self.is_stalled.set(false);
        self.poller.wake();
        if !self.futures.borrow().is_empty() {
            self.wake_futures();
        }
    }

    #[inline(never)]
    fn wake_futures(&self) {
        // A foreign waker may do anything, so nothing is borrowed while it runs.
        let take = |key| self.futures.borrow_mut().get_mut(key)?.take();
        let keys = 0..self.futures.borrow().capacity();
        keys.filter_map(take).for_each(Waiter::wake);
    }
}

/// One future's place among those that wait on a side, taken when it first has to.
pub(super) struct Place<'a>(&'a Side, Option<usize>);

impl<'a> Place<'a> {
    pub(super) fn new(side: &'a Side) -> Self {
        Self(side, None)
    }

    fn put(&mut self, waiter: Waiter) -> Option<Waiter> {
        let mut futures = self.0.futures.borrow_mut();
        let key = *self.1.get_or_insert_with(|| futures.insert(None));
        futures[key].replace(waiter)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let _waiter = self.1.map(|key| self.0.futures.borrow_mut().remove(key));
    }
}

#[derive(Default)]
struct Sides {
    read: Side,
    write: Side,
    /// There has been a hang-up, an error or urgent data, each of which can cut a read short.
    is_unsettled: Cell<bool>,
}

/// The helper that passes edges on.
struct Watcher(Rc<Sides>);

impl Kind for Watcher {
    type Event<'a> = ();
    const KIND: SourceKind = SourceKind::Io;

    fn notice(&self, _: &Control<Self>, cause: Cause) -> Result<()> {
        let (Cause::Descriptor(_, events), sides) = (cause, &*self.0) else {
            return Ok(());
        };
        if !(Events::IN | Events::OUT).contains(events) {
            sides.is_unsettled.set(true);
        }
        if events.intersects(Direction::Read.events() | TROUBLE) {
            sides.read.wake();
        }
        if events.intersects(Direction::Write.events() | TROUBLE) {
            sides.write.wake();
        }
        Ok(())
    }

    /// A task of another loop that waits here must find a new watcher.
    fn removed(&self, _: &Control<Self>) {
        self.0.read.wake();
        self.0.write.wake();
    }

    fn dispatch(&self, _: &Control<Self>, _: impl FnOnce(()) -> Outcome) -> Outcome {
        Ok(())
    }
}

struct Watch {
    watcher: Source<Watcher>,
    control: Control<Watcher>,
    events: Events,
    priority: Priority,
}

#[derive(Default)]
pub(super) struct Readiness {
    sides: Rc<Sides>,
    watch: RefCell<Option<Watch>>,
}

impl Readiness {
    #[inline]
    pub(super) fn side(&self, direction: Direction) -> &Side {
        match direction {
            Direction::Read => &self.sides.read,
            Direction::Write => &self.sides.write,
        }
    }

    /// A TCP read has not filled its buffer, so the next would block. That saves trying it.
    #[inline]
    pub(super) fn note_short_read(&self) {
        self.sides
            .read
            .is_stalled
            .set(!self.sides.is_unsettled.get());
    }

    /// Has `cx` woken at the next edge.
    #[inline]
    pub(super) fn wait(
        &self,
        fd: BorrowedFd<'_>,
        direction: Direction,
        place: Option<&mut Place<'_>>,
        cx: &Context<'_>,
    ) -> Result<()> {
        current::with(|current| {
            // A task that has cancelled itself is dropped when this poll returns.
            let Ok(priority) = current.task.priority() else {
                return Ok(());
            };
            let suffices = |watch: &Watch| {
                watch.events.contains(direction.events())
                    && watch.priority <= priority
                    && watch.control.ev() == current.task.ev()
            };
            if !self.watch.borrow().as_ref().is_some_and(suffices) {
                self.widen_watch(current, fd, direction.events(), priority)?;
            }
            let waiter = Waiter::within(current, cx);
            match place {
                Some(place) => drop(place.put(waiter)),
                None => self.side(direction).poller.set(waiter),
            }
            Ok(())
        })
    }

    /// The watch keeps the priority of the most urgent task that has waited. Its edges only
    /// make tasks ready, and each of those runs at its own.
    #[cold]
    fn widen_watch(
        &self,
        current: &Current<'_>,
        fd: BorrowedFd<'_>,
        events: Events,
        priority: Priority,
    ) -> Result<()> {
        let ev = current.task.ev();
        if let Some(watch) = &mut *self.watch.borrow_mut()
            && watch.control.ev() == ev
        {
            watch.watcher.set_priority(priority.min(watch.priority))?;
            watch.priority = priority.min(watch.priority);
            watch.control.watch(fd, watch.events | events)?;
            watch.events |= events;
            return Ok(());
        }
        drop(self.watch.take());
        let watcher = ev.add_helper(Watcher(Rc::clone(&self.sides)), priority)?;
        let control = watcher.with_kind(|_, control| control.clone())?;
        let events = events | Events::EDGE;
        control.watch(fd, events)?;
        self.watch.replace(Some(Watch {
            watcher,
            control,
            events,
            priority,
        }));
        Ok(())
    }
}
