//! What timers activate. Those with the same `Unit=` share a job and its history.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use slab::Slab;

use crate::schedule::JobTimes;

#[derive(Debug, Clone, Copy)]
pub(super) struct JobKey(usize);

/// It lasts while one of its timers, or a run, does.
pub(super) struct SharedJob {
    pub(super) name: String,
    pub(super) is_running: bool,
    pub(super) times: JobTimes,
    /// The keys of their entries.
    pub(super) timers: Vec<usize>,
}

#[derive(Default)]
pub(super) struct SharedJobs {
    jobs: Slab<SharedJob>,
    by_name: HashMap<String, JobKey>,
}

impl SharedJobs {
    /// Adds `timer` to the job called `name`, which starts with the history `times` if it is new.
    pub(super) fn join(&mut self, name: &str, timer: usize, times: JobTimes) -> JobKey {
        if let Some(&key) = self.by_name.get(name) {
            self[key].timers.push(timer);
            return key;
        }
        let key = JobKey(self.jobs.insert(SharedJob {
            name: name.to_owned(),
            is_running: false,
            times,
            timers: vec![timer],
        }));
        if !name.is_empty() {
            self.by_name.insert(name.to_owned(), key);
        }
        key
    }

    pub(super) fn leave(&mut self, key: JobKey, timer: usize) {
        self[key].timers.retain(|&other| other != timer);
        self.forget_if_unused(key);
    }

    pub(super) fn forget_if_unused(&mut self, key: JobKey) {
        if self[key].timers.is_empty() && !self[key].is_running {
            self.by_name.remove(&self.jobs.remove(key.0).name);
        }
    }
}

impl Index<JobKey> for SharedJobs {
    type Output = SharedJob;

    fn index(&self, key: JobKey) -> &SharedJob {
        &self.jobs[key.0]
    }
}

impl IndexMut<JobKey> for SharedJobs {
    fn index_mut(&mut self, key: JobKey) -> &mut SharedJob {
        &mut self.jobs[key.0]
    }
}
