//! An instance's state, and starting, stopping and moving its timers.

use std::fmt;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use sdevent::{Accuracy, ClockId, Origin};
use sdevent_clock::Grid;

use super::calls::Calls;
use crate::error::{Error, Failure, Result};
use crate::id::{Counter, Key, Serial, TimerId};
use crate::inbox::Message;
use crate::platform::{Condvar, Mutex, MutexGuard, deadline_after, now};
use crate::thread::TimerThread;
use crate::timetable::{DueTimer, Timetable};

/// What stopping found. In each case the callback is not called again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stopped {
    /// The timer was pending, and its callback has been dropped instead of called.
    Prevented,
    /// The callback had begun. It finishes that call.
    Running,
    /// The timer had already finished or been stopped, or is not this instance's.
    Unknown,
}

/// One call of a timer's callback.
pub(crate) struct Run<'a> {
    pub(crate) instance: &'a Arc<Instance>,
    pub(crate) serial: Serial,
    pub(crate) missed: u64,
}

pub(crate) enum Callback {
    Once(Box<dyn FnOnce(Run) + Send>),
    Repeating(Box<Repeating>),
}

pub(crate) struct Repeating {
    pub(crate) schedule: Schedule,
    pub(crate) call: Box<dyn FnMut(Run) + Send>,
}

pub(crate) enum Schedule {
    FixedRate(Grid),
    FixedDelay(Duration),
}

type Post = dyn Fn(&Arc<Instance>, DueTimer) + Send + Sync;

/// The user's code that belongs to no one timer.
pub(crate) struct Hooks {
    pub(crate) post: Option<Box<Post>>,
    pub(crate) on_failure: Box<dyn Fn(&Failure) + Send + Sync>,
}

pub(crate) struct Instance {
    /// Unique in the process.
    pub(crate) number: u64,
    pub(crate) clock: ClockId,
    origin: Origin,
    state: Mutex<State>,
    pub(super) call_ended: Condvar,
}

pub(super) struct State {
    /// `None` once closed.
    pub(super) open: Option<Open>,
    pub(super) calls: Calls,
    /// Let go of once the instance is closed and its calls have ended.
    pub(super) thread: Option<TimerThread>,
}

pub(super) struct Open {
    pub(super) timetable: Timetable<Callback>,
    pub(super) hooks: Arc<Hooks>,
}

pub(super) type Locked<'a> = MutexGuard<'a, State>;

impl Instance {
    pub(crate) fn new(clock: ClockId, hooks: Hooks, thread: &TimerThread) -> Arc<Self> {
        static NUMBERS: Counter = Counter::starting_at(1);
        let open = Open {
            timetable: Timetable::new(now(clock)),
            hooks: Arc::new(hooks),
        };
        Arc::new(Self {
            number: NUMBERS.next(),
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
        self.wake_thread_if_needed(&mut state);
        Ok(self.id(serial))
    }

    #[inline]
    pub(crate) fn stop(&self, key: Key) -> Stopped {
        let Some(mut state) = self.lock() else {
            return Stopped::Unknown;
        };
        match state.timetable().and_then(|table| table.remove(key)) {
            Some(_callback) => {
                drop(state);
                Stopped::Prevented
            }
            None if state.calls.is_running(key) => Stopped::Running,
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
        self.wake_thread_if_needed(&mut state);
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
    pub(super) fn lock(&self) -> Option<Locked<'_>> {
        let lock = || self.state.lock().unwrap_or_else(PoisonError::into_inner);
        self.origin.is_here().then(lock)
    }

    /// Wakes the thread if its alarm has moved earlier.
    #[inline]
    pub(super) fn wake_thread_if_needed(&self, state: &mut State) {
        if state.timetable().is_some_and(Timetable::must_wake_thread) {
            self.wake_thread(state);
        }
    }

    #[cold]
    pub(super) fn wake_thread(&self, state: &State) {
        if let Some(thread) = &state.thread {
            thread.send(Message::Changed(self.number));
        }
    }
}

impl State {
    #[inline]
    pub(super) fn timetable(&mut self) -> Option<&mut Timetable<Callback>> {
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
