//! Running due timers, on the timer thread or wherever they were posted.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use sdevent_clock::Window;

use super::closing::unlock_and_release_thread;
use super::shared::{Callback, Hooks, Instance, Locked, Repeating, Run, Schedule};
use crate::error::{Cause, Failure};
use crate::id::{Key, Serial};
use crate::inbox::Timers;
use crate::platform::{deadline_after, now};
use crate::timetable::{AT_ONCE, DueTimer, Next};

/// Microseconds after which an instance lets the others on its thread go first.
const TURN: u64 = 100;

impl Timers for Instance {
    fn take_alarm(&self) -> Option<Window> {
        Some(self.lock()?.timetable()?.take_alarm())
    }

    fn run_due_timers(self: Arc<Self>) -> Option<Window> {
        let began = now(self.clock);
        let mut time = began;
        while time.abs_diff(began) < TURN {
            let mut state = self.lock()?;
            let open = state.open.as_mut()?;
            match open.timetable.next(time) {
                Next::Sleep(alarm) => return Some(alarm),
                Next::Run(due_timer) if open.hooks.post.is_some() => self.post(state, due_timer),
                Next::Run(due_timer) => _ = self.run_locked(state, due_timer),
            }
            time = now(self.clock);
        }
        Some(AT_ONCE)
    }

    fn close(&self) {
        self.close_and(unlock_and_release_thread);
    }
}

impl Instance {
    /// Runs a posted timer. Returns `false` if it has been stopped or moved.
    pub(crate) fn run(self: &Arc<Self>, due_timer: DueTimer) -> bool {
        self.lock()
            .is_some_and(|state| self.run_locked(state, due_timer))
    }

    /// Ends a posted timer that will never be run, unless it has been stopped or moved.
    pub(crate) fn discard(&self, due_timer: DueTimer) {
        let Some(mut state) = self.lock() else { return };
        let Some(timetable) = state.timetable() else {
            return;
        };
        if let Some(callback) = timetable.take_callback(due_timer) {
            timetable.remove(Key::Serial(due_timer.serial));
            self.run_user_code(state, due_timer.serial, None, |_| {
                drop(callback);
                Err(Cause::Discarded)
            });
        }
    }

    fn post(self: &Arc<Self>, state: Locked<'_>, due_timer: DueTimer) {
        self.run_user_code(state, due_timer.serial, None, |hooks| {
            if let Some(post) = &hooks.post {
                post(self, due_timer);
            }
            Ok(())
        });
    }

    fn run_locked(self: &Arc<Self>, mut state: Locked<'_>, due_timer: DueTimer) -> bool {
        let serial = due_timer.serial;
        let Some(timetable) = state.timetable() else {
            return false;
        };
        let Some(callback) = timetable.take_callback(due_timer) else {
            return false;
        };
        if matches!(callback, Callback::Once(_)) {
            timetable.remove(Key::Serial(serial));
        }
        self.run_user_code(state, serial, Some(serial), |_| {
            match callback {
                Callback::Once(call) => call(self.run_of(serial, 0)),
                Callback::Repeating(repeating) => self.tick(due_timer, repeating),
            }
            Ok(())
        });
        true
    }

    fn tick(
        self: &Arc<Self>,
        DueTimer { serial, deadline }: DueTimer,
        mut repeating: Box<Repeating>,
    ) {
        let Repeating { schedule, call } = &mut *repeating;
        let next = match schedule {
            Schedule::FixedRate(grid) => {
                call(self.run_of(serial, grid.advance(deadline, now(self.clock))));
                grid.deadline()
            }
            Schedule::FixedDelay(delay) => {
                call(self.run_of(serial, 0));
                deadline_after(self.clock, *delay)
            }
        };
        let Some(mut state) = self.lock() else { return };
        let Some(timetable) = state.timetable() else {
            return;
        };
        let stopped = timetable.put_back(serial, next, Callback::Repeating(repeating));
        self.wake_thread_if_needed(&mut state);
        drop(state);
        drop(stopped);
    }

    fn run_of(self: &Arc<Self>, serial: Serial, missed: u64) -> Run<'_> {
        Run {
            instance: self,
            serial,
            missed,
        }
    }

    /// Unlocks an open instance and runs user code for `timer`, which ends if that fails.
    /// `callback_of` names the timer again if the code is its callback.
    fn run_user_code(
        &self,
        mut state: Locked<'_>,
        timer: Serial,
        callback_of: Option<Serial>,
        work: impl FnOnce(&Hooks) -> Result<(), Cause>,
    ) {
        let open = state.open.as_ref().expect("only an open instance fires");
        let hooks = Arc::clone(&open.hooks);
        let call = state.calls.begin(callback_of);
        drop(state);
        // A panic in the failure hook has nowhere to go but the process's panic hook.
        _ = catch_unwind(AssertUnwindSafe(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| work(&hooks)));
            if let Err(cause) = outcome.unwrap_or_else(|panic| Err(Cause::of_panic(&*panic))) {
                self.stop(Key::Serial(timer));
                let timer = self.id(timer);
                (hooks.on_failure)(&Failure { timer, cause });
            }
        }));
        if let Some(mut state) = self.lock() {
            self.end_call(&mut state, call);
            unlock_and_release_thread(state);
        }
    }
}
