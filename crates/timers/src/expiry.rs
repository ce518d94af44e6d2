//! A due timer on its way to the thread that will run it.

use std::sync::Arc;

use crate::id::TimerId;
use crate::instance::Instance;
use crate::timetable::DueTimer;

/// A due timer whose callback has been [posted](crate::ServiceBuilder::post_to) instead of run.
///
/// Until it is run the timer is pending, so stopping, rescheduling or destroying
/// still prevents the call. A periodic timer posts nothing more meanwhile.
/// Dropping it instead ends the timer, which is reported as [`Discarded`](crate::Cause::Discarded).
#[derive(Debug)]
#[must_use = "dropping an expiry ends its timer without running it"]
pub struct Expiry {
    instance: Arc<Instance>,
    due_timer: DueTimer,
    spent: bool,
}

impl Expiry {
    pub(crate) fn new(instance: &Arc<Instance>, due_timer: DueTimer) -> Self {
        Self {
            instance: Arc::clone(instance),
            due_timer,
            spent: false,
        }
    }

    /// The timer.
    pub fn id(&self) -> TimerId {
        self.instance.id(self.due_timer.serial)
    }

    /// Runs the callback on this thread, unless it has been prevented. Returns whether it ran.
    /// A panic goes to the [failure hook](crate::ServiceBuilder::on_failure), not to the caller.
    pub fn run(mut self) -> bool {
        self.spent = true;
        self.instance.run(self.due_timer)
    }
}

impl Drop for Expiry {
    fn drop(&mut self) {
        if !self.spent {
            self.instance.discard(self.due_timer);
        }
    }
}
