//! One of a unit's two timers.

use sdevent::kind::{Defer, Timer};
use sdevent::{Accuracy, AnyClock, ClockId, Enabled, Error, Handle, Source, Timestamp};

pub(super) type UnitHandle = Handle<Defer>;

/// Undoes an alarm that has rung, if the unit's handler has not run yet.
pub(super) fn take_back(source: &UnitHandle) -> sdevent::Result<()> {
    source.set_enabled(Enabled::Off)
}

/// A timer that is made when first needed, and that enables a unit's handler.
#[derive(Default)]
pub(super) struct Alarm {
    /// With the clock that was asked for, which it may not have got.
    timer: Option<(ClockId, Source<Timer<AnyClock>>)>,
}

impl Alarm {
    /// Arms it for `due`, or disarms it.
    ///
    /// If it has just had to do without waking the system, it returns why.
    pub(super) fn set(
        &mut self,
        handler: &UnitHandle,
        clock: ClockId,
        due: Option<u64>,
        accuracy: Accuracy,
    ) -> sdevent::Result<Option<Error>> {
        let Some(due) = due.map(Timestamp::from_micros) else {
            return self.disarm().map(|()| None);
        };
        if let Some((_, timer)) = self.timer.as_ref().filter(|(asked, _)| *asked == clock) {
            timer.set_time(due)?;
            timer.set_accuracy(accuracy)?;
            return timer.set_enabled(Enabled::Oneshot).map(|()| None);
        }

        let (ev, priority) = (handler.event_loop(), handler.priority()?);
        let timer_on = |clock| {
            let handler = handler.clone();
            let timer = ev.at_on(clock, due, accuracy).priority(priority);
            timer.attach(move |_, _, _| Ok(handler.set_enabled(Enabled::Oneshot)?))
        };
        let (timer, refusal) = match timer_on(clock) {
            // A job that runs late is better than one that never does.
            Err(refusal @ (Error::UnsupportedClock(_) | Error::ClockNotPermitted(_))) => {
                (timer_on(clock.base())?, Some(refusal))
            }
            timer => (timer?, None),
        };
        self.timer = Some((clock, timer));
        Ok(refusal)
    }

    fn disarm(&self) -> sdevent::Result<()> {
        self.timer
            .as_ref()
            .map_or(Ok(()), |(_, timer)| timer.set_enabled(Enabled::Off))
    }
}
