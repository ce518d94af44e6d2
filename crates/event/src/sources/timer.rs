//! Sources that wait for a time.

use std::marker::PhantomData;
use std::time::Duration;

use crate::builder::once;
use crate::engine::{Call, NewTimer};
use crate::kind::sealed::Accepts;
use crate::{
    Accuracy, AnyClock, Builder, Clock, ClockId, Context, Enabled, Error, EventLoop, Handle,
    Monotonic, Outcome, Result, Source, SourceId, SourceKind, TimerClock, Timestamp,
};

/// A source that waits for a time on clock `C`. See [`EventLoop::after`] and [`EventLoop::at`].
#[derive(Debug)]
pub struct Timer<C = Monotonic> {
    clock: ClockId,
    /// `None` if it overflowed.
    time: Option<u64>,
    accuracy: Accuracy,
    typed: PhantomData<fn() -> C>,
}

impl<C: TimerClock> Accepts for Timer<C> {
    #[inline]
    fn accepts(kind: SourceKind, clock: ClockId) -> bool {
        kind == SourceKind::Timer && C::FIXED.is_none_or(|fixed| fixed == clock)
    }
}

impl<S: 'static> EventLoop<S> {
    /// A timer that fires once, `delay` after this call, and at most `accuracy` late.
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
        let time = self.core.peek().time.after(C::ID, delay);
        self.timer(C::ID, time, accuracy)
    }

    /// A timer that fires once, at `time`, and at most `accuracy` late.
    #[doc(alias = "sd_event_add_time")]
    #[inline]
    pub fn at<C: Clock>(&self, time: Timestamp<C>, accuracy: Accuracy) -> Builder<'_, S, Timer<C>> {
        self.timer(C::ID, Some(time.as_micros()), accuracy)
    }

    /// Like [`at`](Self::at), on a clock chosen at run time.
    #[inline]
    pub fn at_on(
        &self,
        clock: ClockId,
        time: Timestamp<AnyClock>,
        accuracy: Accuracy,
    ) -> Builder<'_, S, Timer<AnyClock>> {
        self.timer(clock, Some(time.as_micros()), accuracy)
    }

    /// Sets the time of the timer `id`, as [`Handle::set_time`] does. It need not
    /// wait for the timer's memory, since it does not report a timer that is gone.
    #[inline(always)]
    pub fn move_timer(&self, id: SourceId, time: Timestamp<AnyClock>) -> Result<()> {
        self.core.move_timer(id, time.as_micros())
    }

    #[inline]
    fn timer<C: TimerClock>(
        &self,
        clock: ClockId,
        time: Option<u64>,
        accuracy: Accuracy,
    ) -> Builder<'_, S, Timer<C>> {
        Builder::new(
            self,
            Enabled::Oneshot,
            Timer {
                clock,
                time,
                accuracy,
                typed: PhantomData,
            },
        )
    }
}

impl<S: 'static, C: TimerClock> Builder<'_, S, Timer<C>> {
    /// Adds the timer. The handler gets the time that it was set to.
    ///
    /// # Errors
    /// [`Error::TimeOverflow`]. For a clock's first timer, [`Error::UnsupportedClock`],
    /// [`Error::ClockNotPermitted`] or [`Error::Os`].
    #[inline(always)]
    pub fn attach(
        self,
        mut handler: impl FnMut(&mut S, &Context<S, Timer<C>>, Timestamp<C>) -> Outcome + 'static,
    ) -> Result<Source<Timer<C>>> {
        let Timer {
            clock,
            time,
            accuracy,
            ..
        } = self.kind;
        let timer = NewTimer {
            kind: SourceKind::Timer,
            clock,
            time: time.ok_or(Error::TimeOverflow)?,
            accuracy,
        };
        let callback = move |call: Call<'_>| {
            let time = Timestamp::from_micros(call.word);
            Context::enter(call, |state, cx| handler(state, cx, time))
        };
        self.options.add_timer(timer, callback)
    }

    /// Adds a timer that the loop owns, and removes when it fires.
    ///
    /// # Errors
    /// As [`attach`](Self::attach).
    pub fn once(
        self,
        handler: impl FnOnce(&mut S, &Context<S, Timer<C>>, Timestamp<C>) -> Outcome + 'static,
    ) -> Result<Handle<Timer<C>>> {
        self.attach(once(handler)).map(Source::float)
    }
}

impl<C: TimerClock> Handle<Timer<C>> {
    /// The time that the timer is set to.
    #[doc(alias = "sd_event_source_get_time")]
    pub fn time(&self) -> Result<Timestamp<C>> {
        self.access(|inner, index| Ok(Timestamp::from_micros(inner.table[index].timer().time())))
    }

    /// Sets the time and drops a pending event, but does not turn the timer on.
    /// Postponing reads no clock and sorts nothing.
    #[doc(alias = "sd_event_source_set_time")]
    #[inline(always)]
    pub fn set_time(&self, time: Timestamp<C>) -> Result<()> {
        self.edit(|inner, index| {
            inner.set_time(index, time.as_micros());
            Ok(())
        })
    }

    /// Makes the timer fire `delay` after this call, even if it has fired before.
    ///
    /// # Errors
    /// [`Error::TimeOverflow`].
    #[doc(alias = "sd_event_source_set_time_relative")]
    #[inline]
    pub fn restart(&self, delay: Duration) -> Result<()> {
        self.edit(|inner, index| inner.restart_timer(index, delay, Enabled::Oneshot))
    }

    /// How late the timer may fire.
    #[doc(alias = "sd_event_source_get_time_accuracy")]
    pub fn accuracy(&self) -> Result<Accuracy> {
        self.access(|inner, index| Ok(inner.accuracy(index)))
    }

    /// Sets how late the timer may fire, and drops a pending event.
    #[doc(alias = "sd_event_source_set_time_accuracy")]
    pub fn set_accuracy(&self, accuracy: Accuracy) -> Result<()> {
        self.edit(|inner, index| {
            inner.set_accuracy(index, accuracy);
            Ok(())
        })
    }

    /// The timer's clock.
    #[doc(alias = "sd_event_source_get_time_clock")]
    pub fn clock(&self) -> Result<ClockId> {
        self.access(|inner, index| Ok(inner.table[index].clock))
    }
}

impl<C: TimerClock> Source<Timer<C>> {
    /// As [`Handle::set_time`], but faster among very many timers, and it is no error if the
    /// timer has been removed: see [`EventLoop::move_timer`].
    #[inline(always)]
    pub fn set_time(&self, time: Timestamp<C>) -> Result<()> {
        self.core.move_timer(self.id(), time.as_micros())
    }
}

impl crate::engine::Inner {
    /// Sets a timer to `delay` from this moment and, if it is off, to `enabled`.
    #[inline]
    pub(super) fn restart_timer(
        &mut self,
        index: u32,
        delay: Duration,
        enabled: Enabled,
    ) -> Result<()> {
        let slot = &self.table[index];
        let off = slot.enabled == Enabled::Off;
        self.set_time(
            index,
            self.time
                .after(slot.clock, delay)
                .ok_or(Error::TimeOverflow)?,
        );
        if off {
            self.set_enabled(index, enabled)
        } else {
            Ok(())
        }
    }
}
