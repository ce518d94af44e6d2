//! A queue of tasks, and a bounded number of threads that start on demand and end when idle.
//!
//! While a task waits and the limit allows another thread, one thread is the *seeker*: it is
//! on its way to the queue. When it takes a task, it calls the next seeker. So no task waits
//! behind one that blocks, and yet a burst of short ones wakes only a few threads.

use std::collections::VecDeque;
use std::mem::take;

use sdevent_prioq::smaller_capacity;

use super::threads::{Arc, Condvar, Mutex, MutexGuard, Result, idle, lock, spawn, yield_now};

pub(super) trait Task: Send + 'static {
    /// It must not unwind.
    fn run(self);

    /// A cancelled task may be dropped unrun, with the pool locked.
    fn is_cancelled(&self) -> bool;
}

pub(super) struct Pool<T>(Arc<Mutex<State<T>>>);

struct State<T> {
    queue: VecDeque<T>,
    threads: usize,
    /// Zero once the pool is closed.
    limit: usize,
    has_seeker: bool,
    /// The last is called first, so that threads beyond the need stay idle, and end.
    sleepers: Vec<Arc<Condvar>>,
}

impl<T: Task> Pool<T> {
    pub(super) fn new(limit: usize) -> Self {
        Self(Arc::new(Mutex::new(State {
            queue: VecDeque::new(),
            threads: 0,
            limit,
            has_seeker: false,
            sleepers: Vec::new(),
        })))
    }

    /// It fails only if there is no thread and none can be started.
    pub(super) fn submit(&self, task: T) -> Result<()> {
        let mut state = lock(&self.0);
        // While every thread is stuck, nothing else would clear cancelled tasks away.
        if state.queue.len() == state.queue.capacity() {
            state.queue.retain(|task| !task.is_cancelled());
            let left = state.queue.len();
            state.queue.reserve(left);
        }
        state.queue.push_back(task);
        self.call_seeker(state)
    }

    /// Threads beyond the limit end when their task does. It never waits for them.
    pub(super) fn set_limit(&self, limit: usize) {
        let mut state = lock(&self.0);
        state.limit = limit;
        for sleeper in &state.sleepers {
            sleeper.notify_one();
        }
        _ = self.call_seeker(state);
    }

    fn call_seeker(&self, mut state: MutexGuard<'_, State<T>>) -> Result<()> {
        if state.has_seeker || state.queue.is_empty() {
            return Ok(());
        }
        if let Some(sleeper) = state.sleepers.pop() {
            state.has_seeker = true;
            drop(state);
            sleeper.notify_one();
        } else if state.threads < state.limit {
            let pool = Self(Arc::clone(&self.0));
            match spawn(move || pool.work()) {
                Ok(()) => (state.threads, state.has_seeker) = (state.threads + 1, true),
                Err(error) if state.threads == 0 => {
                    // The last thread left the queue empty, so this is the task just submitted.
                    let _refused = state.queue.pop_back();
                    drop(state);
                    return Err(error);
                }
                // The threads that there are will get to it.
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// The life of a thread, which starts as the seeker.
    fn work(&self) {
        let call = Arc::new(Condvar::new());
        let (mut is_seeker, mut may_linger) = (true, false);
        let mut state = lock(&self.0);
        loop {
            if take(&mut is_seeker) {
                state.has_seeker = false;
            }
            if state.threads > state.limit {
                break;
            }
            if let Some(task) = state.queue.pop_front() {
                _ = self.call_seeker(state);
                task.run();
                may_linger = true;
                state = lock(&self.0);
            } else if take(&mut may_linger) && !state.has_seeker {
                // The loop may be in the middle of a burst, and a wake-up costs as much as many tasks.
                (is_seeker, state.has_seeker) = (true, true);
                drop(state);
                yield_now();
                state = lock(&self.0);
            } else {
                if let Some(capacity) = smaller_capacity::<T>(0, state.queue.capacity()) {
                    state.queue.shrink_to(capacity);
                }
                state.sleepers.push(Arc::clone(&call));
                let timed_out;
                (state, timed_out) = idle(&call, &self.0, state);
                let is_us = |sleeper| Arc::ptr_eq(sleeper, &call);
                match state.sleepers.iter().position(is_us) {
                    Some(place) => drop(state.sleepers.remove(place)),
                    None => is_seeker = true,
                }
                if timed_out && state.queue.is_empty() && !is_seeker {
                    break;
                }
            }
        }
        state.threads -= 1;
        _ = self.call_seeker(state);
    }
}
