//! Destroying an instance, and waiting for its callbacks.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::PoisonError;

use super::calls::CallId;
use super::shared::{Instance, Locked, State};
use crate::id::Serial;

impl Instance {
    /// Closes the instance and waits for all that it still runs.
    pub(crate) fn destroy(&self) {
        self.close_and(|state| self.wait(state, None));
    }

    /// Waits until the callback of a stopped timer has returned and been dropped.
    pub(crate) fn wait_for(&self, timer: Serial) {
        if let Some(state) = self.lock() {
            self.wait(state, Some(timer));
        }
    }

    pub(super) fn end_call(&self, state: &mut State, call: CallId) {
        if state.calls.end(call) {
            self.call_ended.notify_all();
        }
    }

    /// Cancels every timer, refuses new ones, and hands the lock to `then`.
    pub(super) fn close_and<'a>(&'a self, then: impl FnOnce(Locked<'a>)) {
        let Some(mut state) = self.lock() else { return };
        let Some(open) = state.open.take() else {
            return then(state);
        };
        self.wake_thread(&state);
        // Whoever destroys it at the same time must wait for these destructors too.
        let call = state.calls.begin(None);
        drop(state);
        let dropped = catch_unwind(AssertUnwindSafe(|| drop(open)));
        if let Some(mut state) = self.lock() {
            self.end_call(&mut state, call);
            then(state);
        }
        dropped.unwrap_or_else(|panic| resume_unwind(panic));
    }

    fn wait(&self, mut state: Locked<'_>, timer: Option<Serial>) {
        while state.calls.wait_for_next(timer) {
            let woken = self.call_ended.wait(state);
            state = woken.unwrap_or_else(PoisonError::into_inner);
        }
        unlock_and_release_thread(state);
    }
}

/// Lets go of the thread if the caller is the last to leave a closed instance. That may join the
/// thread, which any earlier could mean waiting for a callback that waits for the caller.
pub(super) fn unlock_and_release_thread(mut state: Locked<'_>) {
    let is_last = state.open.is_none() && state.calls.is_empty();
    let thread = state.thread.take_if(|_| is_last);
    drop(state);
    drop(thread);
}
