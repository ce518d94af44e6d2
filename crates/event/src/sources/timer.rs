//! Sources that wait for a time.

use std::marker::PhantomData;
use std::time::Duration;

use crate::interface::WaitsFor;
use crate::kind::{Control, Kind, RunsOnce};
use crate::node::Role;
use crate::{
    Accuracy, AnyClock, Builder, Clock, ClockId, Enabled, Error, EventLoop, Handle, Monotonic,
    Outcome, Result, SourceKind, TimerClock, Timestamp,
};

/// A source that waits for a time on clock `C`. See [`EventLoop::after`] and [`EventLoop::at`].
#[derive(Debug)]
pub struct Timer<C = Monotonic>(PhantomData<fn() -> C>);

impl<C: TimerClock> Kind for Timer<C> {
    /// The time that it was set to.
    type Event<'a> = Timestamp<C>;
    const KIND: SourceKind = SourceKind::Timer;
    const ENABLED: Enabled = Enabled::Oneshot;
    const ROLE: Role = Role::Timer;

    #[inline(always)]
    fn dispatch(
        &self,
        source: &Control<Self>,
        handler: impl FnOnce(Timestamp<C>) -> Outcome,
    ) -> Outcome {
        handler(Timestamp::from_micros(source.node.timer.time()))
    }

    #[inline]
    fn is_kind_of(source: &Handle) -> bool {
        let has_clock = |clock| source.node.owner().clock(&source.node) == Some(clock);
        source.node.class().role == Role::Timer && C::FIXED.is_none_or(has_clock)
    }
}

impl<C: TimerClock> RunsOnce for Timer<C> {}

impl<S: 'static> EventLoop<S> {
    /// A timer that fires once, `delay` after this call, and at most `accuracy` late.
    /// A delay beyond the end of time, such as [`Duration::MAX`], means never.
    ///
    /// ```
    /// use std::time::Duration;
    /// use sdevent::{Accuracy, EventLoop};
    ///
    /// const IDLE: Duration = Duration::from_secs(60);
    /// let ev = EventLoop::<bool>::simulated()?;
    /// let idle = ev.after(IDLE, Accuracy::DEFAULT).attach(|timed_out, _, _| {
    ///     *timed_out = true;
    ///     Ok(())
    /// })?;
    ///
    /// let mut timed_out = false;
    /// ev.advance(&mut timed_out, IDLE / 2)?;
    /// idle.restart(IDLE)?;
    /// ev.advance(&mut timed_out, IDLE / 2)?;
    /// assert!(!timed_out);
    /// ev.advance(&mut timed_out, IDLE / 2)?;
    /// assert!(timed_out);
    /// # Ok::<(), sdevent::Error>(())
    /// ```
    ///
    /// # Errors
    /// From `attach`, for a clock's first timer: [`Error::UnsupportedClock`],
    /// [`Error::ClockNotPermitted`] or [`Error::Os`].
    #[doc(alias = "sd_event_add_time_relative")]
    #[inline]
    pub fn after(&self, delay: Duration, accuracy: Accuracy) -> Builder<'_, S, Timer> {
        self.after_on(delay, accuracy)
    }

    /// Like [`after`](Self::after), on clock `C`.
    #[inline]
    pub fn after_on<C: Clock>(
        &self,
        delay: Duration,
        accuracy: Accuracy,
    ) -> Builder<'_, S, Timer<C>> {
        self.timer(C::ID, self.time_after(C::ID, delay).as_micros(), accuracy)
    }

    /// A timer that fires once, at `time`, and at most `accuracy` late.
    #[doc(alias = "sd_event_add_time")]
    #[inline]
    pub fn at<C: Clock>(&self, time: Timestamp<C>, accuracy: Accuracy) -> Builder<'_, S, Timer<C>> {
        self.timer(C::ID, time.as_micros(), accuracy)
    }

    /// Like [`at`](Self::at), on a clock chosen at run time.
    #[inline]
    pub fn at_on(
        &self,
        clock: ClockId,
        time: Timestamp<AnyClock>,
        accuracy: Accuracy,
    ) -> Builder<'_, S, Timer<AnyClock>> {
        self.timer(clock, time.as_micros(), accuracy)
    }

    #[inline]
    fn timer<C: TimerClock>(
        &self,
        clock: ClockId,
        time: u64,
        accuracy: Accuracy,
    ) -> Builder<'_, S, Timer<C>> {
        let mut builder = self.add(Timer(PhantomData));
        builder.waits_for = WaitsFor::Time(clock, time, accuracy);
        builder
    }
}

impl<C: TimerClock> Handle<Timer<C>> {
    /// The time that the timer is set to.
    #[doc(alias = "sd_event_source_get_time")]
    pub fn time(&self) -> Result<Timestamp<C>> {
        self.core()
            .map(|_| Timestamp::from_micros(self.node.timer.time()))
    }

    /// Sets the time and drops a pending event, but does not turn the timer on.
    /// Postponing reads no clock and sorts nothing.
    #[doc(alias = "sd_event_source_set_time")]
    #[inline(always)]
    pub fn set_time(&self, time: Timestamp<C>) -> Result<()> {
        if self.try_move(time.as_micros()) {
            Ok(())
        } else {
            self.requeue(time.as_micros(), false)
        }
    }

    /// Makes the timer fire `delay` after this call, even if it has fired before.
    #[doc(alias = "sd_event_source_set_time_relative")]
    #[inline(always)]
    pub fn restart(&self, delay: Duration) -> Result<()> {
        let clock = C::FIXED.map_or_else(|| self.clock(), Ok)?;
        let time = self.ev().time_after(clock, delay).as_micros();
        if self.try_move(time) {
            Ok(())
        } else {
            self.requeue(time, true)
        }
    }

    /// A timer that is queued is in its loop, on, and not pending.
    #[inline(always)]
    fn try_move(&self, time: u64) -> bool {
        let core = self.node.owner();
        core.is_open() && core.try_move(&self.node, time)
    }

    #[inline(never)]
    fn requeue(&self, time: u64, turn_on: bool) -> Result<()> {
        let core = self.core_if_open()?;
        core.clear_ready(&self.node);
        core.set_time(&self.node, time);
        if turn_on && self.enabled()? == Enabled::Off {
            core.set_enabled(&self.node, Enabled::Oneshot)
        } else {
            Ok(())
        }
    }

    /// How late the timer may fire.
    #[doc(alias = "sd_event_source_get_time_accuracy")]
    pub fn accuracy(&self) -> Result<Accuracy> {
        let (_, accuracy) = self.core()?.timing(&self.node).ok_or(Error::Stale)?;
        Ok(accuracy)
    }

    /// Sets how late the timer may fire, and drops a pending event.
    #[doc(alias = "sd_event_source_set_time_accuracy")]
    pub fn set_accuracy(&self, accuracy: Accuracy) -> Result<()> {
        let core = self.core_if_open()?;
        core.clear_ready(&self.node);
        core.change_lane(&self.node, self.clock()?, accuracy)
    }

    /// The timer's clock.
    #[doc(alias = "sd_event_source_get_time_clock")]
    #[inline]
    pub fn clock(&self) -> Result<ClockId> {
        self.core()?.clock(&self.node).ok_or_else(|| Error::Stale)
    }
}
