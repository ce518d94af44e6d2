//! What handlers have run on this thread. Every peer's handlers do this same small work, and the
//! workloads check the totals.

use std::cell::Cell;
use std::future::poll_fn;
use std::task::{Poll, Waker};

use anyhow::Result;

thread_local! {
    static CALLS: Cell<u64> = const { Cell::new(0) };
    static ID_SUM: Cell<u64> = const { Cell::new(0) };
    static GOAL: Cell<u64> = const { Cell::new(0) };
    static AWAITS_GOAL: Cell<Option<Waker>> = const { Cell::new(None) };
}

/// Records a call of source `id`'s handler.
#[inline]
pub(crate) fn hit(id: usize) {
    CALLS.set(CALLS.get() + 1);
    ID_SUM.set(ID_SUM.get() + id as u64);
}

pub(crate) fn calls() -> u64 {
    CALLS.get()
}

/// The sum of the sources' numbers over all calls, which shows who ran.
pub(crate) fn id_sum() -> u64 {
    ID_SUM.get()
}

pub(crate) fn reset() {
    CALLS.set(0);
    ID_SUM.set(0);
}

/// Sets the goal `more` calls ahead, and returns how many came while `run` ran.
pub(crate) fn count(more: u64, run: impl FnOnce() -> Result<()>) -> Result<u64> {
    let before = calls();
    GOAL.set(before + more);
    run()?;
    Ok(calls() - before)
}

#[inline]
pub(crate) fn reached() -> bool {
    CALLS.get() >= GOAL.get()
}

/// Is ready once the goal is reached, provided that handlers call [`wake_at_goal`].
pub(crate) fn goal() -> impl Future<Output = ()> {
    poll_fn(|context| {
        if reached() {
            return Poll::Ready(());
        }
        AWAITS_GOAL.set(Some(context.waker().clone()));
        Poll::Pending
    })
}

#[inline]
pub(super) fn wake_at_goal() {
    if reached()
        && let Some(waker) = AWAITS_GOAL.take()
    {
        waker.wake();
    }
}

/// [`hit`] for a task.
#[inline]
pub(crate) fn hit_and_wake(id: usize) {
    hit(id);
    wake_at_goal();
}
