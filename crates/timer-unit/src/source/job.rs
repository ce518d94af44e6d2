//! A run of a unit's job, and the history that timers with the same `Unit=` share.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::{Rc, Weak};

use jiff::Timestamp;

use super::entry::Entry;
use super::surroundings::Surroundings;
use crate::schedule::{JobTimes, Moment};

/// One run of a unit's job. It ends when this is dropped, and until then the unit does not elapse.
///
/// A handler that does its work at once can ignore it. One that starts a process or a request
/// moves it to whatever handles the end.
pub struct Job {
    shared: Rc<SharedJob>,
    started: Timestamp,
}

impl Job {
    pub(super) fn start(shared: Rc<SharedJob>, now: Moment) -> Self {
        shared.is_running.set(true);
        shared.times.update(|times| JobTimes {
            started: Some(now),
            ..times
        });
        let job = Self {
            shared,
            started: now.wall,
        };
        job.shared.for_each_timer(|timer| timer.update(|_| ()));
        job
    }

    /// When the unit elapsed, on the loop's wall clock.
    pub fn started(&self) -> Timestamp {
        self.started
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let (shared, now) = (&self.shared, self.shared.surroundings.now());
        shared.is_running.set(false);
        shared.times.update(|times| JobTimes {
            ended: Some(now),
            ..times
        });
        shared.for_each_timer(|timer| timer.job_ended(now));
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut job = f.debug_struct("Job");
        job.field("unit", &self.shared.name)
            .field("started", &self.started)
            .finish()
    }
}

/// What timers activate. It lasts while one of them, or a run, does.
pub(super) struct SharedJob {
    pub(super) name: String,
    pub(super) is_running: Cell<bool>,
    pub(super) times: Cell<JobTimes>,
    timers: RefCell<Vec<Weak<Entry>>>,
    surroundings: Rc<Surroundings>,
}

impl SharedJob {
    /// Adds `timer` to the job called `name`, which starts with the history `times` if it is new.
    pub(super) fn join(
        surroundings: &Rc<Surroundings>,
        name: &str,
        timer: Weak<Entry>,
        times: JobTimes,
    ) -> Rc<Self> {
        let known = surroundings.jobs.borrow().get(name).and_then(Weak::upgrade);
        let job = known.unwrap_or_else(|| {
            let job = Rc::new(Self {
                name: name.to_owned(),
                is_running: false.into(),
                times: times.into(),
                timers: Vec::with_capacity(1).into(),
                surroundings: surroundings.clone(),
            });
            if !name.is_empty() {
                surroundings
                    .jobs
                    .borrow_mut()
                    .insert(name.to_owned(), Rc::downgrade(&job));
            }
            job
        });
        job.timers.borrow_mut().push(timer);
        job
    }

    pub(super) fn leave(&self, timer: &Entry) {
        self.timers
            .borrow_mut()
            .retain(|other| !std::ptr::eq(other.as_ptr(), timer));
    }

    fn for_each_timer(&self, action: impl Fn(&Rc<Entry>)) {
        let timers = self.timers.borrow().clone();
        timers
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(|timer| action(&timer));
    }
}

impl Drop for SharedJob {
    fn drop(&mut self) {
        self.surroundings.jobs.borrow_mut().remove(&self.name);
    }
}
