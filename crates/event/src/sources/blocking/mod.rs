//! Work that blocks, done on other threads.

mod job;
mod pool;
mod threads;

use std::cell::{Cell, RefCell};
use std::fmt;

pub(super) use self::job::Job;
pub use self::job::{Cancellation, Panicked};
use self::job::{LoopPool, Work};
use crate::kind::{Control, Kind, RunsOnce};
use crate::{Builder, Enabled, Error, EventLoop, Outcome, Result, SourceKind};

/// A source that waits for work on the loop's pool. See [`EventLoop::blocking`].
pub struct Blocking<T> {
    /// Until the source is first live.
    work: Cell<Option<Work<T>>>,
    /// From then until the handler has had the result.
    job: RefCell<Option<Job<T>>>,
}

impl<T: Send + 'static> Kind for Blocking<T> {
    type Event<'a> = Result<T, Panicked>;
    const KIND: SourceKind = SourceKind::Other("blocking");

    fn started(&self, source: &Control<Self>) -> Result<()> {
        if let Some(work) = self.work.take() {
            self.job.replace(Some(Job::start(source, work)?));
            source.set_working(true);
        } else if let Some(job) = &*self.job.borrow() {
            // It was not told of a result that came meanwhile.
            match job.is_done() {
                true => source.mark_ready(),
                false => source.set_working(true),
            }
        }
        Ok(())
    }

    fn stopped(&self, source: &Control<Self>) {
        source.set_working(false);
    }

    fn removed(&self, _: &Control<Self>) {
        if let Some(job) = self.job.take() {
            job.cancel();
        }
    }

    fn dispatch(
        &self,
        source: &Control<Self>,
        handler: impl FnOnce(Result<T, Panicked>) -> Outcome,
    ) -> Outcome {
        let Some(result) = self.job.borrow().as_ref().and_then(Job::take_result) else {
            return Ok(());
        };
        self.job.take();
        source.set_enabled(Enabled::Off)?;
        handler(result)
    }
}

impl<T: Send + 'static> RunsOnce for Blocking<T> {}

impl<T> fmt::Debug for Blocking<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Blocking").finish_non_exhaustive()
    }
}

impl<S: 'static> EventLoop<S> {
    /// Runs `work` on another thread, and then the handler with its result or its panic.
    ///
    /// ```
    /// let ev = sdevent::EventLoop::<String>::new()?;
    /// ev.set_exit_on_idle(true);
    /// ev.blocking(|_| std::fs::read_to_string("/proc/version"))
    ///     .once(|version, _, result| Ok(*version = result??))?;
    ///
    /// let mut version = String::new();
    /// ev.run(&mut version)?;
    /// assert!(version.starts_with("Linux"));
    /// # Ok::<(), sdevent::Error>(())
    /// ```
    ///
    /// Work joins the queue when its source is first on, and is taken from there in order, whatever the
    /// priorities. [Up to 64](Self::set_blocking_threads) threads start as they are needed, and end after
    /// 10 s without work. The work has the signal mask that the loop's thread had, as on a thread of its
    /// own; an idle thread takes no signal. The source turns off when it has had its result.
    ///
    /// Dropping the source drops work that has not begun, and [tells](Cancellation) work that has.
    /// Nothing waits for that to end, not even dropping the loop.
    /// [Simulated time](Self::advance) stands still until the result is in.
    ///
    /// # Errors
    /// From `attach`: [`Error::Os`] if the pool has no thread and cannot start one, or no descriptor is left.
    pub fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Cancellation) -> T + Send + 'static,
    ) -> Builder<'_, S, Blocking<T>> {
        self.add(Blocking {
            work: Cell::new(Some(Box::new(work))),
            job: RefCell::new(None),
        })
    }

    /// Sets how many threads may do this loop's [blocking](Self::blocking) work at once.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] for zero.
    pub fn set_blocking_threads(&self, limit: usize) -> Result<()> {
        if self.is_forked() {
            return Err(Error::Forked);
        }
        if limit == 0 {
            return Err(Error::InvalidArgument("blocking work needs a thread"));
        }
        LoopPool::of(&self.stateless()).map(|pool| pool.0.set_limit(limit))
    }
}
