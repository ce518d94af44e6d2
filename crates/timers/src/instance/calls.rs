//! The user's code that is running for an instance, and who waits for it.

use crate::id::{Key, Serial};
use crate::platform::{ThreadId, current_thread};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct CallId(u64);

struct Call {
    id: CallId,
    thread: ThreadId,
    /// `None` for anything but a timer's callback, such as a hook or destructors.
    timer: Option<Serial>,
}

/// There are several at once only if expiries are posted, or calls nest.
#[derive(Default)]
pub(super) struct Calls {
    running: Vec<Call>,
    /// Never forms a cycle.
    waits: Vec<(ThreadId, CallId)>,
    begun: u64,
}

impl Calls {
    pub(super) fn begin(&mut self, timer: Option<Serial>) -> CallId {
        self.begun += 1;
        let id = CallId(self.begun);
        let thread = current_thread();
        self.running.push(Call { id, thread, timer });
        id
    }

    /// Returns whether a thread waits for it.
    pub(super) fn end(&mut self, id: CallId) -> bool {
        self.running.retain(|call| call.id != id);
        self.waits.iter().any(|&(_, awaited)| awaited == id)
    }

    pub(super) fn is_running(&self, key: Key) -> bool {
        let mut timers = self.running.iter().filter_map(|call| call.timer);
        timers.any(|timer| key.matches(timer))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.running.is_empty() && self.waits.is_empty()
    }

    /// Ends this thread's last wait and begins its next: for a call of `timer`, or with `None`
    /// for any call. Returns `false` if none is left that could end before this thread goes on.
    pub(super) fn wait_for_next(&mut self, timer: Option<Serial>) -> bool {
        let waiter = current_thread();
        self.waits.retain(|&(thread, _)| thread != waiter);
        let next = self.running.iter().find(|call| {
            (timer.is_none() || call.timer == timer) && !self.is_held_up_by(call, waiter)
        });
        self.waits.extend(next.map(|call| (waiter, call.id)));
        next.is_some()
    }

    fn is_held_up_by(&self, call: &Call, thread: ThreadId) -> bool {
        let awaited_by = |call: &&Call| {
            let (_, awaited) = self.waits.iter().find(|wait| wait.0 == call.thread)?;
            self.running.iter().find(|other| other.id == *awaited)
        };
        std::iter::successors(Some(call), awaited_by).any(|call| call.thread == thread)
    }
}
