//! An instance as programs hold it.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use sdevent::ClockId;

use crate::id::{Key, Serial, TimerId};
use crate::instance::{Instance, Stopped};

/// An independent set of timers. Its calls are those of [`ServiceHandle`], which it derefs to.
///
/// Clones share the instance, and dropping the last one [destroys](ServiceHandle::destroy) it.
/// A callback that owns a clone thus keeps the instance alive for as long as its timer
/// lives. To avoid that, use its [`Context`](crate::Context) or a [`handle`](Self::handle).
#[derive(Debug, Clone)]
pub struct TimerService {
    handle: ServiceHandle,
    _owner: Arc<DestroysOnDrop>,
}

#[derive(Debug)]
struct DestroysOnDrop(ServiceHandle);

impl Drop for DestroysOnDrop {
    fn drop(&mut self) {
        self.0.destroy();
    }
}

impl TimerService {
    /// A reference to this instance that does not keep it alive.
    pub fn handle(&self) -> ServiceHandle {
        self.handle.clone()
    }

    pub(crate) fn owning(instance: Arc<Instance>) -> Self {
        let handle = ServiceHandle(instance);
        Self {
            _owner: Arc::new(DestroysOnDrop(handle.clone())),
            handle,
        }
    }
}

impl Deref for TimerService {
    type Target = ServiceHandle;

    #[inline]
    fn deref(&self) -> &ServiceHandle {
        &self.handle
    }
}

/// A reference to a [`TimerService`] that does not keep it alive.
///
/// Once the instance is destroyed, and in a forked child, starting fails and there are no timers.
#[derive(Debug, Clone)]
pub struct ServiceHandle(pub(crate) Arc<Instance>);

impl ServiceHandle {
    /// Stops a timer, without waiting for its callback if that is running.
    #[inline]
    pub fn stop(&self, id: TimerId) -> Stopped {
        self.own(id)
            .map_or(Stopped::Unknown, |serial| self.0.stop(Key::Serial(serial)))
    }

    /// Like [`stop`](Self::stop), for a timer that is known by its [number](TimerId::number).
    #[inline]
    pub fn stop_by_number(&self, number: i32) -> Stopped {
        self.0.stop(Key::Number(number as u32))
    }

    /// Stops a timer, and waits until a running callback has returned and been dropped.
    ///
    /// It never waits on itself: not inside that callback, nor inside another of
    /// this instance that the callback is waiting for.
    pub fn stop_and_wait(&self, id: TimerId) -> Stopped {
        let stopped = self.stop(id);
        if stopped == Stopped::Running {
            self.0.wait_for(id.serial);
        }
        stopped
    }

    /// Makes a timer run next `delay` after this call. Later ticks of a periodic
    /// one follow from there, also if its callback is running.
    ///
    /// Returns `false` if it is too late: the timer has been stopped, or is a
    /// one-shot whose callback has begun.
    #[inline]
    #[must_use = "the timer may have fired already"]
    pub fn reschedule(&self, id: TimerId, delay: Duration) -> bool {
        self.own(id)
            .is_some_and(|serial| self.0.reschedule(serial, delay))
    }

    /// How many timers have a call still to come.
    pub fn pending(&self) -> usize {
        self.0.pending()
    }

    /// The clock that delays and periods are measured on.
    pub fn clock(&self) -> ClockId {
        self.0.clock
    }

    /// Cancels every timer, refuses new ones, and waits for running callbacks.
    /// By its return they have all been dropped, and so have the hooks.
    ///
    /// Like [`stop_and_wait`](Self::stop_and_wait), it never waits on itself. Inside a
    /// callback it waits only for posted ones on other threads, and none starts afterwards.
    /// Calling it again does no harm.
    pub fn destroy(&self) {
        self.0.destroy();
    }

    #[inline]
    fn own(&self, id: TimerId) -> Option<Serial> {
        (id.instance == self.0.number).then_some(id.serial)
    }
}
