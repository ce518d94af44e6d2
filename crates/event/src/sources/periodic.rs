//! Timers that repeat.

use std::cell::RefCell;
use std::time::Duration;

use sdevent_clock::Grid;

use crate::kind::{Control, Kind};
use crate::{
    Accuracy, Builder, ClockId, Enabled, Error, EventLoop, Handle, Outcome, Result, SourceKind,
    Timestamp,
};

/// A timer that repeats. See [`EventLoop::every`].
#[derive(Debug)]
pub struct Periodic {
    grid: RefCell<Grid>,
    period: Duration,
    accuracy: Accuracy,
    clock: ClockId,
    first: Duration,
    fixed_delay: bool,
}

impl Periodic {
    fn set_after(&self, source: &Control<Self>, delay: Duration) -> Result<()> {
        source.set_deadline_on(
            self.clock,
            source.ev().time_after(self.clock, delay),
            self.accuracy,
        )
    }
}

impl Kind for Periodic {
    type Event<'a> = Tick;
    const KIND: SourceKind = SourceKind::Periodic;

    fn added(&self, source: &Control<Self>) -> Result<()> {
        self.set_after(source, self.first)
    }

    #[inline]
    fn dispatch(&self, source: &Control<Self>, handler: impl FnOnce(Tick) -> Outcome) -> Outcome {
        let Some(due) = source.take_expired_deadline() else {
            return Ok(());
        };
        let now = source.ev().time_after(self.clock, Duration::ZERO);
        let missed = self
            .grid
            .borrow_mut()
            .advance(due.as_micros(), now.as_micros());
        let next = Timestamp::from_micros(self.grid.borrow().deadline());
        source.set_deadline_on(self.clock, next, self.accuracy)?;
        let outcome = handler(Tick { missed });
        if self.fixed_delay && source.deadline() == Some(next) {
            // It fails only if the handler has removed the source.
            _ = self.set_after(source, self.period);
        }
        outcome
    }
}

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
    ///
    /// The slack is cut to half the period, so that it never costs a tick.
    ///
    /// # Errors
    /// From `attach`: [`Error::InvalidArgument`] for a period under a microsecond, and those of a
    /// [single timer](Self::after).
    pub fn every(&self, period: Duration, accuracy: Accuracy) -> Builder<'_, S, Periodic> {
        let periodic = Periodic {
            grid: RefCell::new(Grid::new(period)),
            period,
            accuracy: accuracy.min(Accuracy::within(period / 2)),
            clock: ClockId::Monotonic,
            first: period,
            fixed_delay: false,
        };
        let too_short = Error::InvalidArgument("a period must be at least a microsecond");
        self.try_add(
            (period >= Duration::from_micros(1))
                .then_some(periodic)
                .ok_or(too_short),
        )
    }
}

impl<S: 'static> Builder<'_, S, Periodic> {
    /// Counts each period from when the handler last returned, instead of keeping a fixed rate.
    pub fn fixed_delay(self) -> Self {
        self.configure(|periodic| periodic.fixed_delay = true)
    }

    /// Fires for the first time after `delay`, instead of after one period.
    pub fn first_after(self, delay: Duration) -> Self {
        self.configure(|periodic| periodic.first = delay)
    }

    /// Uses another clock than the monotonic one.
    pub fn clock(self, clock: ClockId) -> Self {
        self.configure(|periodic| periodic.clock = clock)
    }
}

impl Handle<Periodic> {
    /// Turns the timer on, with its next tick `delay` after this call. Later ticks follow from that one.
    pub fn restart(&self, delay: Duration) -> Result<()> {
        let enabled = match self.enabled()? {
            Enabled::Off => Enabled::On,
            enabled => enabled,
        };
        self.set_enabled(enabled)?;
        self.with_kind(|periodic, source| {
            source.clear_ready();
            periodic.set_after(source, delay)
        })?
    }
}
