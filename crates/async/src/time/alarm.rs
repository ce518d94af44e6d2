//! A deadline in the loop, and who it wakes.

use std::task::Context;

use sdevent::kind::{Any, Control, Kind};
use sdevent::{Accuracy, Clock, Outcome, Result, SourceKind, Timestamp};

use crate::task::current::Current;
use crate::task::{TaskKind, Waiter, WaiterSlot};

/// The source that holds a sleep's deadline. That is the task itself if it can be, so that
/// a sleeping task is one source. A task's second sleep, or one under another waker, gets a helper.
pub(super) struct Alarm(Control<Any>);

impl Alarm {
    #[inline]
    pub(super) fn set<C: Clock>(
        current: &Current<'_>,
        cx: &Context<'_>,
        time: Timestamp<C>,
        accuracy: Accuracy,
    ) -> Result<Self> {
        let alarm = if current.is_woken_by(cx) && current.task.deadline().is_none() {
            Self(current.task.as_any().clone())
        } else {
            Self::on_helper(current, cx)?
        };
        alarm.0.set_deadline(time, accuracy).map(|()| alarm)
    }

    #[inline(never)]
    fn on_helper(current: &Current<'_>, cx: &Context<'_>) -> Result<Self> {
        let ringer = Ringer(WaiterSlot::default());
        ringer.0.set(Waiter::within(current, cx));
        let priority = current.task.priority()?;
        let helper = current.task.ev().add_helper(ringer, priority)?.float();
        helper.with_kind(|_, source| Self(source.as_any().clone()))
    }

    #[inline]
    pub(super) fn has_rung(&self) -> bool {
        self.0.take_expired_deadline().is_some()
    }

    /// Has it wake `cx`. Returns `false` if only a new alarm can.
    pub(super) fn redirect(&self, current: &Current<'_>, cx: &Context<'_>) -> bool {
        if self.0.ev() != current.task.ev() {
            return false;
        }
        let Ok(helper) = self.0.downcast::<Ringer>() else {
            return self.0.id() == current.task.id() && current.is_woken_by(cx);
        };
        let redirected = helper.with_kind(|ringer, _| {
            ringer.0.set(Waiter::within(current, cx));
            helper.set_priority(current.task.priority()?)
        });
        redirected.flatten().is_ok()
    }
}

impl Drop for Alarm {
    #[inline]
    fn drop(&mut self) {
        if self.0.downcast::<TaskKind>().is_ok() {
            self.0.clear_deadline();
        } else {
            self.0.remove();
        }
    }
}

struct Ringer(WaiterSlot);

impl Kind for Ringer {
    type Event<'a> = ();
    const KIND: SourceKind = SourceKind::Timer;

    fn dispatch(&self, _: &Control<Self>, _: impl FnOnce(()) -> Outcome) -> Outcome {
        self.0.wake();
        Ok(())
    }
}
