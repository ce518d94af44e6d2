//! One piece of work on its loop's pool, for any kind that has some.

use std::any::Any;
use std::fmt;
use std::mem::replace;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use super::pool::{Pool, Task};
use super::threads::lock;
use crate::kind::{Control, Kind, Remote};
use crate::sys::SignalMask;
use crate::{EventLoop, Outcome, Priority, Result, SourceKind};

const DEFAULT_THREADS: usize = 64;

/// How [blocking work](EventLoop::blocking) learns that nobody wants its result any more.
#[derive(Debug)]
pub struct Cancellation(AtomicBool);

impl Cancellation {
    /// Whether the work's source has been dropped or removed.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// A panic in [blocking work](EventLoop::blocking), as an error.
#[derive(thiserror::Error)]
#[error("the blocking work panicked: {}", self.message())]
pub struct Panicked(Mutex<Box<dyn Any + Send>>);

impl Panicked {
    /// What [`resume_unwind`](std::panic::resume_unwind) takes, to panic on the loop's thread too.
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn message(&self) -> String {
        let payload = lock(&self.0);
        let formatted = payload.downcast_ref().map(String::as_str);
        let text = formatted.or_else(|| payload.downcast_ref().copied());
        text.unwrap_or("no message").into()
    }
}

impl fmt::Debug for Panicked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(crate) type Work<T> = Box<dyn FnOnce(&Cancellation) -> T + Send>;

enum Stage<T> {
    Queued(Work<T>),
    Done(Result<T, Panicked>),
    /// It is running, has been cancelled, or has given its result up.
    Empty,
}

struct Shared<T> {
    stage: Mutex<Stage<T>>,
    cancellation: Cancellation,
    remote: Remote,
    /// That of the loop's thread, since a command that the work starts inherits it.
    mask: SignalMask,
}

/// A [`Shared`] of any type.
pub(super) trait Runnable: Send + Sync {
    fn run(&self);
    fn cancellation(&self) -> &Cancellation;
}

impl<T: Send> Runnable for Shared<T> {
    fn run(&self) {
        let Stage::Queued(work) = replace(&mut *lock(&self.stage), Stage::Empty) else {
            return;
        };
        self.mask.adopt();
        let result = catch_unwind(AssertUnwindSafe(|| work(&self.cancellation)));
        *lock(&self.stage) = Stage::Done(result.map_err(|panic| Panicked(Mutex::new(panic))));
        self.remote.wake();
    }

    fn cancellation(&self) -> &Cancellation {
        &self.cancellation
    }
}

impl Task for Arc<dyn Runnable> {
    fn run(self) {
        // An unwanted result is dropped here, and its destructor may panic.
        _ = catch_unwind(AssertUnwindSafe(move || Runnable::run(&*self)));
    }

    fn is_cancelled(&self) -> bool {
        self.cancellation().is_cancelled()
    }
}

/// Work that has been handed to the pool, and that wakes its source when it is done.
///
/// Dropping it takes no lock, which a forked child may have inherited locked.
pub(crate) struct Job<T>(Arc<Shared<T>>);

impl<T: Send + 'static> Job<T> {
    pub(crate) fn start<K>(source: &Control<K>, work: Work<T>) -> Result<Self> {
        let shared = Arc::new(Shared {
            stage: Mutex::new(Stage::Queued(work)),
            cancellation: Cancellation(AtomicBool::new(false)),
            remote: source.remote()?,
            mask: SignalMask::of_this_thread(),
        });
        LoopPool::of(source.ev())?.0.submit(shared.clone())?;
        Ok(Self(shared))
    }

    pub(crate) fn is_done(&self) -> bool {
        matches!(*lock(&self.0.stage), Stage::Done(_))
    }

    pub(crate) fn take_result(&self) -> Option<Result<T, Panicked>> {
        let mut stage = lock(&self.0.stage);
        match replace(&mut *stage, Stage::Empty) {
            Stage::Done(result) => Some(result),
            other => {
                *stage = other;
                None
            }
        }
    }

    /// Drops the work at once if it has not begun.
    pub(crate) fn cancel(self) {
        // The pool may drop a cancelled job while it is locked, so the work leaves first.
        let _unwanted = replace(&mut *lock(&self.0.stage), Stage::Empty);
        self.0.cancellation.0.store(true, Relaxed);
    }
}

/// Each loop has a pool of its own, so a forked child's new loop inherits no lock and misses no thread.
pub(super) struct LoopPool(pub(super) Pool<Arc<dyn Runnable>>);

impl LoopPool {
    pub(super) fn of(ev: &EventLoop) -> Result<Rc<Self>> {
        if let Some(pool) = ev.find_shared() {
            return Ok(pool);
        }
        let pool = ev.shared(|| Self(Pool::new(DEFAULT_THREADS)));
        ev.add_helper(Keeper(Rc::clone(&pool)), Priority::NORMAL)?
            .float();
        Ok(pool)
    }
}

/// The helper that keeps the pool for as long as the loop lasts.
struct Keeper(Rc<LoopPool>);

impl Kind for Keeper {
    type Event<'a> = ();
    const KIND: SourceKind = SourceKind::Other("pool");

    fn removed(&self, _: &Control<Self>) {
        self.0.0.set_limit(0);
    }

    fn dispatch(&self, _: &Control<Self>, _: impl FnOnce(()) -> Outcome) -> Outcome {
        Ok(())
    }
}
