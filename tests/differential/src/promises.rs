//! The dispatch promises, checked from outside the loop.
//!
//! The interpreter shows the referee every source after each thing that happens.
//! Whether a source is ready comes from the kernel where it can, and not from
//! the loop, so an event that the loop overlooks is noticed.

use sdevent_test_support::random::{Kind, Slot};

use crate::profile::SLOTS;

/// A source that is neither off nor rate-limited, at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sight {
    pub(crate) kind: Kind,
    pub(crate) priority: i64,
    /// The loop says that it knows of an event.
    pub(crate) pending: bool,
    /// There is an event, whether or not the loop knows.
    pub(crate) ready: bool,
    /// A timer's clock and time, and the number of sources made before it.
    pub(crate) deadline: Option<(i32, u64, usize)>,
}

pub(crate) type Sights = [Option<Sight>; SLOTS];

/// Counts the times that the referee has looked.
type Moment = u64;

#[derive(Clone, Copy, Default)]
struct Record {
    sight: Option<Sight>,
    ready_since: Option<Moment>,
    /// Since when it has been pending at its present priority.
    queued_since: Option<Moment>,
    /// When it was last seen live and not pending, at its present priority.
    idle_at: Option<Moment>,
    /// Its last two runs at its present priority, the later first.
    runs: [Option<Moment>; 2],
    priority_since: Moment,
    /// It was ready but not pending during a batch, when the loop may know more than it says.
    lagged: bool,
}

#[derive(Default)]
pub(crate) struct Referee {
    records: [Record; SLOTS],
    now: Moment,
    iteration_start: Moment,
    has_dispatched: bool,
}

fn by(moment: Option<Moment>, limit: Option<Moment>) -> bool {
    moment
        .zip(limit)
        .is_some_and(|(moment, limit)| moment <= limit)
}

impl Referee {
    pub(crate) fn look(&mut self, sights: Sights) {
        self.now += 1;
        let now = self.now;
        for (record, sight) in self.records.iter_mut().zip(sights) {
            let moved = record
                .sight
                .zip(sight)
                .is_none_or(|(old, new)| old.priority != new.priority);
            if moved {
                *record = Record {
                    ready_since: record.ready_since,
                    priority_since: now,
                    ..Record::default()
                };
            }
            let (pending, ready) =
                sight.map_or((false, false), |sight| (sight.pending, sight.ready));
            record.sight = sight;
            record.ready_since = (pending || ready).then(|| record.ready_since.unwrap_or(now));
            record.queued_since = pending.then(|| record.queued_since.unwrap_or(now));
            record.lagged &= pending || ready;
            if !pending {
                record.idle_at = Some(now);
            }
        }
    }

    /// Notes a change that may have withdrawn the source's event, although it looks the same.
    pub(crate) fn forget(&mut self, slot: Slot) {
        self.records[slot] = Record {
            sight: self.records[slot].sight,
            priority_since: self.now,
            ..Record::default()
        };
    }

    /// A source that stays pending through its handler takes its place in the queue afterwards.
    pub(crate) fn handler_returned(&mut self, slot: Slot) {
        self.records[slot].queued_since = None;
    }

    pub(crate) fn start_iteration(&mut self) {
        self.note_lags(self.iteration_start);
        self.iteration_start = self.now;
        self.has_dispatched = false;
    }

    fn note_lags(&mut self, ready_by: Moment) {
        for record in &mut self.records {
            record.lagged |=
                record.queued_since.is_none() && by(record.ready_since, Some(ready_by));
        }
    }

    /// The sources that have been ready since before this iteration.
    fn overdue(&self) -> impl Iterator<Item = (Slot, Sight)> {
        let records = self.records.iter().enumerate();
        let overdue =
            records.filter(|(_, record)| by(record.ready_since, Some(self.iteration_start)));
        overdue.filter_map(|(slot, record)| Some((slot, record.sight?)))
    }

    /// Judges a `wait` or `run` that found nothing to do.
    pub(crate) fn idled(&self) -> Result<(), String> {
        self.overdue().next().map_or(Ok(()), |(slot, _)| {
            Err(format!("the loop is idle while {slot} is ready"))
        })
    }

    /// Judges the call of a handler. `sights` are from inside it.
    pub(crate) fn dispatched(&mut self, slot: Slot, sights: Sights) -> Result<(), String> {
        if std::mem::replace(&mut self.has_dispatched, true) {
            return Err("two handlers ran in one iteration".into());
        }
        let runner = self.records[slot];
        self.look(sights);
        self.note_lags(self.now);
        self.records[slot].lagged = false;
        self.records[slot].ready_since = None;
        self.records[slot].queued_since = None;
        self.records[slot].runs = [Some(self.now), runner.runs[0]];
        // It is unseen if its rate limit ended within the same call.
        let Some(running) = runner.sight else {
            return Ok(());
        };

        if let Some((urgent, _)) = self
            .overdue()
            .find(|(_, sight)| sight.priority < running.priority)
        {
            return Err(format!(
                "{slot} ran while the more urgent {urgent} was ready"
            ));
        }
        for (other, record) in self
            .records
            .iter()
            .enumerate()
            .filter(|&(other, _)| other != slot)
        {
            let Some(equal) = record
                .sight
                .filter(|sight| sight.priority == running.priority)
            else {
                continue;
            };
            if let Some(reason) = self.precedence((record, equal), (&runner, running)) {
                return Err(format!("{slot} ran before its equal {other}, {reason}"));
            }
        }
        Ok(())
    }

    /// Why a waiting source should have run before its equal that did.
    fn precedence(
        &self,
        (waiter, waiting): (&Record, Sight),
        (runner, running): (&Record, Sight),
    ) -> Option<&'static str> {
        if by(waiter.queued_since, runner.runs[0].map(|run| run - 1)) {
            return Some("which has waited since before its last run");
        }
        if by(waiter.queued_since, runner.idle_at) {
            return Some("which the loop learnt of first");
        }
        // Signals and inotify events of one priority wait their turn inside the kernel.
        let polled = matches!(waiting.kind, Kind::Io | Kind::Time | Kind::Pressure);
        if polled
            && by(
                waiter
                    .ready_since
                    .map(|since| since.max(waiter.priority_since)),
                runner.runs[1],
            )
        {
            return Some("which has been ready for three of its runs");
        }
        let runner_queued = runner.queued_since.unwrap_or(self.now);
        let same_poll = waiter.queued_since == Some(runner_queued)
            && [waiter, runner]
                .iter()
                .all(|record| record.idle_at == Some(runner_queued - 1));
        match (waiting.deadline, running.deadline) {
            (None, Some(_)) if same_poll && waiting.kind == Kind::Io => {
                Some("a descriptor from the same poll")
            }
            (Some(first), Some(second))
                if same_poll && !runner.lagged && first.0 == second.0 && first < second =>
            {
                Some("an earlier timer from the same poll")
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUIET: Sight = Sight {
        kind: Kind::Io,
        priority: 0,
        pending: false,
        ready: false,
        deadline: None,
    };
    const READY: Sight = Sight {
        ready: true,
        ..QUIET
    };
    const PENDING: Sight = Sight {
        pending: true,
        ..READY
    };

    fn pair(first: Sight, second: Sight) -> Sights {
        std::array::from_fn(|slot| [first, second].get(slot).copied())
    }

    fn timer(time: u64, sight: Sight) -> Sight {
        Sight {
            kind: Kind::Time,
            deadline: Some((0, time, 0)),
            ..sight
        }
    }

    /// A referee at the start of an iteration, who has seen this history.
    fn after(history: &[(Sight, Sight)]) -> Referee {
        let mut referee = Referee::default();
        history
            .iter()
            .for_each(|&(first, second)| referee.look(pair(first, second)));
        referee.start_iteration();
        referee
    }

    #[test]
    fn an_urgent_source_counts_only_if_ready_when_the_iteration_starts() {
        let (early, late) = (
            Sight {
                priority: -1,
                ..READY
            },
            Sight {
                priority: -1,
                ..QUIET
            },
        );
        assert!(
            after(&[(READY, early)])
                .dispatched(0, pair(READY, early))
                .is_err()
        );
        assert!(
            after(&[(READY, late)])
                .dispatched(0, pair(READY, early))
                .is_ok()
        );
    }

    #[test]
    fn a_second_handler_in_one_iteration_is_refused() {
        let mut referee = after(&[(READY, READY)]);
        assert!(referee.dispatched(0, pair(QUIET, READY)).is_ok());
        assert!(referee.dispatched(1, pair(QUIET, QUIET)).is_err());
    }

    #[test]
    fn idling_beside_a_ready_source_is_refused() {
        assert!(after(&[(QUIET, READY)]).idled().is_err());
        assert!(after(&[(QUIET, QUIET)]).idled().is_ok());
    }

    #[test]
    fn equals_run_in_the_order_learnt() {
        let history = [(QUIET, PENDING), (PENDING, PENDING)];
        assert!(after(&history).dispatched(0, pair(READY, PENDING)).is_err());
        assert!(after(&history).dispatched(1, pair(PENDING, READY)).is_ok());
    }

    #[test]
    fn a_busy_source_cannot_shut_out_an_equal() {
        for (equal, allowed_runs) in [(PENDING, 1), (READY, 2)] {
            let mut referee = after(&[(PENDING, equal)]);
            let allowed = (0..5).take_while(|_| {
                referee.start_iteration();
                referee.dispatched(0, pair(PENDING, equal)).is_ok()
            });
            assert_eq!(allowed.count(), allowed_runs);
        }
    }

    #[test]
    fn one_poll_yields_descriptors_and_then_timers_by_deadline() {
        for (before, during) in [(READY, PENDING), (timer(1, READY), timer(1, PENDING))] {
            let history = [(timer(2, READY), before)];
            assert!(
                after(&history)
                    .dispatched(0, pair(timer(2, READY), during))
                    .is_err()
            );
            assert!(
                after(&history)
                    .dispatched(1, pair(timer(2, PENDING), before))
                    .is_ok()
            );
        }
    }
}
