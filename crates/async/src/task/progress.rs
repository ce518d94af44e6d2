//! What a task shares with its owner: who is to hear of its end, and then its result.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::error::Error;
use std::rc::Weak;
use std::task::{Context, Poll, Waker};
use std::{io, iter};

use sdevent::kind::Control;
use sdevent::{Handle, LoopHandle, OnError, Outcome, Source, SourceId};

use super::kind::TaskKind;
use super::waiter::{Waiter, WaiterSlot};

/// The result of a task that was removed, or panicked, before it could finish.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the task was removed or panicked before it finished")]
pub struct Cancelled;

/// It is empty once nobody is to hear any more: the task is detached or cancelled, or its result is taken.
pub(super) struct Progress<T>(Cell<Option<Stage<T>>>);

/// Each variant is one word, since the room is taken for as long as the task lives.
pub(super) enum Stage<T> {
    /// It has a handle, which nobody awaits.
    Held,
    AwaitedByTask(Control<TaskKind>),
    AwaitedByOther(Box<Waker>),
    InSet(Weak<Members>),
    Finished(Box<T>),
    Failed(Box<BoxedError>),
    /// The error was left to a waiter, which may have stopped waiting.
    FailedUnheard(Box<Unheard>),
}

type BoxedError = Box<dyn Error + Send + Sync>;

/// An error that is reported if it is dropped untaken.
pub(super) struct Unheard {
    error: Option<BoxedError>,
    description: Option<String>,
    ev: LoopHandle,
}

impl Drop for Unheard {
    /// The task's source is gone, so another fails in its name. A loop that has finished hears nothing.
    fn drop(&mut self) {
        let mut error = self.error.take();
        if error.is_none() {
            return;
        }
        let builder =
            TaskKind::builder(&self.ev).description(self.description.take().unwrap_or_default());
        let reporter = builder.attach(move |(), cx, _| {
            cx.source().remove();
            error.take().map_or(Ok(()), Err)
        });
        _ = reporter.map(Source::float);
    }
}

/// The tasks of a set.
#[derive(Default)]
pub(super) struct Members {
    pub(super) tasks: RefCell<BTreeMap<SourceId, Source<TaskKind>>>,
    pub(super) waiter: WaiterSlot,
}

impl<T> Progress<T> {
    #[inline]
    pub(super) fn new() -> Self {
        Self(Cell::new(Some(Stage::Held)))
    }

    #[inline]
    pub(super) fn set(&self, stage: Option<Stage<T>>) {
        self.0.set(stage);
    }

    pub(super) fn poll(&self, cx: &Context<'_>) -> Poll<Outcome<T>> {
        match self.0.take() {
            Some(Stage::Finished(value)) => return Poll::Ready(Ok(*value)),
            Some(Stage::Failed(error)) => return Poll::Ready(Err(*error)),
            Some(Stage::FailedUnheard(mut unheard)) => {
                return Poll::Ready(Err(unheard
                    .error
                    .take()
                    .unwrap_or_else(|| Cancelled.into())));
            }
            None => return Poll::Ready(Err(Cancelled.into())),
            Some(_) => {}
        }
        self.set(Some(match Waiter::new(cx) {
            Waiter::Task(task) => Stage::AwaitedByTask(task),
            Waiter::Other(waker) => Stage::AwaitedByOther(Box::new(waker)),
        }));
        Poll::Pending
    }

    /// Hands the result to whoever is to have it. Returns the error that the loop is to report.
    #[inline(always)]
    pub(super) fn finish(&self, task: &Handle<TaskKind>, result: Outcome<T>) -> Outcome {
        match self.0.take() {
            None => result.map(drop),
            Some(stage) => self.keep(stage, task, result),
        }
    }

    fn keep(&self, stage: Stage<T>, task: &Handle<TaskKind>, result: Outcome<T>) -> Outcome {
        if let Stage::InSet(_) = stage {
            self.set(Some(stage));
            return result.map(drop);
        }
        let failed = |error| Stage::Failed(Box::new(error));
        let (kept, reported) = match (result, task.on_error()) {
            (Ok(value), _) => (Stage::Finished(Box::new(value)), Ok(())),
            (Err(error), Ok(OnError::Auto)) if !matches!(stage, Stage::Held) => {
                let unheard = Unheard {
                    error: Some(error),
                    description: task.description().ok().flatten(),
                    ev: task.event_loop(),
                };
                (Stage::FailedUnheard(Box::new(unheard)), Ok(()))
            }
            // The exit code comes from the original.
            (Err(error), Ok(OnError::Exit)) => (failed(copy_of(&*error)), Err(error)),
            (Err(error), _) => {
                let copy = copy_of(&*error);
                (failed(error), Err(copy))
            }
        };
        self.set(Some(kept));
        self.tell(stage, task);
        reported
    }

    /// The task has left its loop, finished or not.
    #[inline(always)]
    pub(super) fn end(&self, task: &Handle<TaskKind>) {
        if let Some(stage) = self.0.take() {
            self.tell(stage, task);
        }
    }

    fn tell(&self, stage: Stage<T>, task: &Handle<TaskKind>) {
        match stage {
            Stage::Held => {}
            Stage::AwaitedByTask(task) => Waiter::Task(task).wake(),
            Stage::AwaitedByOther(waker) => waker.wake(),
            Stage::InSet(members) => _ = members.upgrade().inspect(|set| set.remove(task.id())),
            Stage::Finished(_) | Stage::Failed(_) | Stage::FailedUnheard(_) => {
                self.set(Some(stage))
            }
        }
    }
}

impl Members {
    fn remove(&self, id: SourceId) {
        let _task = self.tasks.borrow_mut().remove(&id);
        if self.tasks.borrow().is_empty() {
            self.waiter.wake();
        }
    }
}

/// Errors cannot be cloned, so this keeps the text, that of the causes, and an I/O error's kind.
#[cold]
pub(crate) fn copy_of(error: &(dyn Error + 'static)) -> BoxedError {
    let texts = iter::successors(Some(error), |&error| error.source()).map(ToString::to_string);
    let text = texts.collect::<Vec<_>>().join(": ");
    match error.downcast_ref::<io::Error>() {
        Some(error) => io::Error::new(error.kind(), text).into(),
        None => text.into(),
    }
}
