//! What the pool asks of the system, in loom's terms.

use std::cell::Cell;

pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard};
pub(crate) use std::sync::Arc;

pub(crate) type Result<T> = std::result::Result<T, ()>;

// All of a model's threads run on one of the system's, and so share these.
thread_local! {
    /// Whether idle threads time out at once. Otherwise they never do.
    pub(crate) static TIMES_OUT: Cell<bool> = const { Cell::new(false) };
    pub(crate) static THREADS_LEFT: Cell<usize> = const { Cell::new(0) };
}

pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    THREADS_LEFT.set(THREADS_LEFT.get().checked_sub(1).ok_or(())?);
    loom::thread::spawn(work);
    Ok(())
}

/// The pool does not count on another thread running meanwhile, as loom's own would have it.
pub(crate) fn yield_now() {}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap()
}

pub(crate) fn idle<'a, T>(
    condition: &Condvar,
    mutex: &'a Mutex<T>,
    guard: MutexGuard<'a, T>,
) -> (MutexGuard<'a, T>, bool) {
    if TIMES_OUT.get() {
        drop(guard);
        (lock(mutex), true)
    } else {
        (condition.wait(guard).unwrap(), false)
    }
}
