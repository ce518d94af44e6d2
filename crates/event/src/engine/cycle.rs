//! One iteration: prepare, poll, dispatch.

use std::any::Any;
use std::cell::{Cell, RefMut};
use std::rc::Rc;
use std::time::Duration;

use super::{Core, Inner};
use crate::{Error, Result, State};

/// Whether there is something to dispatch, and the internals, borrowed anew if user code ran.
type Step<'a> = Result<(bool, RefMut<'a, Inner>)>;

/// Sets the phase in which a call leaves the loop, be it by an error or a panic.
struct Leaving<'a>(&'a Cell<State>, State);

impl Drop for Leaving<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

impl Core {
    pub(crate) fn run(self: &Rc<Self>, state: &mut dyn Any) -> Result<i32> {
        let _leaving = self.begin_in(&[State::Initial])?;
        loop {
            self.iterate(state, None)?;
            if self.check_open().is_err() {
                return Ok(self.enter()?.exit_code.unwrap_or_default());
            }
        }
    }

    #[inline]
    pub(crate) fn run_once(
        self: &Rc<Self>,
        state: &mut dyn Any,
        timeout: Option<Duration>,
    ) -> Result<bool> {
        let _leaving = self.begin_in(&[State::Initial])?;
        self.iterate(state, timeout)
    }

    pub(crate) fn prepare(self: &Rc<Self>, state: &mut dyn Any) -> Result<bool> {
        let mut leaving = self.begin_in(&[State::Initial, State::Armed, State::Pending])?;
        let ready =
            self.phase.get() == State::Pending || self.look_for_work(state, self.inner())?.0;
        if !ready {
            self.edit()?.arm_for_host()?;
        }
        leaving.1 = if ready { State::Pending } else { State::Armed };
        Ok(ready)
    }

    pub(crate) fn wait(
        self: &Rc<Self>,
        state: &mut dyn Any,
        timeout: Option<Duration>,
    ) -> Result<bool> {
        let mut leaving = self.begin_in(&[State::Armed])?;
        let mut inner = self.inner();
        inner.recover_pressure_events();
        let ready = inner.exit_code.is_some() || self.sleep(state, inner, timeout, true)?.0;
        leaving.1 = if ready {
            State::Pending
        } else {
            State::Initial
        };
        Ok(ready)
    }

    pub(crate) fn dispatch(self: &Rc<Self>, state: &mut dyn Any) -> Result<bool> {
        let _leaving = self.begin_in(&[State::Pending])?;
        self.inner().poll_if_too_much_was_skipped()?;
        self.report_failures();
        Ok(self.dispatch_next(state, self.edit()?))
    }

    #[inline(always)]
    fn begin_in(&self, phases: &[State]) -> Result<Leaving<'_>> {
        // An expiry callback runs in the armed phase, and must not start another.
        self.check_open()?;
        let phase = self.phase.get();
        if !phases.contains(&phase) || phase == State::Armed && self.peek().running.is_some() {
            return Err(Error::WrongPhase(phase));
        }
        Ok(Leaving(&self.phase, State::Initial))
    }

    #[inline(always)]
    fn iterate(self: &Rc<Self>, state: &mut dyn Any, timeout: Option<Duration>) -> Result<bool> {
        let mut inner = self.inner.borrow_mut();
        if inner.pending.undisturbed && self.moves.is_empty() {
            inner.iteration += 1;
            inner.time.tick();
        } else {
            self.disturb(&mut inner);
            let mut ready;
            (ready, inner) = self.look_for_work(state, inner)?;
            if !ready {
                (ready, inner) = self.sleep(state, inner, timeout, false)?;
            }
            if !ready {
                return Ok(false);
            }
            inner.pending.undisturbed = inner.batch_needs_no_checks();
        }
        self.dispatch_next(state, inner);
        Ok(true)
    }

    /// Starts an iteration. If there is something to dispatch, whatever could be more urgent has been checked.
    #[inline(always)]
    fn look_for_work<'a>(
        self: &'a Rc<Self>,
        state: &mut dyn Any,
        mut inner: RefMut<'a, Inner>,
    ) -> Step<'a> {
        if inner.is_exiting() {
            return Ok((true, inner));
        }
        inner.iteration += 1;
        if inner.needs_preparing() {
            drop(inner);
            self.run_preparers(state)?;
            inner = self.edit()?;
        }
        let mut ready = inner.is_exiting();
        while !ready && inner.has_work() {
            inner.poll_before_dispatch()?;
            (ready, inner) = self.after_poll(state, inner)?;
            ready = ready || inner.is_exiting();
        }
        Ok((ready, inner))
    }

    /// Waits for an event. `prepared` says that the public `prepare` has armed the timers.
    #[inline(always)]
    fn sleep<'a>(
        self: &'a Rc<Self>,
        state: &mut dyn Any,
        mut inner: RefMut<'a, Inner>,
        timeout: Option<Duration>,
        prepared: bool,
    ) -> Step<'a> {
        let interrupted = inner.sleep(timeout, prepared)?;
        let (ready, inner) = self.after_poll(state, inner)?;
        Ok((ready || interrupted, inner))
    }

    /// As upstream, an expiry callback puts dispatching off.
    #[inline(always)]
    fn after_poll<'a>(
        self: &'a Rc<Self>,
        state: &mut dyn Any,
        mut inner: RefMut<'a, Inner>,
    ) -> Step<'a> {
        let mut expired = false;
        if !inner.limited.is_empty() || !inner.failures.is_empty() {
            drop(inner);
            expired = self.call_out_after_poll(state)?;
            inner = self.edit()?;
        }
        Ok((!expired && !inner.pending.is_empty(), inner))
    }

    /// Returns whether an expiry callback ran.
    #[inline(never)]
    fn call_out_after_poll(self: &Rc<Self>, state: &mut dyn Any) -> Result<bool> {
        self.phase.set(State::Armed);
        let expired = self.release_limited(state)?;
        if !self.inner().failures.is_empty() {
            self.report_failures();
            // The hook may have changed priorities.
            self.edit()?.poll_if_too_much_was_skipped()?;
        }
        Ok(expired)
    }
}

impl Inner {
    #[inline]
    fn needs_preparing(&self) -> bool {
        !self.preparers.is_empty()
            || !self.unsent.is_empty()
            || self.inotify.has_open_files()
            || self.host_may_take_pressure_events()
    }

    /// Whether, during the batch that runs next, an iteration would find nothing else to do.
    #[inline]
    fn batch_needs_no_checks(&self) -> bool {
        let Some(priority) = self.pending.next_batch() else {
            return false;
        };
        let outranked =
            self.poller.has_watch_below(priority) || self.pending.has_timer_below(priority);
        let busy = self.needs_preparing()
            || self.has_chores()
            || self.watchdog.is_some()
            || !self.limited.is_empty();
        !outranked && !busy && self.exit_code.is_none()
    }

    /// Whether an exit has been asked for, or is now because the loop is idle.
    #[inline]
    fn is_exiting(&mut self) -> bool {
        if self.exit_code.is_none() && self.is_idle_for_good() {
            self.exit_code = Some(0);
        }
        self.exit_code.is_some()
    }

    #[inline]
    pub(super) fn is_idle_for_good(&self) -> bool {
        self.exit_on_idle && self.awake == 0 && self.pending.is_empty()
    }

    /// Whether there is work that no descriptor would announce.
    #[inline]
    pub(super) fn has_work(&self) -> bool {
        !self.pending.is_empty() || self.has_chores() || self.timers.holds_any()
    }
}
