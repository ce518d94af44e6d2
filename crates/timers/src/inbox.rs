//! What a timer thread is told, and all that it knows of an instance.

use std::sync::Arc;

use sdevent::ClockId;
use sdevent_clock::Window;

/// An instance has at most one `Changed` under way for its alarm and one for its end,
/// so the inbox is bounded by the instances.
pub(crate) enum Message {
    Add {
        number: u64,
        #[cfg_attr(test, expect(dead_code, reason = "the model has one clock"))]
        clock: ClockId,
        instance: Served,
    },
    /// The instance with this number has an earlier alarm, or is closed.
    Changed(u64),
}

/// An instance, as its thread sees it.
pub(crate) trait Timers: Send + Sync {
    /// When the thread must call [`run_due_timers`](Self::run_due_timers); `None` once closed.
    fn take_alarm(&self) -> Option<Window>;

    /// Runs or posts due timers. Returns when to call again; `None` once closed.
    fn run_due_timers(self: Arc<Self>) -> Option<Window>;

    /// Cancels every timer and refuses new ones.
    fn close(&self);
}

/// A thread's hold on an instance. Should the thread fail, dropping this closes
/// the instance, so that it does not accept timers that would never run.
pub(crate) struct Served(pub(crate) Arc<dyn Timers>);

impl Drop for Served {
    fn drop(&mut self) {
        self.0.close();
    }
}
