//! A unit that is running on a loop.

use std::cell::{OnceCell, RefCell};
use std::rc::{Rc, Weak};

use jiff::Timestamp;
use sdevent::kind::Defer;
use sdevent::{Accuracy, ClockId, Enabled, Error, Handle};

use super::alarm::Alarm;
use super::job::{Job, SharedJob};
use super::persistence::stamp_name;
use super::surroundings::Surroundings;
use super::unit_source::UnitState;
use crate::TimerUnit;
use crate::schedule::{Deadlines, JobTimes, Moment, Schedule};

pub(super) struct Entry {
    surroundings: Rc<Surroundings>,
    /// Its place among the scheduler's entries.
    key: usize,
    /// The source that runs the user's handler.
    handler: OnceCell<Handle<Defer>>,
    state: RefCell<State>,
}

struct State {
    schedule: Schedule,
    job: Rc<SharedJob>,
    deadlines: Deadlines,
    wall_alarm: Alarm,
    steady_alarm: Alarm,
}

impl Entry {
    /// An entry that does nothing until it is [started](Self::start).
    pub(super) fn new(surroundings: &Rc<Surroundings>, unit: TimerUnit) -> Rc<Self> {
        let now = surroundings.now();
        let stamp = stamp_name(&unit).and_then(|name| surroundings.load_stamp(&name, now.wall));
        let jitter = surroundings.jitter(unit.name());
        let mut schedule = Schedule::new(unit, now, surroundings.origins, jitter);
        stamp.inspect(|&stamp| schedule.resume_from(stamp));
        Rc::new_cyclic(|entry: &Weak<Self>| {
            let job_name = &schedule.unit().settings.unit;
            let job = SharedJob::join(surroundings, job_name, entry.clone(), JobTimes::default());
            Self {
                surroundings: surroundings.clone(),
                key: surroundings.entries.borrow_mut().insert(entry.clone()),
                handler: OnceCell::new(),
                state: RefCell::new(State {
                    schedule,
                    job,
                    deadlines: Deadlines::default(),
                    wall_alarm: Alarm::default(),
                    steady_alarm: Alarm::default(),
                }),
            }
        })
    }

    pub(super) fn start(self: &Rc<Self>, handler: Handle<Defer>) -> sdevent::Result<()> {
        self.handler.get_or_init(|| handler);
        self.arm()
    }

    /// Starts a run.
    pub(super) fn elapse(&self) -> Job {
        let now = self.surroundings.now();
        let job = {
            let mut state = self.state.borrow_mut();
            state.schedule.elapse(now, &self.surroundings.zone());
            state.job.clone()
        };
        let job = Job::start(job, now);
        self.save_stamp(now);
        job
    }

    pub(super) fn job_ended(self: &Rc<Self>, now: Moment) {
        let has_skipped = self
            .state
            .borrow_mut()
            .schedule
            .job_ended(now.wall, &self.surroundings.zone());
        if has_skipped {
            self.save_stamp(now);
        }
        self.update(|_| ());
    }

    pub(super) fn reload(self: &Rc<Self>, unit: TimerUnit) -> sdevent::Result<()> {
        let now = self.surroundings.now();
        let had_stamp = {
            let schedule = &mut self.state.borrow_mut().schedule;
            let had_stamp = stamp_name(schedule.unit()) == stamp_name(&unit);
            schedule.replace(unit, now, self.surroundings.origins);
            had_stamp
        };
        if !had_stamp {
            self.save_stamp(now);
        }
        self.arm()
    }

    /// Changes the schedule and arms for the result, where nobody is there to take an error.
    pub(super) fn update(self: &Rc<Self>, change: impl FnOnce(&mut Schedule)) {
        change(&mut self.state.borrow_mut().schedule);
        match self.arm() {
            // The unit or its loop has ended, so there is nothing to arm for.
            Ok(()) | Err(Error::Stale | Error::LoopDropped | Error::Finished | Error::Forked) => {}
            Err(error) => self.warn(format_args!("cannot set its timer: {error}")),
        }
    }

    /// Makes the timers match the schedule, and unloads a unit that asks for it once spent.
    fn arm(self: &Rc<Self>) -> sdevent::Result<()> {
        let Some(handler) = self.handler.get() else {
            return Ok(());
        };
        // An elapse that was on its way comes again if it is still due.
        handler.set_enabled(Enabled::Off)?;
        let (mut state, now) = (self.state.borrow_mut(), self.surroundings.now());
        state.plan(self, now);
        let refusal = state.set_alarms(handler, now)?;
        let remains = state.schedule.unit().settings.remain_after_elapse;
        drop(state);

        if let Some(refusal) = refusal {
            self.warn(format_args!("it cannot wake the system: {refusal}"));
        }
        if !remains && self.unit_state() == UnitState::Elapsed {
            handler.remove();
        }
        Ok(())
    }

    pub(super) fn unit_state(&self) -> UnitState {
        let state = self.state.borrow();
        if state.job.is_running.get() {
            UnitState::Running
        } else if state.deadlines != Deadlines::default() || state.schedule.awaits_an_event() {
            UnitState::Waiting
        } else {
            UnitState::Elapsed
        }
    }

    pub(super) fn next_elapse(&self) -> Option<Timestamp> {
        let (state, now) = (self.state.borrow(), self.surroundings.now());
        state
            .deadlines
            .earliest(now.wall, state.schedule.steady(now))
    }

    fn save_stamp(&self, now: Moment) {
        let name = stamp_name(self.state.borrow().schedule.unit());
        if let Some(name) = name {
            self.surroundings.save_stamp(&name, now.wall);
        }
    }

    fn warn(&self, message: std::fmt::Arguments<'_>) {
        let name = self.state.borrow().schedule.unit().name().to_owned();
        self.surroundings.warn(&name, message);
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.surroundings.entries.borrow_mut().remove(self.key);
        self.state.borrow().job.leave(self);
    }
}

impl State {
    fn plan(&mut self, entry: &Rc<Entry>, now: Moment) {
        let (surroundings, job_name) = (&entry.surroundings, &self.schedule.unit().settings.unit);
        // After a reload with another `Unit=`, a run in progress still counts.
        if !self.job.is_running.get() && self.job.name != *job_name {
            self.job.leave(entry);
            let timer = Rc::downgrade(entry);
            self.job = SharedJob::join(surroundings, job_name, timer, self.job.times.get());
        }
        self.deadlines = if self.job.is_running.get() {
            Deadlines::default()
        } else {
            let zone = surroundings.zone();
            self.schedule.deadlines(now, self.job.times.get(), &zone)
        };
    }

    fn set_alarms(
        &mut self,
        handler: &Handle<Defer>,
        now: Moment,
    ) -> sdevent::Result<Option<Error>> {
        let settings = &self.schedule.unit().settings;
        let (wall_clock, steady_clock) = match settings.wake_system {
            true => (ClockId::RealtimeAlarm, ClockId::BoottimeAlarm),
            false => (ClockId::Realtime, ClockId::Monotonic),
        };
        let Deadlines { wall, steady } = self.deadlines;
        let is_due = wall.is_some_and(|due| due <= now.wall)
            || steady.is_some_and(|due| due <= self.schedule.steady(now));
        let accuracy = match is_due {
            // The loop is awake, so waiting would save nothing.
            true => Accuracy::EXACT,
            // The loop takes no endless accuracy.
            false => Accuracy::from_micros(settings.accuracy.as_micros().min(u64::MAX - 1)),
        };
        let wall = wall.map(|due| due.as_microsecond().max(0).unsigned_abs());
        let wall_refusal = self.wall_alarm.set(handler, wall_clock, wall, accuracy)?;
        let steady_refusal = self
            .steady_alarm
            .set(handler, steady_clock, steady, accuracy)?;
        Ok(wall_refusal.or(steady_refusal))
    }
}
