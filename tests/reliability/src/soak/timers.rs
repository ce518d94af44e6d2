//! A crowd of timers that fire and start again, are postponed, and are replaced.

use std::time::Duration;

use anyhow::{Result, ensure};
use sdevent::kind::Timer;
use sdevent::{Accuracy, Enabled, Outcome, Source, Timestamp};

use super::{BEAT, Loop, PATIENCE, Soak, Tally};

/// The share of the timers that is postponed in each beat, and the share that is replaced.
const CHURN: usize = 1000;

#[derive(Default)]
pub(super) struct Timers {
    all: Vec<Source<Timer>>,
    /// The longest delay; zero once they are not to start again.
    horizon: Duration,
    /// Started and not cancelled.
    started: u64,
    fired: u64,
}

pub(super) fn start(ev: &Loop, soak: &mut Soak, count: usize, horizon: Duration) -> Result<()> {
    let timers = &mut soak.timers;
    timers.horizon = horizon;
    timers.all = (0..count)
        .map(|_| timers.add(ev))
        .collect::<Result<_, _>>()?;
    timers.started = count as u64;
    soak.every(ev, BEAT, |Soak { timers, .. }, ev| {
        for _ in 0..timers.all.len() / CHURN {
            let [postponed, replaced] = [(); 2].map(|()| fastrand::usize(..timers.all.len()));
            timers.all[postponed].restart(timers.delay())?;
            timers.all[replaced] = timers.add(ev)?;
        }
        Ok(())
    })
}

impl Timers {
    fn delay(&self) -> Duration {
        self.horizon.mul_f64(fastrand::f64())
    }

    fn add(&self, ev: &Loop) -> sdevent::Result<Source<Timer>> {
        let accuracy = Accuracy::within(Duration::from_millis(fastrand::u64(10..250)));
        let timer = ev
            .after(self.delay(), accuracy)
            .priority(fastrand::i64(0..3));
        timer.attach(|soak, cx, time| soak.timers.fire(&cx.source(), time, cx.now()))
    }

    fn fire(&mut self, timer: &sdevent::Handle<Timer>, time: Timestamp, now: Timestamp) -> Outcome {
        assert!(
            time <= now && now < time + PATIENCE,
            "a timer for {time:?} fired at {now:?}"
        );
        self.fired += 1;
        if !self.horizon.is_zero() {
            self.started += 1;
            timer.restart(self.delay())?;
        }
        Ok(())
    }

    /// Makes each fire once more, at once.
    pub(super) fn stop(&mut self, ev: &Loop) -> Result<()> {
        self.horizon = Duration::ZERO;
        for timer in &self.all {
            ensure!(
                timer.enabled()? != Enabled::Off && ev.now() < timer.time()? + PATIENCE,
                "a timer was lost"
            );
            timer.restart(Duration::ZERO)?;
        }
        Ok(())
    }

    pub(super) fn tally(&self) -> Tally {
        ("timer expiries", self.started, self.fired)
    }
}
