//! Setting a timer up before it starts.

use std::time::Duration;

use sdevent::Accuracy;
use sdevent_clock::Grid;

use crate::context::Context;
use crate::error::{Error, Result};
use crate::id::TimerId;
use crate::instance::{Callback, Instance, Repeating, Run, Schedule};
use crate::service::ServiceHandle;

impl ServiceHandle {
    /// A timer that runs once, `delay` after it is started and never sooner.
    /// With [`Duration::MAX`] it waits until it is rescheduled.
    #[inline]
    pub fn after(&self, delay: Duration) -> OneShot<'_> {
        OneShot {
            instance: &self.0,
            delay,
            accuracy: Accuracy::EXACT,
        }
    }

    /// A timer that runs every `period`, without drift. After a stall it runs
    /// once and is told what it [missed](Context::missed). Its calls never overlap.
    #[inline]
    pub fn every(&self, period: Duration) -> Periodic<'_> {
        Periodic {
            first: self.after(period),
            period,
            fixed_delay: false,
        }
    }
}

/// A one-shot timer that has not started yet. See [`ServiceHandle::after`].
#[derive(Debug)]
#[must_use = "a timer does nothing until `start` gives it a callback"]
pub struct OneShot<'a> {
    instance: &'a Instance,
    delay: Duration,
    accuracy: Accuracy,
}

impl OneShot<'_> {
    /// Lets the timer run this late, so that it can share a wake-up. Otherwise it is exact.
    #[inline]
    pub fn accuracy(self, accuracy: Accuracy) -> Self {
        Self { accuracy, ..self }
    }

    /// Starts the timer. The callback may run before this returns.
    ///
    /// # Errors
    /// [`Error::Destroyed`] or [`Error::Forked`].
    #[inline]
    pub fn start(self, callback: impl FnOnce(&Context) + Send + 'static) -> Result<TimerId> {
        let call = Box::new(move |run: Run| callback(&Context::new(run)));
        self.start_with(Callback::Once(call))
    }

    #[inline]
    fn start_with(self, callback: Callback) -> Result<TimerId> {
        self.instance.start(self.delay, self.accuracy, callback)
    }
}

/// A periodic timer that has not started yet. See [`ServiceHandle::every`].
#[derive(Debug)]
#[must_use = "a timer does nothing until `start` gives it a callback"]
pub struct Periodic<'a> {
    first: OneShot<'a>,
    period: Duration,
    fixed_delay: bool,
}

impl Periodic<'_> {
    /// Counts each period from when the callback last returned, instead of keeping a fixed rate.
    pub fn fixed_delay(mut self) -> Self {
        self.fixed_delay = true;
        self
    }

    /// Runs for the first time after `delay`, instead of after one period.
    pub fn first_after(mut self, delay: Duration) -> Self {
        self.first.delay = delay;
        self
    }

    /// Lets each tick run this late, so that it can share a wake-up. Otherwise it is exact.
    pub fn accuracy(mut self, accuracy: Accuracy) -> Self {
        self.first.accuracy = accuracy;
        self
    }

    /// Starts the timer. The callback may run before this returns.
    ///
    /// # Errors
    /// [`Error::PeriodTooShort`], [`Error::Destroyed`] or [`Error::Forked`].
    pub fn start(self, mut callback: impl FnMut(&Context) + Send + 'static) -> Result<TimerId> {
        if self.period < Duration::from_micros(1) {
            return Err(Error::PeriodTooShort);
        }
        let schedule = if self.fixed_delay {
            Schedule::FixedDelay(self.period)
        } else {
            Schedule::FixedRate(Grid::new(self.period))
        };
        let call = Box::new(move |run: Run| callback(&Context::new(run)));
        let repeating = Box::new(Repeating { schedule, call });
        self.first.start_with(Callback::Repeating(repeating))
    }
}
