//! What handlers have run on this thread. Every peer's handlers do this same small work, and the
//! workloads check the totals.

use std::cell::Cell;

thread_local! {
    static CALLS: Cell<u64> = const { Cell::new(0) };
    static ID_SUM: Cell<u64> = const { Cell::new(0) };
    static GOAL: Cell<u64> = const { Cell::new(0) };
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

pub(super) fn set_goal(calls: u64) {
    GOAL.set(calls);
}

#[inline]
pub(super) fn reached() -> bool {
    CALLS.get() >= GOAL.get()
}
