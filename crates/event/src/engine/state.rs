//! What a loop consists of, and finding its sources and their settings.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::os::fd::OwnedFd;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use sdevent_clock::Due;
use sdevent_prioq::Heap;

use super::extras::{Extras, FailureHook};
use super::flushes::Flushes;
use super::poller::Poller;
use super::ready::{Queue, Ready};
use super::timers::Timers;
use super::watchdog::Watchdog;
use crate::node::{Flags, NodeRef, Pooled};
use crate::sys::clock::Timekeeper;
use crate::sys::{Inbox, Letter, Origin};
use crate::types::{
    Error, Failure, NumberMap, Result, SlowHandler, SourceId, SourceName, State, Statistics,
};

/// What a loop and all its handles share.
pub(crate) type Core = Pooled<Parts>;
pub(crate) type Node = NodeRef<Parts>;

/// How many sources may join batches between two full polls.
pub(super) const MOST_JOINS: u32 = 32;

/// What the next iteration must do besides running the next member of the batch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Attention {
    None,
    Watchdog,
    /// The batch is over. Otherwise, and if a source joins it after all, it is `None` or `Watchdog`.
    BatchOver,
    Full,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Life {
    Open,
    Finished,
    Dropped,
}

/// A failure that has been acted on, and that the program has yet to hear of.
pub(super) struct Unreported {
    pub(super) failure: Arc<Failure>,
    pub(super) node: Node,
    pub(super) callback: Option<FailureHook<Parts>>,
}

/// Least recently prepared first, then by priority and age.
pub(super) type Preparers = Heap<(u64, i64, u64), (Node, Rc<Extras<Parts>>)>;

type ErrorHook = Rc<dyn Fn(&Failure)>;
type SlowHook = Rc<dyn Fn(&SlowHandler)>;

pub(crate) struct Parts {
    pub(super) attention: Cell<Attention>,
    /// The priority of the batch that needs no attention. Anything more urgent calls for it.
    pub(super) batch_priority: Cell<i64>,
    origin: Origin,
    pub(super) life: Cell<Life>,
    pub(super) phase: Cell<State>,
    /// A call that runs the loop is under way.
    pub(crate) is_running: Cell<bool>,
    pub(crate) is_stateless: bool,
    pub(crate) iteration: Cell<u64>,
    pub(crate) time: Timekeeper,
    pub(super) last_serial: Cell<u64>,

    pub(super) ready: RefCell<Ready<Parts>>,
    pub(super) joins_left: Cell<u32>,
    pub(super) idle_posts: RefCell<Queue<Parts>>,
    /// Cleared whenever the idle posts are marked.
    pub(super) may_have_idle_posts: Cell<bool>,
    pub(super) exits: RefCell<Ready<Parts>>,
    pub(super) preparers: RefCell<Preparers>,
    pub(super) extras: RefCell<NumberMap<u32, Rc<Extras<Parts>>>>,
    /// The sources that are held back, by when that ends: first those that are not worth waking up for.
    pub(super) held_back: RefCell<[BTreeMap<(u64, u64), Node>; 2]>,
    pub(super) flushes: RefCell<Flushes>,
    pub(super) checks: RefCell<VecDeque<SourceId>>,

    pub(super) poller: RefCell<Poller<Parts>>,
    /// Kept here so that it can be lent out for as long as any handle lives.
    pub(super) lent_host_fd: OnceCell<Rc<OwnedFd>>,
    /// Some source has had a policy under which it can rest, as none of C's has.
    pub(super) may_rest: Cell<bool>,
    /// The loop has a host, and wakes it for rests and for what is changed while it waits.
    pub(super) wakes_host: Cell<bool>,
    pub(super) inbox: OnceCell<Arc<Inbox>>,
    /// The waker that goes from one future to the next, until one of them keeps it.
    pub(crate) spare_letter: Cell<Option<Arc<Letter>>>,
    /// The last poll saw only sources more urgent than this, unless it is `None`.
    pub(super) partial_poll_limit: Cell<Option<i64>>,
    /// A descriptor has reported or a source has been released. Even if that gave
    /// no handler an event, the next poll may.
    pub(crate) needs_another_poll: Cell<bool>,
    /// A kind wants the descriptors polled once more before anything runs.
    pub(crate) repeats_poll: Cell<bool>,

    pub(super) timers: RefCell<Timers>,
    pub(super) due: Cell<Vec<Due>>,
    /// Due timers that a check for more urgent ones came across. They wait for
    /// the next full poll, so that descriptors still go before them.
    pub(super) parked_timers: RefCell<Vec<SourceId>>,
    /// No parked timer is more urgent.
    pub(super) parked_priority: Cell<Option<i64>>,
    /// A host was woken early, since the wake-up time was not known yet.
    pub(super) is_behind: Cell<bool>,
    /// The last iteration found nothing queued, yet did not arm.
    pub(super) skipped_arming: Cell<bool>,
    pub(super) watchdog: RefCell<Option<Watchdog>>,
    /// When the watchdog is next due to be fed.
    pub(super) next_ping: Cell<Option<u64>>,

    pub(crate) exit_code: Cell<Option<i32>>,
    pub(crate) exit_on_idle: Cell<bool>,
    /// The failure that made the loop exit.
    pub(super) fatal: RefCell<Option<Arc<Failure>>>,
    /// Active sources, but for helpers and for post and exit sources, which need others to run.
    pub(super) awake: Cell<usize>,
    /// Sources that another thread is at work for.
    pub(crate) working: Cell<usize>,

    pub(super) unreported: RefCell<VecDeque<Unreported>>,
    pub(crate) error_hook: RefCell<Option<ErrorHook>>,
    /// Reports that stderr had no room for: in all, and since the last that it took.
    pub(crate) dropped_reports: Cell<(u64, u64)>,
    pub(crate) times_handlers: Cell<bool>,
    pub(crate) statistics: RefCell<Statistics>,
    pub(crate) slow_hook: RefCell<Option<(Duration, SlowHook)>>,
    /// What the sources of one kind share.
    pub(crate) shared: RefCell<Vec<(std::any::TypeId, Weak<dyn Any>)>>,
    /// The monotonic times at which simulated time woke the loop.
    pub(crate) wakeups: RefCell<Vec<u64>>,
}

impl Core {
    pub(crate) fn create(time: Timekeeper, is_stateless: bool) -> Result<Rc<Self>> {
        let mut poller = Poller::default();
        poller.open()?;
        Ok(Self::new(Parts {
            attention: Cell::new(Attention::Full),
            origin: Origin::here()?,
            life: Cell::new(Life::Open),
            phase: Cell::new(State::Initial),
            poller: RefCell::new(poller),
            is_stateless,
            time,
            batch_priority: Cell::default(),
            is_running: Cell::default(),
            iteration: Cell::default(),
            last_serial: Cell::default(),
            ready: RefCell::default(),
            joins_left: Cell::default(),
            idle_posts: RefCell::default(),
            may_have_idle_posts: Cell::default(),
            exits: RefCell::default(),
            preparers: RefCell::default(),
            extras: RefCell::default(),
            held_back: RefCell::default(),
            flushes: RefCell::default(),
            checks: RefCell::default(),
            lent_host_fd: OnceCell::new(),
            may_rest: Cell::default(),
            wakes_host: Cell::default(),
            inbox: OnceCell::new(),
            spare_letter: Cell::default(),
            partial_poll_limit: Cell::default(),
            needs_another_poll: Cell::default(),
            repeats_poll: Cell::default(),
            timers: RefCell::default(),
            due: Cell::default(),
            parked_timers: RefCell::default(),
            parked_priority: Cell::default(),
            is_behind: Cell::default(),
            skipped_arming: Cell::default(),
            watchdog: RefCell::default(),
            next_ping: Cell::default(),
            exit_code: Cell::default(),
            exit_on_idle: Cell::default(),
            fatal: RefCell::default(),
            awake: Cell::default(),
            working: Cell::default(),
            unreported: RefCell::default(),
            error_hook: RefCell::default(),
            dropped_reports: Cell::default(),
            times_handlers: Cell::default(),
            statistics: RefCell::default(),
            slow_hook: RefCell::default(),
            shared: RefCell::default(),
            wakeups: RefCell::default(),
        }))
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

    /// Refuses a loop that has been dropped, or belongs to another process.
    #[inline]
    pub(crate) fn check_exists(&self) -> Result<()> {
        if self.life.get() == Life::Dropped || self.is_forked() {
            Err(self.refusal())
        } else {
            Ok(())
        }
    }

    /// Also refuses one that has finished.
    #[inline]
    pub(crate) fn check_open(&self) -> Result<()> {
        if self.is_open() {
            Ok(())
        } else {
            Err(self.refusal())
        }
    }

    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.life.get() == Life::Open && !self.is_forked()
    }

    #[cold]
    fn refusal(&self) -> Error {
        match self.life.get() {
            _ if self.is_forked() => Error::Forked,
            Life::Dropped => Error::LoopDropped,
            _ => Error::Finished,
        }
    }

    #[inline]
    pub(super) fn need_attention(&self) {
        self.attention.set(Attention::Full);
    }

    /// Nothing but the watchdog needs attention while the batch lasts.
    #[inline]
    pub(super) fn need_no_attention(&self) {
        self.attention.set(if self.has_watchdog() {
            Attention::Watchdog
        } else {
            Attention::None
        });
    }

    /// Something has begun to wait at `priority`, which a batch may have to check from now on.
    #[inline]
    pub(super) fn need_attention_for(&self, priority: i64) {
        if priority < self.batch_priority.get() {
            self.need_attention();
        }
    }

    /// It only sets two cells, so that a C signal handler can call it at any moment.
    pub(crate) fn exit(&self, code: i32) {
        self.exit_code.set(Some(code));
        self.need_attention();
    }

    /// The source `id`, unless it has been removed.
    #[inline]
    pub(crate) fn find(&self, id: SourceId) -> Option<Node> {
        Node::at(self, id.slot).filter(|node| node.serial == id.serial && !node.has(Flags::REMOVED))
    }

    /// About how many sources there are: each node, even a removed source's, holds a reference.
    pub(crate) fn count_nodes(self: &Rc<Self>) -> usize {
        Rc::strong_count(self)
    }

    /// Every source, helpers included, oldest first.
    pub(crate) fn nodes(&self) -> Vec<Node> {
        let slots: Vec<_> = self.headers().slots().collect();
        let nodes = slots.into_iter().filter_map(|slot| Node::at(self, slot));
        let nodes = nodes.filter(|node| !node.has(Flags::REMOVED));
        let mut by_age: Vec<_> = nodes.map(|node| (node.serial, node)).collect();
        by_age.sort_unstable_by_key(|&(serial, _)| serial);
        by_age.into_iter().map(|(_, node)| node).collect()
    }

    #[inline]
    pub(crate) fn extras_if_any(&self, node: &Node) -> Option<Rc<Extras<Parts>>> {
        node.has(Flags::HAS_EXTRAS).then(|| self.extras(node))
    }

    /// The source's extras, made if need be.
    #[inline(never)]
    pub(crate) fn extras(&self, node: &Node) -> Rc<Extras<Parts>> {
        node.set(Flags::HAS_EXTRAS);
        Rc::clone(self.extras.borrow_mut().entry(node.slot()).or_default())
    }

    pub(crate) fn name(&self, node: &Node) -> SourceName {
        let description = self
            .extras_if_any(node)
            .map(|extras| extras.description.borrow().clone());
        SourceName {
            id: node.id(),
            kind: node.class().kind,
            description: description.filter(|text| !text.is_empty()),
        }
    }

    #[inline(always)]
    pub(crate) fn priority(&self, node: &Node) -> i64 {
        match node.narrow_priority.get() {
            i32::MIN => self.wide_priority(node),
            narrow => narrow.into(),
        }
    }

    #[cold]
    fn wide_priority(&self, node: &Node) -> i64 {
        self.extras(node).wide_priority.get()
    }

    #[inline(always)]
    pub(super) fn store_priority(&self, node: &Node, priority: i64) {
        node.narrow_priority
            .set(i32::try_from(priority).unwrap_or(i32::MIN));
        if node.narrow_priority.get() == i32::MIN {
            self.extras(node).wide_priority.set(priority);
        }
    }
}
