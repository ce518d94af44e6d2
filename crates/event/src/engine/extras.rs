//! The settings that most sources do without, kept out of their nodes.

use std::cell::{Cell, RefCell};
use std::os::fd::RawFd;
use std::rc::Rc;

use sdevent_clock::micros_rounded_up;

use crate::node::{ErasedState, NodeRef};
use crate::types::{Events, Failure, HandlerTimes, Outcome, RateLimit};

/// A prepare or expiry callback. It is shared so that it can replace itself while it runs.
pub(crate) type Hook<O> = Rc<RefCell<dyn FnMut(&NodeRef<O>, &mut ErasedState<'_>) -> Outcome>>;

pub(crate) type FailureHook<O> =
    Rc<RefCell<dyn FnMut(&NodeRef<O>, &mut ErasedState<'_>, &Failure)>>;

/// One of the descriptors of an open kind.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct OpenWatch {
    pub(super) fd: RawFd,
    pub(super) events: Events,
    /// Only full polls look at it, whatever the source's priority.
    pub(super) in_background: bool,
}

/// The runs that a rate limit has counted.
#[derive(Default, Clone, Copy)]
pub(super) struct Count {
    pub(super) window_end: u64,
    /// 0 if no window is open.
    runs: u32,
}

impl Count {
    /// The count after one more run, unless `limit` forbids it.
    pub(super) fn with_run(mut self, limit: RateLimit, now: u64) -> Option<Self> {
        if self.runs == 0 || now > self.window_end {
            self = Self {
                window_end: now.saturating_add(micros_rounded_up(limit.interval)),
                runs: 0,
            };
        }
        (self.runs < limit.burst).then(|| Self {
            runs: self.runs + 1,
            ..self
        })
    }
}

pub(crate) struct Extras<O: 'static> {
    pub(crate) description: RefCell<String>,
    pub(super) wide_priority: Cell<i64>,
    pub(super) watches: RefCell<Vec<OpenWatch>>,
    pub(crate) times: Cell<HandlerTimes>,

    pub(crate) ratelimit: Cell<Option<RateLimit>>,
    pub(super) count: Cell<Count>,
    pub(crate) expiry: RefCell<Option<Hook<O>>>,
    /// While it is held back: until when, and whether for failing rather than by its rate limit.
    pub(super) held_until: Cell<u64>,
    pub(crate) is_resting: Cell<bool>,
    /// How often in a row it has failed and stayed ready.
    pub(super) failures: Cell<u32>,
    /// The last of those failures was not the handler's.
    pub(super) callback_failed_last: Cell<bool>,
    pub(crate) on_failure: RefCell<Option<FailureHook<O>>>,

    pub(super) prepare: RefCell<Option<Hook<O>>>,
    /// Outlives the callback, so that clearing and setting it cannot make it run twice in an iteration.
    pub(super) last_prepared: Cell<u64>,
    /// Its place among the sources whose prepare callback runs, while it is one of them.
    pub(super) prepare_position: Cell<Option<usize>>,
}

impl<O> Default for Extras<O> {
    fn default() -> Self {
        Self {
            description: RefCell::default(),
            wide_priority: Cell::default(),
            watches: RefCell::default(),
            times: Cell::default(),
            ratelimit: Cell::default(),
            count: Cell::default(),
            expiry: RefCell::default(),
            held_until: Cell::default(),
            is_resting: Cell::default(),
            failures: Cell::default(),
            callback_failed_last: Cell::default(),
            on_failure: RefCell::default(),
            prepare: RefCell::default(),
            last_prepared: Cell::default(),
            prepare_position: Cell::default(),
        }
    }
}
