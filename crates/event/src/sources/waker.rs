//! Waking a loop from another thread.

use std::cell::Cell;
use std::sync::Arc;

use super::bell::Bell;
use crate::kind::{Cause, Control, Kind};
use crate::{Builder, EventLoop, Outcome, Result, SourceKind};

/// Makes a [source](EventLoop::woken_by) run, from any thread. Wakes that come
/// before its handler starts are merged; none is lost.
#[derive(Debug, Clone)]
pub struct Waker(Arc<Bell>);

impl Waker {
    /// A waker that is not attached yet. Early wakes are kept.
    ///
    /// # Errors
    /// None today.
    pub fn new() -> Result<Self> {
        Ok(Self(Arc::default()))
    }

    /// Makes the handler run, at least once, after this call. It never blocks,
    /// and makes a system call only if the loop is asleep.
    #[inline]
    pub fn wake(&self) {
        self.0.ring();
    }
}

/// A source that a [`Waker`] makes ready. See [`EventLoop::woken_by`].
#[derive(Debug)]
pub struct Woken {
    bell: Arc<Bell>,
    is_connected: Cell<bool>,
}

impl Kind for Woken {
    type Event<'a> = ();
    const KIND: SourceKind = SourceKind::Waker;

    fn added(&self, source: &Control<Self>) -> Result<()> {
        self.bell
            .connect(source)
            .map(|()| self.is_connected.set(true))
    }

    fn started(&self, source: &Control<Self>) -> Result<()> {
        self.notice(source, Cause::Woken)
    }

    fn notice(&self, source: &Control<Self>, _: Cause) -> Result<()> {
        self.bell.mark_if_rung(source);
        Ok(())
    }

    fn removed(&self, _: &Control<Self>) {
        if self.is_connected.get() {
            self.bell.disconnect();
        }
    }

    #[inline]
    fn dispatch(&self, _: &Control<Self>, handler: impl FnOnce(()) -> Outcome) -> Outcome {
        if self.bell.silence() {
            handler(())
        } else {
            Ok(())
        }
    }
}

impl<S: 'static> EventLoop<S> {
    /// A source that runs after `waker` or a clone of it is woken.
    ///
    /// # Errors
    /// From `attach`: [`Error::InvalidArgument`](crate::Error::InvalidArgument) if the waker has a
    /// source; [`Error::Os`](crate::Error::Os), as when no descriptor is left.
    pub fn woken_by(&self, waker: &Waker) -> Builder<'_, S, Woken> {
        self.add(Woken {
            bell: Arc::clone(&waker.0),
            is_connected: Cell::new(false),
        })
    }
}
