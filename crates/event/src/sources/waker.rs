//! Waking a loop from another thread.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::AcqRel;

use rustix::event::{EventfdFlags, eventfd};
use rustix::io::retry_on_intr;

use crate::engine::Call;
use crate::kind::stands_for;
use crate::sys::descriptor::above_stdio;
use crate::{
    Builder, Context, Enabled, Error, EventLoop, Events, Outcome, Result, Source, SourceKind,
};

/// An eventfd that is written once for a whole burst of rings.
#[derive(Debug)]
pub(crate) struct Bell {
    fd: OwnedFd,
    rung: AtomicBool,
}

impl Bell {
    pub(crate) fn new() -> Result<Arc<Self>> {
        let fd = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).and_then(above_stdio);
        Ok(Arc::new(Self {
            fd: fd.map_err(Error::os("eventfd"))?,
            rung: AtomicBool::new(false),
        }))
    }

    pub(crate) fn fd(&self) -> RawFd {
        self.fd.as_raw_fd()
    }

    #[inline]
    pub(crate) fn ring(&self) {
        if !self.rung.swap(true, AcqRel)
            && retry_on_intr(|| rustix::io::write(&self.fd, &1_u64.to_ne_bytes())).is_err()
        {
            // Let the next ring try again.
            self.rung.swap(false, AcqRel);
        }
    }

    /// Returns whether it had been rung. What the ringers did before is then
    /// visible, and any later ring makes the descriptor readable again.
    pub(crate) fn silence(&self) -> bool {
        _ = rustix::io::read(&self.fd, &mut [0; 8]);
        self.rung.swap(false, AcqRel)
    }
}

/// Makes a [source](EventLoop::woken_by) run, from any thread. Wakes that come
/// before its handler starts are merged; none is lost.
#[derive(Debug, Clone)]
pub struct Waker(Arc<Bell>);

impl Waker {
    /// A waker that is not attached yet. Early wakes are kept.
    ///
    /// # Errors
    /// [`Error::Os`], as when no descriptor is left.
    pub fn new() -> Result<Self> {
        Bell::new().map(Self)
    }

    /// Makes the handler run, at least once, after this call. It never blocks,
    /// and only the first of a burst makes a system call.
    #[inline]
    pub fn wake(&self) {
        self.0.ring();
    }
}

/// A source that a [`Waker`] makes ready. See [`EventLoop::woken_by`].
#[derive(Debug)]
pub struct Woken(Arc<Bell>);
stands_for!(Woken, Waker);

impl<S: 'static> EventLoop<S> {
    /// A source that runs after `waker` or a clone of it is woken. Give each waker one source.
    pub fn woken_by(&self, waker: &Waker) -> Builder<'_, S, Woken> {
        Builder::new(self, Enabled::On, Woken(Arc::clone(&waker.0)))
    }
}

impl<S: 'static> Builder<'_, S, Woken> {
    /// Adds the source. The handler's event is `()`.
    ///
    /// # Errors
    /// [`Error::AlreadyWatched`] if the waker has a source in this loop.
    pub fn attach(
        self,
        mut handler: impl FnMut(&mut S, &Context<S, Woken>, ()) -> Outcome + 'static,
    ) -> Result<Source<Woken>> {
        let Woken(bell) = self.kind;
        self.options.add_watch(
            SourceKind::Waker,
            (bell.fd(), Events::IN),
            None,
            move |call: Call<'_>| {
                if bell.silence() {
                    Context::enter(call, |state, cx| handler(state, cx, ()))
                } else {
                    call.false_alarm()
                }
            },
        )
    }
}
