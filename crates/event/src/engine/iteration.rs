//! One iteration, top to bottom: prepare, flush, poll or sleep, and run one handler.

use std::cell::Cell;
use std::time::Duration;

use sdevent_clock::ClockId;

use super::callbacks::Unwinding;
use super::deadlines::HOLD_CLOCK;
use super::lifecycle::{InUse, note_position};
use super::state::{Attention, Core, Life, MOST_JOINS, Node};
use crate::node::{ErasedState, Flags, Role};
use crate::types::{Error, OnError, Outcome, Result, State};

/// How many polls a flush waits for a source that keeps being ready.
const MOST_POSTPONEMENTS: u32 = 256;

/// Sets the phase in which a call leaves the loop, be it by an error or by unwinding.
struct Call<'a>(&'a Core, Cell<State>);

impl Drop for Call<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.phase.set(self.1.get());
        self.0.is_running.set(false);
    }
}

/// # The calls that run a loop
impl Core {
    #[inline(always)]
    fn begin_in(&self, phases: &[State]) -> Result<Call<'_>> {
        self.check_open()?;
        if self.is_running.get() || !phases.contains(&self.phase.get()) {
            return Err(Error::WrongPhase(self.phase.get()));
        }
        self.is_running.set(true);
        Ok(Call(self, Cell::new(State::Initial)))
    }

    pub(crate) fn run(&self, state: &mut ErasedState<'_>) -> Result<i32> {
        let _call = self.begin_in(&[State::Initial])?;
        while self.life.get() == Life::Open {
            match self.iterate(state, None) {
                // It is returned when the exit sources have run.
                Err(Error::Failed(failure)) if failure.action == OnError::Exit => {}
                Err(error) => return Err(error),
                Ok(_) => {}
            }
        }
        self.check_exists()?;
        let code = self.exit_code.get().unwrap_or_default();
        self.fatal
            .take()
            .map_or(Ok(code), |failure| Err(Error::Failed(failure)))
    }

    pub(crate) fn run_once(
        &self,
        state: &mut ErasedState<'_>,
        timeout: Option<Duration>,
    ) -> Result<bool> {
        let _call = self.begin_in(&[State::Initial])?;
        self.iterate(state, timeout)
    }

    pub(crate) fn prepare(&self, state: &mut ErasedState<'_>) -> Result<bool> {
        let call = self.begin_in(&[State::Initial, State::Armed, State::Pending])?;
        let ready = self.phase.get() == State::Pending || self.look_for_work(state)?;
        if !ready {
            self.arm_for_host()?;
        }
        call.1
            .set(if ready { State::Pending } else { State::Armed });
        Ok(ready)
    }

    pub(crate) fn wait(
        &self,
        state: &mut ErasedState<'_>,
        timeout: Option<Duration>,
    ) -> Result<bool> {
        let call = self.begin_in(&[State::Armed])?;
        let ready = self.exit_code.get().is_some() || self.wait_for_work(state, timeout, true)?;
        call.1.set(if ready {
            State::Pending
        } else {
            State::Initial
        });
        Ok(ready)
    }

    pub(crate) fn dispatch(&self, state: &mut ErasedState<'_>) -> Result<bool> {
        let _call = self.begin_in(&[State::Pending])?;
        self.poll_if_too_much_was_skipped()?;
        self.report_failures(state)?;
        self.check_open()?;
        self.need_attention();
        if self.exit_code.get().is_some() {
            self.dispatch_exit(state)
        } else {
            self.dispatch_ready(state).map(|()| true)
        }
    }
}

/// # The iteration
impl Core {
    /// Returns whether it got as far as dispatching.
    #[inline(always)]
    fn iterate(&self, state: &mut ErasedState<'_>, timeout: Option<Duration>) -> Result<bool> {
        let attention = self.attention.get();
        if attention < Attention::BatchOver && !self.has_mail() && !self.is_forked() {
            // The next member of the batch runs next, whatever a poll would find.
            self.iteration.update(|count| count + 1);
            self.time.tick();
            if attention == Attention::Watchdog {
                self.feed_watchdog();
            }
        } else {
            self.check_open()?;
            if !self.look_for_work(state)? && !self.wait_for_work(state, timeout, false)? {
                return Ok(false);
            }
            if self.exit_code.get().is_some() {
                return self.dispatch_exit(state).map(|_| true);
            }
            self.decide_on_attention();
        }
        self.dispatch_ready(state).map(|()| true)
    }

    /// Starts an iteration. If there is something to dispatch, whatever could be more urgent has been checked.
    #[inline(always)]
    fn look_for_work(&self, state: &mut ErasedState<'_>) -> Result<bool> {
        self.need_attention();
        if self.is_exiting() {
            return Ok(true);
        }
        self.iteration.update(|count| count + 1);
        if !self.preparers.borrow().is_empty() || self.flushes.borrow().most_urgent().is_some() {
            self.run_preparers(state)?;
        }
        loop {
            if self.is_exiting() {
                return Ok(true);
            }
            if !self.has_work() {
                return Ok(false);
            }
            self.poll_before_dispatch()?;
            if self.after_poll(state)? {
                return Ok(true);
            }
            if self.flushes.borrow().is_owed() {
                self.flush(state)?;
            }
        }
    }

    /// Whether an exit has been asked for, or is now because the loop is idle.
    #[inline]
    fn is_exiting(&self) -> bool {
        if self.exit_code.get().is_none() && self.is_idle_for_good() {
            self.exit(0);
        }
        self.exit_code.get().is_some()
    }

    /// Runs each live source's prepare callback once, and then flushes.
    #[inline(never)]
    fn run_preparers(&self, state: &mut ErasedState<'_>) -> Result<()> {
        self.phase.set(State::Preparing);
        let iteration = self.iteration.get();
        loop {
            let mut preparers = self.preparers.borrow_mut();
            let Some((&(_, priority, serial), (node, extras))) =
                preparers.peek().filter(|((last, ..), _)| *last < iteration)
            else {
                break;
            };
            let (node, hook) = (node.clone(), extras.prepare.borrow().clone());
            extras.last_prepared.set(iteration);
            preparers.change(0, (iteration, priority, serial), note_position);
            drop(preparers);
            hook.inspect(|hook| self.run_hook(&node, hook, state));
            self.check_open()?;
        }
        self.flush(state)
    }

    /// Lets kinds send what they have buffered, unless they are about to add to it:
    /// those in or behind an open batch, and those that are ready to run again.
    #[inline(never)]
    fn flush(&self, state: &mut ErasedState<'_>) -> Result<()> {
        let is_exiting = self.exit_code.get().is_some();
        let batch = self.ready.borrow_mut().open_batch().filter(|_| !is_exiting);
        let next = || self.flushes.borrow_mut().next(batch);
        self.flushes.borrow_mut().begin_pass();
        while let Some(mut flush) = next() {
            let Some(node) = self.find(flush.id) else {
                continue;
            };
            if node.has(Flags::QUEUED) && !is_exiting && flush.postponements < MOST_POSTPONEMENTS {
                flush.postponements += 1;
                self.flushes.borrow_mut().put_off(flush);
                continue;
            }
            node.clear(Flags::WANTS_FLUSH);
            self.call_back(&node, |kind| kind.flush(&node));
            self.check_open()?;
        }
        self.report_failures(state).and(self.check_open())
    }

    /// Sleeps, and returns whether there is something to dispatch.
    #[inline(never)]
    fn wait_for_work(
        &self,
        state: &mut ErasedState<'_>,
        timeout: Option<Duration>,
        prepared: bool,
    ) -> Result<bool> {
        self.phase.set(State::Armed);
        let interrupted = self.sleep(timeout, prepared)?;
        Ok(self.after_poll(state)? || interrupted)
    }

    /// Returns whether there is something to dispatch. As upstream, an expiry callback puts that off.
    #[inline(always)]
    fn after_poll(&self, state: &mut ErasedState<'_>) -> Result<bool> {
        let put_off = (self.holds_any_back() || self.has_unreported_failures())
            && self.call_out_after_poll(state)?;
        Ok(!put_off && !self.ready.borrow().is_empty())
    }

    #[inline]
    fn holds_any_back(&self) -> bool {
        self.held_back
            .borrow()
            .iter()
            .any(|sources| !sources.is_empty())
    }

    /// Ends rate limits and rests, and reports failures. Returns whether an expiry callback ran.
    #[inline(never)]
    fn call_out_after_poll(&self, state: &mut ErasedState<'_>) -> Result<bool> {
        self.phase.set(State::Armed);
        let (now, mut released, mut called) = (self.time.now(HOLD_CLOCK), false, false);
        while let Some(node) = self.first_to_release(now) {
            released = true;
            let extras = self.extras(&node);
            if let Err(error) = self.let_run(&node) {
                self.give_up(&node, error.into(), true);
                self.let_run(&node)?;
            } else if let Some(hook) =
                { extras.expiry.borrow().clone() }.filter(|_| !extras.is_resting.get())
            {
                // Timers are judged by when the poll ended, however long the callback takes.
                ClockId::ALL
                    .into_iter()
                    .for_each(|clock| _ = self.time.now(clock));
                self.run_hook(&node, &hook, state);
                called = true;
            }
            self.check_open()?;
        }
        if released {
            self.needs_another_poll.set(true);
            // A timer that has just come back, or been set by a callback, may be due.
            self.find_due_timers()?;
        }
        if self.has_unreported_failures() {
            self.report_failures(state).and(self.check_open())?;
            // The hook may have changed priorities.
            self.poll_if_too_much_was_skipped()?;
        }
        Ok(called)
    }

    fn first_to_release(&self, now: u64) -> Option<Node> {
        let held_back = self.held_back.borrow();
        let firsts = held_back
            .iter()
            .filter_map(|sources| sources.first_key_value());
        let (&(end, _), node) = firsts.min_by_key(|&(key, _)| key)?;
        (end <= now).then(|| node.clone())
    }

    /// Works out whether, during the batch that runs next, an iteration would find anything else to do.
    #[inline]
    fn decide_on_attention(&self) {
        // A batch of one is not worth it, unless sources are joining.
        let batch = match self.joins_left.get() {
            MOST_JOINS => self.ready.borrow().next_batch(),
            _ => self.ready.borrow().first_priority(),
        };
        let Some(batch) = batch else {
            return;
        };
        let is_outranked = self.poller.borrow().has_more_urgent_watch(batch)
            || self.timers.borrow_mut().has_more_urgent(batch)
            || self
                .parked_priority
                .get()
                .is_some_and(|parked| parked < batch)
            || self
                .flushes
                .borrow()
                .most_urgent()
                .is_some_and(|flush| flush < batch);
        let has_callbacks = !self.preparers.borrow().is_empty()
            || !self.checks.borrow().is_empty()
            || self.holds_any_back()
            || self.has_unreported_failures();
        if !is_outranked && !has_callbacks {
            self.batch_priority.set(batch);
            self.need_no_attention();
        }
    }

    /// Runs the most urgent pending source, if there is one and its rate limit allows.
    #[inline(always)]
    fn dispatch_ready(&self, state: &mut ErasedState<'_>) -> Result<()> {
        self.phase.set(State::Running);
        let Some((node, batch_goes_on)) = self.ready.borrow_mut().pop() else {
            return Ok(());
        };
        if !batch_goes_on && self.attention.get() != Attention::Full {
            self.attention.set(Attention::BatchOver);
        }
        node.clear(Flags::QUEUED);
        if node.has(Flags::HAS_RATELIMIT) && !self.admit(&node) {
            return Ok(());
        }
        self.run_handler(state, node)
    }

    /// Runs the next exit source. Returns `false` if instead the loop has finished.
    #[cold]
    fn dispatch_exit(&self, state: &mut ErasedState<'_>) -> Result<bool> {
        self.phase.set(State::Exiting);
        self.flush(state)?;
        let Some((node, _)) = self.exits.borrow_mut().pop() else {
            // One flush may have asked for another.
            if self.flushes.borrow().is_owed() {
                self.flush(state)?;
            }
            self.life.set(Life::Finished);
            return Ok(false);
        };
        node.clear(Flags::PARKED);
        self.iteration.update(|count| count + 1);
        self.run_handler(state, node).map(|()| true)
    }

    #[inline(always)]
    fn run_handler(&self, state: &mut ErasedState<'_>, node: Node) -> Result<()> {
        let role = node.class().role;
        node.clear(Flags::PENDING);
        if node.has(Flags::ONESHOT) {
            self.spend(&node);
            // Its kind has heard of that, and may have removed it.
            if node.has(Flags::REMOVED) {
                return Ok(());
            }
        }
        self.mark_posts(role);

        let unwinding = Unwinding(self, &node);
        let outcome = if self.should_time_handlers() {
            self.dispatch_timed(&node, state)
        } else {
            node.dispatch(state)
        };
        std::mem::forget(unwinding);

        if outcome.is_err() || node.has(Flags::REMOVED | Flags::FAILING) {
            return self.conclude(state, &node, outcome);
        }
        // Posts go ahead of a defer that runs again, and so does any equal that the handler made pending.
        self.mark_posts(role);
        self.await_next_event(node, role);
        Ok(())
    }

    /// Readies a source that stayed live through its handler.
    #[inline(always)]
    fn await_next_event(&self, node: Node, role: Role) {
        match role {
            Role::Io | Role::Open => {}
            _ if !node.is_live() || node.has(Flags::PENDING) => {}
            Role::Defer => self.enqueue(&mut self.ready.borrow_mut(), node),
            Role::Timer => self.queue_deadline(&node),
            Role::Post | Role::Exit => self.park(&node),
        }
    }

    /// Follows a run that failed, ended a series of failures, or removed its source.
    #[inline(never)]
    fn conclude(&self, state: &mut ErasedState<'_>, node: &Node, outcome: Outcome) -> Result<()> {
        let (role, in_use) = (node.class().role, InUse(self, node));
        if !node.has(Flags::REMOVED) {
            self.mark_posts(role);
            self.await_next_event(node.clone(), role);
        }
        match outcome {
            Ok(()) => self.note_success(node, false),
            Err(error) => self.handle_failure(node, error, |node| self.stays_ready(node)),
        }
        let reported = if self.has_unreported_failures() {
            self.report_failures(state)
        } else {
            Ok(())
        };
        // The handler's destructor counts as part of it, and may add a post.
        drop(in_use);
        self.mark_posts(role);
        reported
    }

    /// Makes the idle posts pending, unless it is one of them that runs.
    #[inline(always)]
    fn mark_posts(&self, running: Role) {
        if self.may_have_idle_posts.get() && running != Role::Post {
            self.mark_idle_posts();
        }
    }

    #[inline(never)]
    fn mark_idle_posts(&self) {
        self.may_have_idle_posts.set(false);
        let (mut posts, mut ready) = (self.idle_posts.borrow_mut(), self.ready.borrow_mut());
        while let Some(post) = posts.pop() {
            post.clear(Flags::PARKED);
            self.enqueue(&mut ready, post);
        }
    }
}

#[cfg(test)]
mod tests;
