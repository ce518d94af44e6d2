//! What a kind can ask of the loop for one of its sources.

use std::fmt;
use std::ops::Deref;
use std::os::fd::{AsFd, AsRawFd};

use sdevent_clock::{Accuracy, AnyClock, Clock, ClockId, NEVER, Timestamp};

use super::remote::Remote;
use crate::api::{Any, Handle};
use crate::engine::{Core, Node};
use crate::node::{Flags, Role, view};
use crate::types::{BoxedError, Error, Events, Result};

view! {
    /// A source as its [kind](super::Kind) sees it: a [`Handle`], and the means to say what it waits for.
    ///
    /// Its descriptors and deadline count while the source is *live*: neither off, paused nor held
    /// back by its rate limit or a rest. Calls without a result do nothing once the source is gone.
    pub struct Control<K>(node: Node);
}

impl<K> Control<K> {
    /// The loop's own timers, descriptors and phases have no room for more to wait for.
    #[inline]
    fn open_core(&self) -> Result<&Core> {
        match self.node.class().role {
            Role::Open => self.core(),
            _ => Err(Error::WrongKind(self.node.class().kind)),
        }
    }

    #[inline]
    fn ask(&self, request: impl FnOnce(&Core, &Node)) {
        if let Ok(core) = self.open_core() {
            request(core, &self.node);
            core.wake_host();
        }
    }

    /// This control without its kind, for what several kinds share.
    pub fn as_any(&self) -> &Control<Any> {
        Control::view(&self.node)
    }

    /// Whether the source is neither off, paused nor held back.
    #[inline]
    pub fn is_live(&self) -> bool {
        self.node.is_live()
    }

    /// Whether it has been marked ready, and has neither run nor been turned off since.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.node.has(Flags::PENDING)
    }

    /// Has the loop [dispatch](super::Kind::dispatch) the source when it is live and its turn comes.
    /// Marks merge, so a kind with several events marks itself again in each dispatch.
    #[inline]
    pub fn mark_ready(&self) {
        self.ask(Core::mark_ready);
    }

    /// As [`mark_ready`](Self::mark_ready), but from a handler the source may join the running
    /// batch, and so run without a poll of its equals. At most 32 do so between two polls.
    #[inline]
    pub fn mark_ready_in_batch(&self) {
        self.ask(Core::mark_ready_in_batch);
    }

    /// Takes the mark back.
    pub fn clear_ready(&self) {
        self.ask(Core::clear_ready);
    }

    /// What marks the source ready from other threads.
    ///
    /// # Errors
    /// [`Error::Os`] if the loop's first cannot open its eventfd.
    #[inline]
    pub fn remote(&self) -> Result<Remote> {
        self.open_core().and_then(|_| Remote::to(&self.node))
    }

    /// Has the kind [notice](super::Kind::notice) when `fd` has one of `events`, or changes what it
    /// is watched for. The kind must keep it open until it is unwatched or the source is removed.
    ///
    /// # Errors
    /// [`Error::AlreadyWatched`] or [`Error::Os`], now or when the source becomes live.
    pub fn watch(&self, fd: impl AsFd, events: Events) -> Result<()> {
        let fd = fd.as_fd().as_raw_fd();
        self.open_core()?.watch(&self.node, fd, events, false)
    }

    /// As [`watch`](Self::watch), for a descriptor that need not interrupt a batch of less urgent
    /// sources. That saves a system call for each of their runs.
    pub fn watch_in_background(&self, fd: impl AsFd, events: Events) -> Result<()> {
        let fd = fd.as_fd().as_raw_fd();
        self.open_core()?.watch(&self.node, fd, events, true)
    }

    /// Stops watching `fd`, if it is watched.
    pub fn unwatch(&self, fd: impl AsFd) {
        let fd = fd.as_fd().as_raw_fd();
        self.ask(|core, node| core.unwatch(node, fd));
    }

    /// Marks the source ready at `time`, and at most `accuracy` late, in place of any earlier
    /// deadline. Postponing is as cheap as for a timer.
    ///
    /// # Errors
    /// For a clock's first use, [`Error::UnsupportedClock`], [`Error::ClockNotPermitted`] or [`Error::Os`].
    #[inline]
    pub fn set_deadline<C: Clock>(&self, time: Timestamp<C>, accuracy: Accuracy) -> Result<()> {
        self.set_deadline_on(C::ID, Timestamp::from_micros(time.as_micros()), accuracy)
    }

    /// As [`set_deadline`](Self::set_deadline), on a clock chosen at run time.
    pub fn set_deadline_on(
        &self,
        clock: ClockId,
        time: Timestamp<AnyClock>,
        accuracy: Accuracy,
    ) -> Result<()> {
        let (core, node, time) = (self.open_core()?, &self.node, time.as_micros());
        match core.timing(node) {
            None => return core.give_deadline(node, clock, time, accuracy),
            Some(timing) if timing != (clock, accuracy) => {
                core.change_lane(node, clock, accuracy)?
            }
            Some(_) => {}
        }
        node.clear(Flags::EXPIRED);
        if !core.try_move(node, time) {
            core.set_time(node, time);
        }
        Ok(())
    }

    /// Opens `clock` now, so that a later deadline does not fail for want of a descriptor.
    ///
    /// # Errors
    /// As [`set_deadline`](Self::set_deadline).
    #[inline]
    pub fn open_clock(&self, clock: ClockId) -> Result<()> {
        self.open_core()?.open_clock(clock)
    }

    /// Takes the deadline away. A mark that it has caused stays.
    #[inline]
    pub fn clear_deadline(&self) {
        if self.deadline().is_some() {
            self.ask(|core, node| core.clear_time(node));
        }
    }

    /// The deadline, on the clock that it was set on.
    #[inline]
    pub fn deadline(&self) -> Option<Timestamp<AnyClock>> {
        let time = self.node.has_lane().then(|| self.node.timer.time());
        time.filter(|&time| time != NEVER)
            .map(Timestamp::from_micros)
    }

    /// Takes the deadline away and returns it, if the loop has found it due.
    #[inline]
    pub fn take_expired_deadline(&self) -> Option<Timestamp<AnyClock>> {
        let deadline = self.deadline().filter(|_| self.node.has(Flags::EXPIRED));
        deadline.inspect(|_| self.clear_deadline())
    }

    /// Asks for one [flush](super::Kind::flush) before the loop next sleeps or exits. A loop that
    /// stays busy flushes between batches, once the source is no longer ready.
    pub fn request_flush(&self) {
        self.ask(Core::request_flush);
    }

    /// Has the kind [notice](super::Kind::notice) the next poll, which then does not wait. It is for
    /// events that the kind has to look for, and that could outrank what is ready.
    pub fn request_check(&self) {
        self.ask(Core::request_check);
    }

    /// From a check, has the descriptors polled once more before anything runs. What has
    /// caused the kind's event may have written to a more urgent one since the last poll.
    pub fn repeat_poll(&self) {
        self.ask(|core, _| core.repeats_poll.set(true));
    }

    /// Says whether another thread is at work for the source, and will wake it.
    /// [Simulated time](crate::EventLoop::advance) stands still meanwhile.
    pub fn set_working(&self, working: bool) {
        self.ask(|core, node| core.set_working(node, working));
    }

    /// Reports that the source can get no more events. It turns off, or else is removed or
    /// exits the loop, as its [policy](crate::OnError) would have it for a handler's error.
    pub fn fail(&self, error: impl Into<BoxedError>) {
        self.ask(|core, node| core.give_up(node, error.into(), true));
    }

    /// As [`fail`](Self::fail), but the loop goes on whatever the policy.
    pub fn fail_without_exit(&self, error: impl Into<BoxedError>) {
        self.ask(|core, node| core.give_up(node, error.into(), false));
    }
}

impl<K> Deref for Control<K> {
    type Target = Handle<K>;

    #[inline]
    fn deref(&self) -> &Handle<K> {
        Handle::view(&self.node)
    }
}

impl<K> Clone for Control<K> {
    #[inline]
    fn clone(&self) -> Self {
        Self::wrap(self.node.clone())
    }
}

impl<K> fmt::Debug for Control<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Control").field(&self.id()).finish()
    }
}
