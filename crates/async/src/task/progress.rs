//! What a task shares with its owner: who is to hear of its end, and then its result.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::error::Error;
use std::rc::Weak;
use std::{io, iter};

use sdevent::{Handle, OnError, Outcome, Source, SourceId};

use super::kind::TaskKind;
use super::waiter::{Waiter, WaiterSlot};

/// The result of a task that was removed, or panicked, before it could finish.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the task was removed or panicked before it finished")]
pub struct Cancelled;

pub(super) enum Progress<T> {
    /// It has a handle, which nobody awaits.
    Held,
    Awaited(Waiter),
    Detached,
    InSet(Weak<Members>),
    /// Boxed, since the room is taken for as long as the task runs.
    Finished(Outcome<Box<T>>),
    /// It was cancelled, or its result has been taken.
    Gone,
}

/// The tasks of a set.
#[derive(Default)]
pub(super) struct Members {
    pub(super) tasks: RefCell<BTreeMap<SourceId, Source<TaskKind>>>,
    pub(super) waiter: WaiterSlot,
}

impl<T> Progress<T> {
    /// Hands the result to whoever is to have it. Returns the error that the loop is to report.
    #[inline]
    pub(super) fn finish(
        this: &Cell<Self>,
        task: &Handle<TaskKind>,
        result: Outcome<T>,
    ) -> Outcome {
        let waiter = match this.replace(Self::Gone) {
            Self::Held => None,
            Self::Awaited(waiter) => Some(waiter),
            unowned => {
                this.set(unowned);
                return result.map(drop);
            }
        };
        let (result, reported) = match (result, task.on_error()) {
            (Ok(value), _) => (Ok(Box::new(value)), Ok(())),
            (Err(error), Ok(OnError::Auto)) if waiter.is_some() => (Err(error), Ok(())),
            // The exit code comes from the original.
            (Err(error), Ok(OnError::Exit)) => (Err(copy_of(&*error)), Err(error)),
            (Err(error), _) => {
                let copy = copy_of(&*error);
                (Err(error), Err(copy))
            }
        };
        this.set(Self::Finished(result));
        if let Some(waiter) = waiter {
            waiter.wake();
        }
        reported
    }

    /// The task has left its loop, finished or not.
    #[inline]
    pub(super) fn end(this: &Cell<Self>, task: &Handle<TaskKind>) {
        match this.replace(Self::Gone) {
            Self::Awaited(waiter) => waiter.wake(),
            Self::InSet(members) => _ = members.upgrade().inspect(|set| set.remove(task.id())),
            finished @ Self::Finished(_) => this.set(finished),
            Self::Held | Self::Detached | Self::Gone => {}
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
pub(crate) fn copy_of(error: &(dyn Error + 'static)) -> Box<dyn Error + Send + Sync> {
    let texts = iter::successors(Some(error), |&error| error.source()).map(ToString::to_string);
    let text = texts.collect::<Vec<_>>().join(": ");
    match error.downcast_ref::<io::Error>() {
        Some(error) => io::Error::new(error.kind(), text).into(),
        None => text.into(),
    }
}
