//! Keeping a descriptor that is always ready from keeping the thread.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

const OPERATIONS_PER_TURN: u8 = 64;

/// Counts the operations on one direction of a descriptor. A count for the whole task would let
/// the first branch of an `or` use it up in every poll, and starve the second.
#[derive(Debug, Default)]
pub(crate) struct Turns(AtomicU8);

impl Turns {
    /// Counts one, or else has the task go behind its equals first.
    #[inline]
    pub(crate) fn take(&self, cx: &Context<'_>) -> Poll<()> {
        let taken = self.0.load(Relaxed);
        if taken < OPERATIONS_PER_TURN {
            self.0.store(taken + 1, Relaxed);
            return Poll::Ready(());
        }
        self.reset();
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// The task has to wait anyway.
    #[inline]
    pub(crate) fn reset(&self) {
        self.0.store(0, Relaxed);
    }
}
