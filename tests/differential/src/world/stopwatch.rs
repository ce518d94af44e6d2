//! Real time, made repeatable.
//!
//! A "brief" timer or rate-limit window must end at the program's next `Elapse`
//! step and no sooner. If the process is held up so long that one might have
//! ended by itself, the run is abandoned, and repeated with a longer "brief".

use std::thread;
use std::time::{Duration, Instant};

use sdevent_test_support::process;

/// The exit code of an abandoned run.
pub(crate) const OVERRUN: i32 = 75;

pub(crate) struct Stopwatch {
    brief: Duration,
    /// When the oldest brief span that is still running began.
    started: Option<Instant>,
}

impl Stopwatch {
    pub(crate) fn new(brief: Duration) -> Self {
        Self {
            brief,
            started: None,
        }
    }

    pub(crate) fn brief_micros(&self) -> u64 {
        self.brief.as_micros() as u64
    }

    /// Notes that a brief span began no earlier than `moment`.
    pub(crate) fn start(&mut self, moment: Instant) {
        self.started = Some(self.started.map_or(moment, |started| started.min(moment)));
    }

    /// Abandons the run if a brief span may have ended.
    pub(crate) fn check(&self) {
        // The margin covers readings that are rounded to microseconds.
        if self
            .started
            .is_some_and(|started| started.elapsed() > self.brief * 9 / 10)
        {
            process::exit(OVERRUN);
        }
    }

    /// Outlasts every brief span. It takes no time if there is none.
    pub(crate) fn elapse(&mut self) {
        self.check();
        if self.started.take().is_some() {
            thread::sleep(self.brief * 11 / 10);
        }
    }
}

/// A clock's reading in microseconds.
pub(crate) fn read(clock: libc::clockid_t) -> u64 {
    let clock = rustix::time::ClockId::try_from(clock).expect("a standard clock");
    let time = rustix::time::clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000 + time.tv_nsec as u64 / 1000
}
