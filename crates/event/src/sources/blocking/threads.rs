//! All that the pool asks of the system. `tests/loom` puts a model in this file's place.

use std::sync::PoisonError;
use std::time::Duration;

pub(super) use std::sync::{Arc, Condvar, Mutex, MutexGuard};
pub(super) use std::thread::yield_now;

use crate::BackgroundThread;
pub(super) use crate::Result;
use crate::sys::SignalMask;

/// How long a thread without work waits before it ends.
const LONGEST_IDLE: Duration = Duration::from_secs(10);

pub(super) fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    BackgroundThread::spawn(c"sdevent-pool", work).map(drop)
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits to be notified. Also returns whether that took too long. Only the model needs the mutex.
pub(super) fn idle<'a, T>(
    condition: &Condvar,
    _locked: &'a Mutex<T>,
    guard: MutexGuard<'a, T>,
) -> (MutexGuard<'a, T>, bool) {
    // A signal that the program blocks later must not find a thread that takes it.
    SignalMask::background().adopt();
    let (guard, waited) = condition
        .wait_timeout(guard, LONGEST_IDLE)
        .unwrap_or_else(PoisonError::into_inner);
    (guard, waited.timed_out())
}
