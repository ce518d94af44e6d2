//! What an instance's handles, its thread and its expiries share.
//!
//! Invariants:
//! - No user code runs under the lock, destructors included.
//! - User code that the service starts is listed in [`Calls`] until it has
//!   returned and been dropped, and none starts once the instance is closed.
//! - A forked child never takes the lock, which a thread that it lacks may hold.

mod calls;
mod closing;
mod firing;

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use sdevent::{Accuracy, ClockId, Origin};

use self::calls::Calls;
use crate::callback::Callback;
use crate::id::{Name, Serial};
use crate::platform::{Condvar, Mutex, MutexGuard, deadline_after, now};
use crate::thread::Message;
use crate::timetable::Timetable;
use crate::{Error, Expiry, Failure, Result, Stopped, TimerId, TimerThread};

/// The user's code that belongs to no one timer.
pub(crate) struct Hooks {
    pub(crate) post: Option<Box<dyn Fn(Expiry) + Send + Sync>>,
    pub(crate) on_failure: Box<dyn Fn(&Failure) + Send + Sync>,
}

pub(crate) struct Instance {
    /// Unique in the process.
    pub(crate) number: u64,
    pub(crate) clock: ClockId,
    origin: Origin,
    state: Mutex<State>,
    call_ended: Condvar,
}

struct State {
    /// `None` once closed.
    open: Option<Open>,
    calls: Calls,
    /// Let go of once the instance is closed and its calls have ended.
    thread: Option<TimerThread>,
}

struct Open {
    timetable: Timetable<Callback>,
    hooks: Arc<Hooks>,
}

type Locked<'a> = MutexGuard<'a, State>;

impl Instance {
    pub(crate) fn new(clock: ClockId, hooks: Hooks, thread: &TimerThread) -> Arc<Self> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let open = Open {
            timetable: Timetable::new(now(clock)),
            hooks: Arc::new(hooks),
        };
        Arc::new(Self {
            number: MADE.fetch_add(1, Relaxed) + 1,
            clock,
            origin: thread.origin(),
            state: Mutex::new(State {
                open: Some(open),
                calls: Calls::default(),
                thread: Some(thread.clone()),
            }),
            call_ended: Condvar::new(),
        })
    }

    /// Unlocking must be its last use of `self`, which in C the new timer may free at once.
    #[inline(always)]
    pub(crate) fn start(
        &self,
        delay: Duration,
        accuracy: Accuracy,
        callback: Callback,
    ) -> Result<TimerId> {
        let deadline = deadline_after(self.clock, delay);
        let mut state = self.lock().ok_or(Error::Forked)?;
        let timetable = state.timetable().ok_or(Error::Destroyed)?;
        let serial = timetable.add(deadline, accuracy, callback);
        self.pass_on_news(&mut state);
        Ok(self.id(serial))
    }

    #[inline]
    pub(crate) fn stop(&self, name: Name) -> Stopped {
        let Some(mut state) = self.lock() else {
            return Stopped::Unknown;
        };
        match state.timetable().and_then(|table| table.remove(name)) {
            Some(_callback) => {
                drop(state);
                Stopped::Prevented
            }
            None if state.calls.is_running(name) => Stopped::Running,
            None => Stopped::Unknown,
        }
    }

    #[inline]
    pub(crate) fn reschedule(&self, serial: Serial, delay: Duration) -> bool {
        let deadline = deadline_after(self.clock, delay);
        let Some(mut state) = self.lock() else {
            return false;
        };
        let timetable = state.timetable();
        let known = timetable.is_some_and(|table| table.reschedule(serial, deadline));
        self.pass_on_news(&mut state);
        known
    }

    pub(crate) fn pending(&self) -> usize {
        let count = self
            .lock()
            .and_then(|mut state| Some(state.timetable()?.len()));
        count.unwrap_or(0)
    }

    #[inline]
    pub(crate) fn id(&self, serial: Serial) -> TimerId {
        TimerId {
            instance: self.number,
            serial,
        }
    }

    /// `None` in a forked child.
    #[inline]
    fn lock(&self) -> Option<Locked<'_>> {
        let lock = || self.state.lock().unwrap_or_else(PoisonError::into_inner);
        self.origin.is_here().then(lock)
    }

    /// Wakes the thread if its alarm has moved earlier.
    #[inline]
    fn pass_on_news(&self, state: &mut State) {
        if state.timetable().is_some_and(Timetable::take_news) {
            self.wake_thread(state);
        }
    }

    #[cold]
    fn wake_thread(&self, state: &State) {
        if let Some(thread) = &state.thread {
            thread.send(Message::Changed(self.number));
        }
    }
}

impl State {
    #[inline]
    fn timetable(&mut self) -> Option<&mut Timetable<Callback>> {
        self.open.as_mut().map(|open| &mut open.timetable)
    }
}

impl fmt::Debug for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Instance")
            .field("number", &self.number)
            .field("clock", &self.clock)
            .finish_non_exhaustive()
    }
}
