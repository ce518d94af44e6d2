//! Drives the loop through its phases. A call may wait only if something is there to wake it.

use std::time::{Duration, Instant};

use sdevent_test_support::c_api::get;
use sdevent_test_support::random::{Action, Control, Sleeper, Slot, Step};

use super::Machine;
use crate::world;

pub(super) const INITIAL: i32 = 0;
pub(super) const ARMED: i32 = 1;
pub(super) const PENDING: i32 = 2;
pub(super) const FINISHED: i32 = 5;
pub(super) const PREPARING: i32 = 6;

/// How long a busy loop is given to arm itself before time passes.
const PHASES_TO_SETTLE: usize = 12;
/// Enough iterations for all the exit sources that a program can make.
const EXIT_ITERATIONS: usize = 500;
/// A sleep this long has missed its wake-up, however busy the machine.
const OVERSLEPT: Duration = Duration::from_secs(5);

impl Machine {
    pub(super) fn state(&self) -> i32 {
        (self.lib.event.get_state)(self.ev)
    }

    pub(super) fn is_exiting(&self) -> bool {
        get(self.lib.event.get_exit_code, self.ev).0 >= 0
    }

    pub(super) fn step(&self, step: Step) {
        self.step_start.set(Instant::now());
        match step {
            Step::Act(action) => self.act(action),
            Step::Run if self.state() == INITIAL => self.run(),
            Step::Run => {
                while matches!(self.state(), ARMED | PENDING) {
                    self.next_phase();
                }
            }
            Step::NextPhase => self.next_phase(),
            Step::Sleep(sleeper) => {
                let starts = self.state() == INITIAL;
                self.next_phase();
                if starts && self.state() == ARMED {
                    self.sleep(sleeper, self.reason_to_wake(false));
                }
            }
            Step::Elapse(sleeper) => self.elapse(sleeper),
        }
        self.stopwatch.borrow().check();
    }

    fn start_iteration(&self) {
        self.look();
        self.referee.borrow_mut().start_iteration();
    }

    /// Records a phase's result. One that `may_idle` promises, by 0, that nothing is ready.
    fn phase(&self, name: &str, result: i32, may_idle: bool) {
        let saw_expiry = self.saw_expiry.take();
        self.log(format_args!("{name} = {result}; {}", self.summary()));
        self.look();
        if result < 0 {
            self.require(Err(format!("{name} failed")));
        }
        if result == 0 && may_idle && !saw_expiry && !self.is_exiting() {
            self.require(self.referee.borrow().idled());
        }
    }

    fn run(&self) {
        self.start_iteration();
        self.phase("run", (self.lib.event.run)(self.ev, 0), true);
    }

    fn next_phase(&self) {
        let event = &self.lib.event;
        match self.state() {
            INITIAL => {
                self.start_iteration();
                self.phase("prepare", (event.prepare)(self.ev), false);
            }
            ARMED => self.phase("wait", (event.wait)(self.ev, 0), true),
            PENDING => self.phase("dispatch", (event.dispatch)(self.ev), false),
            _ => {}
        }
    }

    /// Waits on a loop that has just been prepared. Given a source that is a `reason` to, it must wake.
    fn sleep(&self, sleeper: Sleeper, reason: Option<Slot>) {
        let Some(slot) = reason else {
            return self.next_phase();
        };
        // A rate limit that has just ended by itself would hang upstream.
        self.stopwatch.borrow().check();
        let (event, start) = (&self.lib.event, Instant::now());
        let timeout = match sleeper {
            Sleeper::Loop => OVERSLEPT,
            Sleeper::Host => {
                world::events_within((event.get_fd)(self.ev), libc::POLLIN, OVERSLEPT);
                Duration::ZERO
            }
        };
        let result = (event.wait)(self.ev, timeout.as_micros() as u64);
        if start.elapsed() >= OVERSLEPT {
            // Not through `require`, which would take the delay for a busy machine.
            self.abort(&format!("{slot} does not wake the loop"));
        }
        self.phase("wait", result, true);
    }

    /// Time passes where it would in a daemon, between `prepare` and `wait`, unless the loop is busy.
    fn elapse(&self, sleeper: Sleeper) {
        let just_armed = (0..PHASES_TO_SETTLE).any(|_| {
            self.next_phase();
            self.state() == ARMED
        });
        if !just_armed && self.expiry_would_stall_upstream() {
            return;
        }
        self.log(format_args!("time passes"));
        self.stopwatch.borrow_mut().elapse();
        self.step_start.set(Instant::now());
        self.look();
        self.sleep(sleeper, self.reason_to_wake(true).filter(|_| just_armed));
    }

    pub(super) fn call_wrong_phases(&self) {
        let (event, state) = (&self.lib.event, self.state());
        let results = [
            (state != INITIAL).then(|| (event.prepare)(self.ev)),
            (state != INITIAL).then(|| (event.run)(self.ev, 0)),
            (state != ARMED).then(|| (event.wait)(self.ev, 0)),
            (state != PENDING).then(|| (event.dispatch)(self.ev)),
        ];
        self.log(format_args!("  = {results:?}"));
    }

    /// Asks the loop to exit, and runs its exit sources.
    pub(super) fn wind_down(&self) {
        self.step(Step::Run);
        self.step(Step::Act(Action::Control(Control::Exit(9))));
        for _ in 0..EXIT_ITERATIONS {
            if self.state() == FINISHED {
                return;
            }
            self.step(Step::Run);
        }
        self.require(Err("the loop does not finish".into()));
    }
}
