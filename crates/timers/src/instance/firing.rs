//! Running due timers, on the timer thread or wherever they were posted.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use sdevent_clock::Window;

use super::closing::unlock_and_retire;
use super::{Hooks, Instance, Locked};
use crate::callback::{Callback, Repeating, Rhythm};
use crate::id::{Name, Serial};
use crate::platform::{deadline_after, now};
use crate::timetable::{AT_ONCE, Next, Ticket};
use crate::{Cause, Context, Expiry, Failure, ServiceHandle};

/// Microseconds after which an instance lets the others on its thread go first.
const TURN: u64 = 100;

impl Instance {
    /// When the thread must call [`take_turn`](Self::take_turn); `None` once closed.
    pub(crate) fn take_alarm(&self) -> Option<Window> {
        Some(self.lock()?.timetable()?.take_alarm())
    }

    /// Runs or posts due timers. Returns when to call again; `None` once closed.
    pub(crate) fn take_turn(self: &Arc<Self>) -> Option<Window> {
        let began = now(self.clock);
        let mut time = began;
        while time.abs_diff(began) < TURN {
            let mut state = self.lock()?;
            let open = state.open.as_mut()?;
            match open.timetable.next(time) {
                Next::Sleep(alarm) => return Some(alarm),
                Next::Run(ticket) if open.hooks.post.is_some() => self.post(state, ticket),
                Next::Run(ticket) => _ = self.run_locked(state, ticket),
            }
            time = now(self.clock);
        }
        Some(AT_ONCE)
    }

    /// Runs a posted timer. Returns `false` if the ticket is void.
    pub(crate) fn run(self: &Arc<Self>, ticket: Ticket) -> bool {
        self.lock()
            .is_some_and(|state| self.run_locked(state, ticket))
    }

    /// Ends a posted timer that will never be run, unless the ticket is void.
    pub(crate) fn discard(&self, ticket: Ticket) {
        let Some(mut state) = self.lock() else { return };
        let Some(timetable) = state.timetable() else {
            return;
        };
        if let Some(callback) = timetable.redeem(ticket) {
            timetable.remove(Name::Serial(ticket.serial));
            self.call_out(state, ticket.serial, None, |_| {
                drop(callback);
                Err(Cause::Discarded)
            });
        }
    }

    fn post(self: &Arc<Self>, state: Locked<'_>, ticket: Ticket) {
        self.call_out(state, ticket.serial, None, |hooks| {
            if let Some(post) = &hooks.post {
                post(Expiry::new(self, ticket));
            }
            Ok(())
        });
    }

    fn run_locked(self: &Arc<Self>, mut state: Locked<'_>, ticket: Ticket) -> bool {
        let serial = ticket.serial;
        let Some(timetable) = state.timetable() else {
            return false;
        };
        let Some(callback) = timetable.redeem(ticket) else {
            return false;
        };
        if matches!(callback, Callback::Once(_)) {
            timetable.remove(Name::Serial(serial));
        }
        self.call_out(state, serial, Some(serial), |_| {
            match callback {
                Callback::Once(call) => call(&self.context(serial, 0)),
                Callback::Repeating(repeating) => self.tick(ticket, repeating),
            }
            Ok(())
        });
        true
    }

    fn tick(self: &Arc<Self>, Ticket { serial, deadline }: Ticket, mut repeating: Box<Repeating>) {
        let Repeating { rhythm, call } = &mut *repeating;
        let next = match rhythm {
            Rhythm::FixedRate(grid) => {
                call(&self.context(serial, grid.advance(deadline, now(self.clock))));
                grid.deadline()
            }
            Rhythm::FixedDelay(delay) => {
                call(&self.context(serial, 0));
                deadline_after(self.clock, *delay)
            }
        };
        let Some(mut state) = self.lock() else { return };
        let Some(timetable) = state.timetable() else {
            return;
        };
        let stopped = timetable.put_back(serial, next, Callback::Repeating(repeating));
        self.pass_on_news(&mut state);
        drop(state);
        drop(stopped);
    }

    fn context(self: &Arc<Self>, serial: Serial, missed: u64) -> Context {
        Context {
            service: ServiceHandle(Arc::clone(self)),
            id: self.id(serial),
            missed,
        }
    }

    /// Unlocks an open instance and runs user code for `timer`, which ends if that fails.
    /// `callback_of` names the timer again if the code is its callback.
    fn call_out(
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
                self.stop(Name::Serial(timer));
                let timer = self.id(timer);
                (hooks.on_failure)(&Failure { timer, cause });
            }
        }));
        if let Some(mut state) = self.lock() {
            self.end_call(&mut state, call);
            unlock_and_retire(state);
        }
    }
}
