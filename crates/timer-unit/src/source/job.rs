//! A run of a unit's job.

use std::fmt;
use std::rc::Rc;

use jiff::Timestamp;

use super::entry::Run;
use super::registry::Registry;

/// One run of a unit's job. It ends when this is dropped, and until then the unit does not elapse.
///
/// A handler that does its work at once can ignore it. One that starts a process or a request
/// moves it to whatever handles the end.
pub struct Job {
    registry: Rc<Registry>,
    run: Run,
}

impl Job {
    pub(super) fn new(registry: &Rc<Registry>, run: Run) -> Self {
        let registry = registry.clone();
        Self { registry, run }
    }

    /// When the unit elapsed, on the loop's wall clock.
    pub fn started(&self) -> Timestamp {
        self.run.started
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.registry.end_run(self.run);
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("started", &self.run.started)
            .finish_non_exhaustive()
    }
}
