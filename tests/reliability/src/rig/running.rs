//! Running a scenario's loop, and comparing what its handlers heard with what was sent.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use sdevent::{Enabled, State};

use super::{Driver, HEARD, Rig};
use crate::faults::supervisor;

/// A loop that needs more iterations than this for one step of a scenario is spinning.
const MOST_ITERATIONS: usize = 1000;

/// A loop that sleeps for this long has missed its wake-up.
const LONG: Duration = Duration::from_secs(20);

/// The iterations of a step that signals come before: with the step's own events, and amid a batch.
const BURSTS_AT: [usize; 2] = [0, 20];

impl Rig {
    /// Runs until the loop sleeps, by when exactly `events` must have been heard, each source's in order.
    pub(crate) fn expect(&self, events: &[impl AsRef<str>]) -> Result<()> {
        let mut idle = 0;
        // An iteration can return nothing and yet have made way for the next.
        let enough = match self.driver {
            Driver::Own => 8,
            Driver::Hosted => 1,
        };
        self.iterate_until(Duration::ZERO, |busy| {
            idle = if busy { 0 } else { idle + 1 };
            idle == enough
        })?;
        let by_source = |mut events: Vec<String>| {
            events.sort_by_key(|event| event.split(' ').next().map(String::from));
            events
        };
        let expected = by_source(events.iter().map(|event| event.as_ref().into()).collect());
        let heard = by_source(HEARD.take());
        ensure!(heard == expected, "heard {heard:?}, not {expected:?}");
        match &self.bursts {
            Some(bursts) if self.ev.state() != State::Finished => bursts.require_all_heard(),
            _ => Ok(()),
        }
    }

    /// Like [`expect`](Self::expect), for events that take time to come.
    pub(crate) fn wait_for(&self, events: &[&str]) -> Result<()> {
        let start = Instant::now();
        let enough = || HEARD.with_borrow(Vec::len) >= events.len();
        self.iterate_until(LONG, |_| enough() || start.elapsed() >= LONG)?;
        ensure!(start.elapsed() < LONG, "the loop slept through {events:?}");
        self.expect(events)
    }

    fn iterate_until(&self, timeout: Duration, mut done: impl FnMut(bool) -> bool) -> Result<()> {
        for iteration in 0..MOST_ITERATIONS {
            if let Some(bursts) = &self.bursts
                && BURSTS_AT.contains(&iteration)
            {
                bursts.send();
            }
            if self.ev.state() == State::Finished || done(self.iterate(timeout)?) {
                return Ok(());
            }
        }
        bail!("the loop spins")
    }

    /// Returns whether the loop had anything to do.
    fn iterate(&self, timeout: Duration) -> Result<bool> {
        let injected = supervisor::injected();
        let result = match self.driver {
            Driver::Own => self.call(|| self.ev.run_once(&mut (), Some(timeout)))?,
            Driver::Hosted => self.iterate_as_host(timeout)?,
        };
        let harmed = supervisor::injected() > injected;
        for (id, failure) in self.failures.take() {
            ensure!(supervisor::injected() > 0, "without a fault, {failure}");
            // The program has been told, so it can turn the source on again.
            if let Some(source) = self.ev.find_source(id) {
                self.retry(|| source.set_enabled(Enabled::On))?;
            }
        }
        match result {
            Err(error) if !harmed || error.errno() == libc::EINTR => {
                bail!("the loop failed: {error}")
            }
            result => Ok(result.unwrap_or(true)),
        }
    }

    fn iterate_as_host(&self, timeout: Duration) -> Result<sdevent::Result<bool>> {
        let fd = self.retry(|| self.ev.fd())?;
        let mut ready = self.call(|| self.ev.prepare(&mut ()))?;
        if ready == Ok(false) {
            // The program hears of a failure before the host sleeps.
            if !self.failures.borrow().is_empty() {
                return Ok(Ok(true));
            }
            let timeout = Timespec::try_from(timeout)?;
            if poll(&mut [PollFd::new(&fd, PollFlags::IN)], Some(&timeout)) == Ok(0) {
                return Ok(Ok(false));
            }
            ready = self.call(|| self.ev.wait(&mut (), Some(Duration::ZERO)))?;
        }
        if ready == Ok(true) {
            ready = self.call(|| self.ev.dispatch(&mut ()))?;
        }
        Ok(ready.map(|_| true))
    }
}
