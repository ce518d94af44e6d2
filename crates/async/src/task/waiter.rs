//! Remembering whom to wake.

use std::cell::Cell;
use std::task::{Context, Waker};

use sdevent::kind::Control;

use super::current::{self, Current};
use super::kind::TaskKind;

/// A [`Waker`] that stays on this thread. For a task's own, that saves the atomic counts and
/// the memory, and lets a simulated loop see that no other thread could wake it.
pub(crate) enum Waiter {
    Task(Control<TaskKind>),
    Other(Waker),
}

impl Waiter {
    #[inline]
    pub(crate) fn new(cx: &Context<'_>) -> Self {
        current::with(|current| Ok(Self::within(current, cx)))
            .unwrap_or_else(|_| Self::Other(cx.waker().clone()))
    }

    #[inline]
    pub(crate) fn within(current: &Current<'_>, cx: &Context<'_>) -> Self {
        if current.is_woken_by(cx) {
            Self::Task(current.task.clone())
        } else {
            Self::Other(cx.waker().clone())
        }
    }

    #[inline]
    pub(crate) fn wake(self) {
        match self {
            Self::Task(task) => task.mark_ready_in_batch(),
            Self::Other(waker) => waker.wake(),
        }
    }
}

/// Room for one [`Waiter`].
#[derive(Default)]
pub(crate) struct WaiterSlot(Cell<Option<Waiter>>);

impl WaiterSlot {
    #[inline]
    pub(crate) fn set(&self, waiter: Waiter) {
        self.0.set(Some(waiter));
    }

    /// Empties the slot, and returns whether anyone was waiting.
    #[inline]
    pub(crate) fn wake(&self) -> bool {
        self.0.take().map(Waiter::wake).is_some()
    }
}
