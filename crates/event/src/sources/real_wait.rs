//! Keeping simulated time still while a source waits for the real world, which may never answer.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::kind::Control;

/// Its kind calls [`check`](Self::check) when the source starts, stops or is flushed.
#[derive(Debug, Default)]
pub(super) struct RealWait(Cell<Option<(Instant, Duration)>>);

impl RealWait {
    /// Holds simulated time up while the source is live, for `longest` in real time.
    pub(super) fn begin<K>(&self, source: &Control<K>, longest: Duration) {
        if source.ev().is_simulated() {
            self.0.set(Some((Instant::now(), longest)));
            self.check(source);
        }
    }

    pub(super) fn end<K>(&self, source: &Control<K>) {
        self.0.take();
        self.check(source);
    }

    pub(super) fn check<K>(&self, source: &Control<K>) {
        let lasts = |(start, longest): (Instant, _)| start.elapsed() < longest;
        let is_waiting = source.is_live() && self.0.get().is_some_and(lasts);
        source.set_working(is_waiting);
        if is_waiting {
            source.request_flush();
        }
    }
}
