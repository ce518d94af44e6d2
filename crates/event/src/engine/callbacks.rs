//! Calling user code on a source's behalf, and dealing with its failures and panics.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use sdevent_clock::ClockId;

use super::deadlines::HOLD_CLOCK;
use super::extras::Hook;
use super::lifecycle::InUse;
use super::state::{Core, Node, Parts, Unreported};
use crate::node::{ErasedState, Flags, Role};
use crate::sys;
use crate::types::{BoxedError, Error, Events, Failure, OnError, Outcome, Result, SlowHandler};

/// The rest after a source's second failure in a row, and the longest, in microseconds.
const FIRST_REST: u64 = 1_000;
const LONGEST_REST: u64 = 1_000_000;

/// Turns a source off if its callback unwinds, be it by a panic, a C++ exception or a cancellation.
pub(super) struct Unwinding<'a>(pub(super) &'a Core, pub(super) &'a Node);

impl Drop for Unwinding<'_> {
    #[cold]
    fn drop(&mut self) {
        let _in_use = InUse(self.0, self.1);
        self.0.turn_off(self.1);
    }
}

impl Core {
    /// Runs a callback other than the handler. Its error counts as the source's.
    pub(super) fn call_back(
        &self,
        node: &Node,
        callback: impl FnOnce(&dyn crate::node::Hooks<Parts>) -> Outcome,
    ) {
        let (_in_use, unwinding) = (InUse(self, node), Unwinding(self, node));
        let outcome = node.lend(callback);
        std::mem::forget(unwinding);
        if let Some(Err(error)) = outcome {
            // It may well be called again in the very next iteration.
            self.handle_failure(node, error, |_| true);
            self.extras_if_any(node)
                .inspect(|extras| extras.callback_failed_last.set(true));
        } else if node.has(Flags::FAILING) {
            self.note_success(node, true);
        }
    }

    /// Ends a series of failures, unless it is the handler that succeeds and a lesser callback that
    /// fails, or the other way round.
    pub(super) fn note_success(&self, node: &Node, of_callback: bool) {
        let extras = self.extras_if_any(node);
        if extras.is_some_and(|extras| extras.callback_failed_last.get()) == of_callback {
            node.clear(Flags::FAILING);
        }
    }

    pub(super) fn run_hook(&self, node: &Node, hook: &Hook<Parts>, state: &mut ErasedState<'_>) {
        self.call_back(node, |_| hook.borrow_mut()(node, state));
    }

    #[inline(always)]
    pub(super) fn should_time_handlers(&self) -> bool {
        #[cfg(feature = "tracing")]
        if tracing::level_filters::LevelFilter::current() >= tracing::Level::TRACE {
            return true;
        }
        self.times_handlers.get()
    }

    #[cold]
    pub(super) fn dispatch_timed(&self, node: &Node, state: &mut ErasedState<'_>) -> Outcome {
        // Keeps the source's name, should it remove itself.
        let timed = node.lend(|_| {
            let start = self.time.read(ClockId::Monotonic);
            let outcome = node.dispatch(state);
            let time =
                Duration::from_micros(self.time.read(ClockId::Monotonic).saturating_sub(start));
            self.count_run(
                node,
                SlowHandler {
                    source: self.name(node),
                    time,
                },
            );
            outcome
        });
        timed.unwrap_or(Ok(()))
    }

    fn count_run(&self, node: &Node, run: SlowHandler) {
        #[cfg(feature = "tracing")]
        tracing::trace!(source = %run.source, time = ?run.time, "handler ran");
        if !self.times_handlers.get() {
            return;
        }
        self.extras(node).times.update(|mut times| {
            times.add(run.time);
            times
        });
        let mut statistics = self.statistics.borrow_mut();
        if statistics.slowest.is_none() || run.time > statistics.handlers.longest {
            statistics.slowest = Some(run.clone());
        }
        statistics.handlers.add(run.time);
        drop(statistics);
        let slow = self.slow_hook.borrow().clone();
        if let Some((_, hook)) = slow.filter(|(threshold, _)| run.time >= *threshold) {
            #[cfg(feature = "tracing")]
            tracing::warn!(source = %run.source, time = ?run.time, "slow handler");
            hook(&run);
        }
    }

    /// Applies the policy of a source whose callback has failed.
    #[cold]
    pub(super) fn handle_failure(
        &self,
        node: &Node,
        error: BoxedError,
        stays_ready: impl FnOnce(&Node) -> bool,
    ) {
        if !self.is_open() {
            return;
        }
        let action = match (node.on_error(), node.class().role) {
            (OnError::Auto, _) if node.class().is_connection => OnError::Remove,
            (OnError::Auto, Role::Io) if sys::file::is_connection(node.watch().fd) => {
                OnError::Remove
            }
            (OnError::Auto | OnError::Continue, Role::Exit) if node.is_live() => OnError::Disable,
            (OnError::Auto, _) => OnError::Continue,
            (policy, _) => policy,
        };
        self.fail(node, error, action);
        if action == OnError::Continue && node.is_live() {
            self.rest_if_spinning(node, stays_ready(node));
        }
    }

    fn rest_if_spinning(&self, node: &Node, stays_ready: bool) {
        // A hook may have removed it while the loop looked for its next event.
        if node.has(Flags::REMOVED) {
            return;
        }
        let extras = self.extras(node);
        extras.callback_failed_last.set(false);
        let earlier = if node.take(Flags::FAILING) {
            extras.failures.get()
        } else {
            0
        };
        if stays_ready && node.is_live() {
            node.set(Flags::FAILING);
            extras.failures.set(earlier.saturating_add(1));
            if let Some(doublings) = earlier.checked_sub(1) {
                // Descriptors may have run out. The wait's timeout then ends the rest.
                _ = self.open_clock(HOLD_CLOCK);
                let rest = LONGEST_REST.min(FIRST_REST << doublings.min(16));
                self.hold_back(node, self.time.read(HOLD_CLOCK).saturating_add(rest), true);
            } else if node.class().role == Role::Io && node.watch().events.contains(Events::EDGE) {
                // Its edge is spent, and no other may come.
                self.renew_io(node);
            }
        }
    }

    /// Turns off a source that cannot be served any longer, as if its handler had failed.
    /// Unless `may_exit`, the loop goes on whatever the source's policy.
    pub(crate) fn give_up(&self, node: &Node, error: BoxedError, may_exit: bool) {
        let action = match node.on_error() {
            OnError::Remove => OnError::Remove,
            OnError::Auto if node.class().is_connection => OnError::Remove,
            OnError::Exit if may_exit => OnError::Exit,
            _ => OnError::Disable,
        };
        self.fail(node, error, action);
    }

    fn fail(&self, node: &Node, error: BoxedError, action: OnError) {
        let failure = Arc::new(Failure {
            source: self.name(node),
            error,
            action,
        });
        let callback = self
            .extras_if_any(node)
            .and_then(|extras| extras.on_failure.borrow().clone());
        if action == OnError::Exit {
            self.exit(failure.errno().wrapping_neg());
            self.fatal
                .borrow_mut()
                .get_or_insert_with(|| Arc::clone(&failure));
        }
        self.unreported.borrow_mut().push_back(Unreported {
            failure,
            node: node.clone(),
            callback,
        });
        self.need_attention();
        if action != OnError::Continue {
            // If it is running, this has the failure reported as soon as it returns.
            node.set(Flags::FAILING);
            self.turn_off(node);
        }
    }

    #[inline]
    pub(super) fn has_unreported_failures(&self) -> bool {
        !self.unreported.borrow().is_empty()
    }

    /// Tells the program of the failures so far. A simulated loop without a hook returns the first.
    #[cold]
    pub(super) fn report_failures(&self, state: &mut ErasedState<'_>) -> Result<()> {
        let next = || self.unreported.borrow_mut().pop_front();
        while let Some(Unreported {
            failure,
            node,
            callback,
        }) = next()
        {
            if failure.action == OnError::Remove {
                self.remove(&node);
            }
            if let Some(callback) = callback {
                callback.borrow_mut()(&node, state, &failure);
            }
            #[cfg(feature = "tracing")]
            tracing::error!(source = %failure.source, error = %failure.error, action = ?failure.action, "source failed");
            let hook = self.error_hook.borrow().as_ref().map(Rc::clone);
            match hook {
                Some(hook) => hook(&failure),
                None if self.time.is_simulated() => return Err(Error::Failed(failure)),
                None => self.print(&failure),
            }
        }
        Ok(())
    }

    fn print(&self, failure: &Failure) {
        let (in_all, lately) = self.dropped_reports.get();
        let line = match lately {
            0 => format!("sdevent: {failure}"),
            _ => format!("sdevent: ({lately} earlier reports dropped) {failure}"),
        };
        let printed = sys::file::print_without_blocking(line);
        self.dropped_reports.set(if printed {
            (in_all, 0)
        } else {
            (in_all + 1, lately + 1)
        });
    }
}
