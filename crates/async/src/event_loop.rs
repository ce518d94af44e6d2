//! What a loop can do with tasks, from outside them.

use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use sdevent::{
    Builder, ClockId, Error, EventLoop, Exit, LoopHandle, Monotonic, Outcome, Timestamp,
};

use crate::task::{TaskBuilderExt, TaskKind};

/// The loop's methods for tasks.
pub trait EventLoopExt<S> {
    /// A task with the settings of any source. Its builder ends with [`spawn`](TaskBuilderExt::spawn).
    ///
    /// ```
    /// use std::time::Duration;
    /// use sdevent::{EventLoop, Priority};
    /// use sdevent_async::{prelude::*, sleep, with_state};
    ///
    /// const HOUR: Duration = Duration::from_secs(60 * 60);
    /// let (ev, mut sweeps) = (EventLoop::<u32>::simulated()?, 0);
    /// let _sweeper = ev.task().priority(Priority::IDLE).description("sweeper").spawn::<()>(async {
    ///     loop {
    ///         sleep(HOUR).await?;
    ///         with_state(|sweeps: &mut u32| *sweeps += 1)?;
    ///     }
    /// })?;
    ///
    /// ev.advance(&mut sweeps, 24 * HOUR)?;
    /// assert_eq!(sweeps, 24);
    /// # Ok::<(), sdevent::Error>(())
    /// ```
    fn task(&self) -> Builder<'_, S, TaskKind>;

    /// Runs the loop until `future`, as a task, has finished. Other sources stay, and the loop can run again.
    /// Simulated time does not pass meanwhile; spawn a task and [`advance`](EventLoop::advance) instead.
    ///
    /// # Errors
    /// The future's; [`Error::Finished`] if the loop exits first; and those of [`EventLoop::run`].
    fn block_on<T: 'static>(
        &self,
        state: &mut S,
        future: impl Future<Output = Outcome<T>> + 'static,
    ) -> Outcome<T>;

    /// The time on the loop's clock that is as far ahead as `instant`. An instant that has passed gives the present.
    /// It errs late, by the microsecond or so that reading both clocks takes.
    fn timestamp_of(&self, instant: Instant) -> Timestamp;

    /// The reverse of [`timestamp_of`](Self::timestamp_of). It is `None` for [`Timestamp::NEVER`].
    fn instant_of(&self, time: Timestamp) -> Option<Instant>;
}

impl<S: 'static> EventLoopExt<S> for EventLoop<S> {
    #[inline]
    fn task(&self) -> Builder<'_, S, TaskKind> {
        TaskKind::builder(self)
    }

    fn block_on<T: 'static>(
        &self,
        state: &mut S,
        future: impl Future<Output = Outcome<T>> + 'static,
    ) -> Outcome<T> {
        let mut task = self.task().description("main").spawn(future)?;
        // Being awaited, it keeps its error from the error hook.
        let mut cx = Context::from_waker(Waker::noop());
        loop {
            if let Poll::Ready(result) = Pin::new(&mut task).poll(&mut cx) {
                return result;
            }
            while !task.is_finished() {
                if self.exit_code().is_some() {
                    self.run(state)?;
                    return Err(Error::Finished.into());
                }
                self.run_once(state, None)?;
            }
        }
    }

    fn timestamp_of(&self, instant: Instant) -> Timestamp {
        let ahead = instant.saturating_duration_since(Instant::now());
        Timestamp::from_micros(self.time_after(ClockId::Monotonic, ahead).as_micros())
    }

    fn instant_of(&self, time: Timestamp) -> Option<Instant> {
        let ahead = (time != Timestamp::NEVER).then(|| time - self.read_clock::<Monotonic>())?;
        Instant::now().checked_add(ahead)
    }
}

/// Makes `main` one async function: runs it on a new loop, which exits when it returns.
/// Exit sources then run, and other tasks are dropped. For a loop with state, see [`block_on`](EventLoopExt::block_on).
///
/// The code is 0, unless something has called [`exit`](EventLoop::exit), which also cuts `main` short.
///
/// # Errors
/// That of `main`, and those of [`EventLoop::new`] and [`EventLoop::run`].
pub fn run(main: impl AsyncFnOnce(LoopHandle) -> Outcome + 'static) -> Outcome<Exit> {
    let (ev, outcome) = (EventLoop::new()?, Rc::new(Cell::new(Ok(()))));
    let (handle, result) = (ev.handle(), Rc::clone(&outcome));
    let _main = ev.task().description("main").spawn(async move {
        let outcome = main(handle.clone()).await;
        let code = handle.exit_code().unwrap_or(outcome.is_err().into());
        result.set(outcome);
        Ok(handle.exit(code)?)
    })?;
    let exit = ev.run(&mut ())?;
    outcome.replace(Ok(())).map(|()| exit)
}
