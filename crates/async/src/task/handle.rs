//! Starting a task, and owning it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll};

use sdevent::{Builder, Handle, Outcome, Result, Source};

use super::body::Body;
use super::current;
use super::kind::TaskKind;
use super::progress::{Progress, Stage};

/// Owns a task. Dropping it cancels the task, and awaiting it gives the task's result, or [`Cancelled`](crate::Cancelled).
///
/// Its priority, rate limit, name and error policy are those of the [`Handle`] that it derefs to.
///
/// # Failure
/// A task that returns an error while it is being awaited gives it to the awaiting task alone, unless
/// it has an [error policy](sdevent::OnError); if that never takes it, dropping this reports it.
/// Otherwise the loop reports it like any handler's,
/// and it is also kept for whoever awaits later. A panic removes the task and unwinds out of the loop.
#[must_use = "dropping a task cancels it; await it, keep it, or call `detach`"]
pub struct Task<T = ()> {
    source: Source<TaskKind>,
    output: PhantomData<fn() -> T>,
}

impl<T: 'static> Task<T> {
    /// Hands the task to the loop, which keeps it until it has finished.
    #[inline]
    pub fn detach(self) {
        self.hand_over(None).float();
    }

    /// Whether the task has finished or been removed, so that awaiting it would not wait.
    pub fn is_finished(&self) -> bool {
        !self.source.exists()
    }

    #[inline]
    pub(super) fn hand_over(self, owner: Option<Stage<T>>) -> Source<TaskKind> {
        self.progress().set(owner);
        self.source
    }

    #[inline]
    fn progress(&self) -> &Progress<T> {
        self.source.data().expect("`spawn` attached it with this")
    }
}

impl<T: 'static> Future for Task<T> {
    type Output = Outcome<T>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Outcome<T>> {
        self.progress().poll(cx)
    }
}

impl<T> Deref for Task<T> {
    type Target = Handle<TaskKind>;

    fn deref(&self) -> &Handle<TaskKind> {
        &self.source
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Task").field(&self.id()).finish()
    }
}

/// Ends the builder that [`task`](crate::EventLoopExt::task) begins.
pub trait TaskBuilderExt {
    /// Adds the task. It is first polled when its turn comes, never inside this call.
    ///
    /// # Errors
    /// Those of any source, and [`sdevent::Error::Os`] if a loop's first task finds no two descriptors left.
    fn spawn<T: 'static>(
        self,
        future: impl Future<Output = Outcome<T>> + 'static,
    ) -> Result<Task<T>>;
}

impl<S: 'static> TaskBuilderExt for Builder<'_, S, TaskKind> {
    #[inline(always)]
    fn spawn<T: 'static>(
        self,
        future: impl Future<Output = Outcome<T>> + 'static,
    ) -> Result<Task<T>> {
        Ok(Task {
            source: self.attach_with(Progress::new(), Body { future })?,
            output: PhantomData,
        })
    }
}

/// Starts a task with the loop and the priority of the calling task.
/// For other settings, or outside a task, use [`task`](crate::EventLoopExt::task).
///
/// # Errors
/// [`sdevent::Error::InvalidArgument`] outside a task, and those of any source.
#[inline]
pub fn spawn<T: 'static>(future: impl Future<Output = Outcome<T>> + 'static) -> Result<Task<T>> {
    current::with(|current| {
        // A task that has just cancelled itself no longer has one.
        let priority = current.task.priority().unwrap_or_default();
        let builder = TaskKind::builder(current.task.ev());
        builder.priority(priority).spawn(future)
    })
}
