//! Makes a unit's source ready at a time on either of two clocks.

use sdevent::kind::{Any, Control, Kind};
use sdevent::{Accuracy, ClockId, Error, Outcome, Priority, Source, SourceKind, Timestamp};

#[derive(Clone, Copy)]
pub(super) struct Deadline {
    pub(super) clock: ClockId,
    pub(super) micros: u64,
    pub(super) accuracy: Accuracy,
}

pub(super) struct Alarm {
    pub(super) source: Control<Any>,
    /// A source has one deadline, so a unit with two has a helper for the second.
    relay: Option<Source<Relay>>,
    can_wake_system: bool,
}

impl Alarm {
    pub(super) fn new(source: Control<Any>) -> Self {
        Self {
            source,
            relay: None,
            can_wake_system: true,
        }
    }

    /// Replaces its deadlines, and takes back a ring that has not been served.
    ///
    /// If it has just had to do without waking the system, it returns why.
    pub(super) fn set(
        &mut self,
        deadlines: [Option<Deadline>; 2],
    ) -> sdevent::Result<Option<Error>> {
        match self.try_set(deadlines) {
            // A job that runs late is better than one that never does.
            Err(refusal @ (Error::UnsupportedClock(_) | Error::ClockNotPermitted(_))) => {
                self.can_wake_system = false;
                self.try_set(deadlines).map(|()| Some(refusal))
            }
            outcome => outcome.map(|()| None),
        }
    }

    pub(super) fn follow_priority(&self, priority: Priority) -> sdevent::Result<()> {
        self.relay
            .as_ref()
            .map_or(Ok(()), |relay| relay.set_priority(priority))
    }

    fn try_set(&mut self, deadlines: [Option<Deadline>; 2]) -> sdevent::Result<()> {
        let mut deadlines = deadlines.into_iter().flatten();
        self.source.clear_ready();
        self.set_on(&self.source, deadlines.next())?;
        let second = deadlines.next();
        if second.is_some() && self.relay.is_none() {
            let relay = Relay(self.source.clone());
            self.relay = Some(
                self.source
                    .ev()
                    .add_helper(relay, self.source.priority()?)?,
            );
        }
        match &self.relay {
            Some(relay) => relay.with_kind(|_, relay| self.set_on(relay.as_any(), second))?,
            None => Ok(()),
        }
    }

    fn set_on(&self, source: &Control<Any>, deadline: Option<Deadline>) -> sdevent::Result<()> {
        let Some(Deadline {
            clock,
            micros,
            accuracy,
        }) = deadline
        else {
            source.clear_deadline();
            return Ok(());
        };
        let clock = if self.can_wake_system {
            clock
        } else {
            clock.base()
        };
        source.set_deadline_on(clock, Timestamp::from_micros(micros), accuracy)
    }
}

/// Passes its deadline on to a unit's source.
struct Relay(Control<Any>);

impl Kind for Relay {
    type Event<'a> = ();
    const KIND: SourceKind = SourceKind::Other("unit-relay");

    fn dispatch(&self, relay: &Control<Self>, _: impl FnOnce(()) -> Outcome) -> Outcome {
        relay
            .take_expired_deadline()
            .inspect(|_| self.0.mark_ready());
        Ok(())
    }
}
