//! The handler that polls a task's future, in place inside its source.

use std::pin::Pin;
use std::task::{self, Poll, Waker};

use pin_project_lite::pin_project;
use sdevent::kind::{Control, ErasedState, Handler};
use sdevent::{Context, Handle, Outcome};

use super::current;
use super::kind::TaskKind;
use super::progress::Progress;

pin_project! {
    pub(super) struct Body<F> {
        #[pin]
        pub(super) future: F,
    }
}

/// A future must not be polled again once it has finished or panicked.
struct Removes<'a>(&'a Handle<TaskKind>);

impl Drop for Removes<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.remove();
    }
}

impl<S: 'static, T: 'static, F> Handler<S, TaskKind> for Body<F>
where
    F: Future<Output = Outcome<T>> + 'static,
{
    type Data = Progress<T>;

    fn handle(
        self: Pin<&mut Self>,
        progress: &Self::Data,
        state: &mut S,
        cx: &Context<S, TaskKind>,
        event: (&Control<TaskKind>, &Waker),
    ) -> Outcome {
        self.handle_erased(progress, &mut ErasedState::new(state), cx, event)
    }

    /// A task that another has spawned gets the state too, though `spawn` does not know its type.
    #[inline(always)]
    fn handle_erased(
        self: Pin<&mut Self>,
        progress: &Self::Data,
        state: &mut ErasedState<'_>,
        _: &Context<S, TaskKind>,
        (task, waker): (&Control<TaskKind>, &Waker),
    ) -> Outcome {
        let (future, removes) = (self.project().future, Removes(task));
        let poll = || future.poll(&mut task::Context::from_waker(waker));
        match current::enter(task, waker, state, poll) {
            Poll::Ready(result) => progress.finish(task, result),
            Poll::Pending => {
                std::mem::forget(removes);
                Ok(())
            }
        }
    }

    #[inline]
    fn dropped(progress: &Self::Data, task: &Handle<TaskKind>) {
        progress.end(task);
    }
}
