//! The task that this thread is polling, through which futures find their loop.

use std::cell::RefCell;
use std::task::{Context, Waker};

use scoped_tls_hkt::scoped_thread_local;
use sdevent::kind::{Control, ErasedState};
use sdevent::{Error, LoopHandle, Result};

use super::kind::TaskKind;

pub(crate) struct Current<'a> {
    pub(crate) task: &'a Control<TaskKind>,
    waker: &'a Waker,
    state: &'a dyn LendState,
}

scoped_thread_local!(static CURRENT: for<'a> &'a Current<'a>);

/// Hides the state's own lifetime, which a thread-local could not shorten.
trait LendState {
    fn lend(&self, action: &mut dyn FnMut(&mut ErasedState<'_>)) -> Result<()>;
}

impl LendState for RefCell<&mut ErasedState<'_>> {
    fn lend(&self, action: &mut dyn FnMut(&mut ErasedState<'_>)) -> Result<()> {
        let in_use = |_| Error::InvalidArgument("`with_state` cannot be nested");
        let mut state = self.try_borrow_mut().map_err(in_use)?;
        action(&mut state);
        Ok(())
    }
}

impl Current<'_> {
    /// Whether `cx` is the task's own. A combinator may have put in a waker of its own.
    #[inline]
    pub(crate) fn is_woken_by(&self, cx: &Context<'_>) -> bool {
        self.waker.will_wake(cx.waker())
    }
}

/// Makes `task` the current one during `poll`.
#[inline(always)]
pub(super) fn enter<R>(
    task: &Control<TaskKind>,
    waker: &Waker,
    state: &mut ErasedState<'_>,
    poll: impl FnOnce() -> R,
) -> R {
    let current = Current {
        task,
        waker,
        state: &RefCell::new(state),
    };
    CURRENT.set(&current, poll)
}

#[inline]
pub(crate) fn with<R>(action: impl FnOnce(&Current<'_>) -> Result<R>) -> Result<R> {
    if CURRENT.is_set() {
        CURRENT.with(action)
    } else {
        Err(Error::InvalidArgument(
            "this works only inside a task; start one with `run`, `block_on` or `task`",
        ))
    }
}

/// The loop of the calling task.
///
/// # Errors
/// [`Error::InvalidArgument`] outside a task.
pub fn event_loop() -> Result<LoopHandle> {
    with(|current| Ok(current.task.event_loop()))
}

/// Lends the loop's state to `action`: the same `&mut S` that handlers get.
///
/// ```
/// use sdevent::EventLoop;
/// use sdevent_async::{prelude::*, with_state};
///
/// let (ev, mut count) = (EventLoop::<u32>::new()?, 41);
/// ev.block_on(&mut count, async { Ok(with_state(|count: &mut u32| *count += 1)?) })?;
/// assert_eq!(count, 42);
/// # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
/// ```
///
/// # Errors
/// [`Error::InvalidArgument`] outside a task, inside another `with_state`, or if the state is no `S`.
pub fn with_state<S: 'static, R>(action: impl FnOnce(&mut S) -> R) -> Result<R> {
    let (mut action, mut result) = (Some(action), None);
    with(|current| {
        current.state.lend(&mut |state| {
            result = action
                .take()
                .zip(state.get())
                .map(|(act, state)| act(state));
        })
    })?;
    result.ok_or(Error::InvalidArgument(
        "`with_state` was asked for another type than the loop's state has",
    ))
}
