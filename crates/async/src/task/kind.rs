//! A task as the loop sees it.

use std::task::Waker;

use sdevent::kind::{Control, Kind, LazyWaker};
use sdevent::{Builder, ClockId, EventLoop, Outcome, Priority, Result, SourceKind};

/// The [kind](sdevent::kind) of a task's source. One run of its handler is one poll.
#[derive(Debug)]
pub struct TaskKind(LazyWaker);

impl TaskKind {
    #[inline]
    pub(crate) fn builder<S: 'static>(ev: &EventLoop<S>) -> Builder<'_, S, Self> {
        ev.try_add(LazyWaker::new(ev).map(Self))
    }
}

impl Kind for TaskKind {
    type Event<'a> = (&'a Control<Self>, &'a Waker);
    const KIND: SourceKind = SourceKind::Other("task");
    /// A future that has failed cannot go on either.
    const IS_CONNECTION: bool = true;

    #[inline(always)]
    fn dispatch(
        &self,
        source: &Control<Self>,
        handler: impl FnOnce(Self::Event<'_>) -> Outcome,
    ) -> Outcome {
        self.0.lend(source, |waker| handler((source, waker)))
    }

    /// A task's first sleep may well be to back off because descriptors have run out.
    #[inline]
    fn added(&self, source: &Control<Self>) -> Result<()> {
        source.open_clock(ClockId::Monotonic)
    }

    /// It is new, or was turned off and so may have lost a wake.
    #[inline]
    fn started(&self, source: &Control<Self>) -> Result<()> {
        source.mark_ready_in_batch();
        Ok(())
    }

    /// What the task waits for takes its priority at each poll.
    fn changing_priority(&self, source: &Control<Self>, _: Priority) -> Result<()> {
        source.mark_ready();
        Ok(())
    }
}
