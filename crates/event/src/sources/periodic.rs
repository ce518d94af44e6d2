//! Timers that repeat.

use std::time::Duration;

use sdevent_clock::{Grid, NEVER};

use crate::engine::{Call, NewTimer};
use crate::kind::stands_for;
use crate::{
    Accuracy, Builder, ClockId, Context, Enabled, Error, EventLoop, Handle, Outcome, Result,
    Source, SourceKind,
};

/// A timer that repeats. See [`EventLoop::every`].
#[derive(Debug)]
pub struct Periodic {
    period: Duration,
    accuracy: Accuracy,
    clock: ClockId,
    first: Duration,
    fixed_delay: bool,
}
stands_for!(Periodic, Periodic);

/// One run of a [periodic timer](EventLoop::every).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tick {
    /// How many further ticks came due before this one could run. They are not made up for.
    pub missed: u64,
}

impl<S: 'static> EventLoop<S> {
    /// A timer that fires every `period` from now on, without drift, each time at
    /// most `accuracy` late. After a stall it runs once and reports what it missed.
    pub fn every(&self, period: Duration, accuracy: Accuracy) -> Builder<'_, S, Periodic> {
        let periodic = Periodic {
            period,
            accuracy,
            clock: ClockId::Monotonic,
            first: period,
            fixed_delay: false,
        };
        Builder::new(self, Enabled::On, periodic)
    }
}

impl<S: 'static> Builder<'_, S, Periodic> {
    /// Counts each period from when the handler last returned, instead of keeping a fixed rate.
    pub fn fixed_delay(mut self) -> Self {
        self.kind.fixed_delay = true;
        self
    }

    /// Fires for the first time after `delay`, instead of after one period.
    pub fn first_after(mut self, delay: Duration) -> Self {
        self.kind.first = delay;
        self
    }

    /// Uses another clock than the monotonic one.
    pub fn clock(mut self, clock: ClockId) -> Self {
        self.kind.clock = clock;
        self
    }

    /// Adds the timer.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] for a period under a microsecond, and those of a [single timer](EventLoop::after).
    pub fn attach(
        self,
        mut handler: impl FnMut(&mut S, &Context<S, Periodic>, Tick) -> Outcome + 'static,
    ) -> Result<Source<Periodic>> {
        let Periodic {
            period,
            accuracy,
            clock,
            first,
            fixed_delay,
        } = self.kind;
        if period < Duration::from_micros(1) {
            return Err(Error::InvalidArgument(
                "a period must be at least a microsecond",
            ));
        }
        let first = self
            .options
            .ev
            .core
            .inner()
            .time
            .after(clock, first)
            .ok_or(Error::TimeOverflow)?;
        let mut grid = Grid::new(period);
        let callback = move |call: Call<'_>| {
            let due = call.word;
            Context::enter(call, |state, cx| {
                let source = cx.source();
                let (next, tick) = source.edit(|inner, index| {
                    let missed = grid.advance(due, inner.time.read(clock));
                    inner.set_time(index, grid.deadline());
                    Ok((grid.deadline(), Tick { missed }))
                })?;
                let outcome = handler(state, cx, tick);
                if fixed_delay {
                    // It fails only if the handler has removed the source.
                    _ = source.edit(|inner, index| {
                        if inner.table[index].timer().time() == next {
                            inner.set_time(index, inner.time.after(clock, period).unwrap_or(NEVER));
                        }
                        Ok(())
                    });
                }
                outcome
            })
        };

        self.options.add_timer(
            NewTimer {
                kind: SourceKind::Periodic,
                clock,
                time: first,
                accuracy,
            },
            callback,
        )
    }
}

impl Handle<Periodic> {
    /// Turns the timer on, with its next tick `delay` after this call. Later ticks follow from that one.
    ///
    /// # Errors
    /// [`Error::TimeOverflow`].
    pub fn restart(&self, delay: Duration) -> Result<()> {
        self.edit(|inner, index| inner.restart_timer(index, delay, Enabled::On))
    }
}
