//! Sources that wait for a descriptor.

use std::cell::RefCell;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use crate::engine::Call;
use crate::kind::{Kind, stands_for};
use crate::{
    Builder, Context, Enabled, Error, EventLoop, Handle, Outcome, Result, Source, SourceKind,
};

bitflags::bitflags! {
    /// What to wait for on a descriptor, and what happened. `ERR` and `HUP` are always reported.
    #[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash)]
    pub struct Events: u32 {
        /// Reading will not block.
        #[doc(alias = "EPOLLIN")]
        const IN = libc::EPOLLIN as u32;
        /// Writing will not block.
        #[doc(alias = "EPOLLOUT")]
        const OUT = libc::EPOLLOUT as u32;
        /// The peer has shut down its writing half.
        const RDHUP = libc::EPOLLRDHUP as u32;
        /// There is urgent data, or another exceptional condition.
        const PRI = libc::EPOLLPRI as u32;
        /// An error is waiting.
        const ERR = libc::EPOLLERR as u32;
        /// The other end has hung up.
        const HUP = libc::EPOLLHUP as u32;
        /// Report only changes, not a descriptor that stays ready.
        #[doc(alias = "EPOLLET")]
        const EDGE = libc::EPOLLET as u32;
    }
}

/// A source that owns a `T` and waits for its descriptor. See [`EventLoop::io`].
#[derive(Debug)]
pub struct Io<T> {
    object: T,
    events: Events,
}
stands_for!(Io<T>, Io);

/// A source that waits for a descriptor which it does not own. See [`EventLoop::raw_io`].
#[derive(Debug)]
pub struct RawIo {
    fd: RawFd,
    events: Events,
}
stands_for!(RawIo, RawIo);

/// [`Io`] or [`RawIo`].
pub trait IoKind: Kind + sealed::Sealed {}
impl<T: 'static> IoKind for Io<T> {}
impl IoKind for RawIo {}

mod sealed {
    pub trait Sealed {}
    impl<T> Sealed for super::Io<T> {}
    impl Sealed for super::RawIo {}
}

/// The object, which both the handler and the handles can reach.
type Shared<T> = RefCell<T>;

/// Runs `action` on the object, and then `follow` if its descriptor is no longer `fd`, even after a panic.
#[inline]
fn lend<T: AsFd, R>(
    shared: &Shared<T>,
    fd: RawFd,
    action: impl FnOnce(&mut T) -> R,
    follow: impl FnOnce(RawFd),
) -> Result<R> {
    let mut object = shared.try_borrow_mut().map_err(|_| Error::InUse)?;
    let ending = catch_unwind(AssertUnwindSafe(|| action(&mut object)));
    let now = object.as_fd().as_raw_fd();
    if now != fd {
        follow(now);
    }
    Ok(ending.unwrap_or_else(|panic| resume_unwind(panic)))
}

impl<S: 'static> EventLoop<S> {
    /// A source that owns `object` and runs whenever its descriptor has one of
    /// `events`. The descriptor should be non-blocking. To close it when the
    /// handler fails, choose [`OnError::Remove`](crate::OnError::Remove).
    ///
    /// ```
    /// use std::io::{Read, Write};
    /// use std::os::unix::net::UnixStream;
    /// use sdevent::{EventLoop, Events};
    ///
    /// let ev = EventLoop::<Vec<u8>>::new()?;
    /// let (ours, mut theirs) = UnixStream::pair()?;
    /// ours.set_nonblocking(true)?;
    /// let source = ev.io(ours, Events::IN).attach(|seen, _, (stream, _)| {
    ///     let mut buffer = [0; 64];
    ///     let count = stream.read(&mut buffer)?;
    ///     Ok(seen.extend(&buffer[..count]))
    /// })?;
    ///
    /// theirs.write_all(b"ping")?;
    /// let mut seen = Vec::new();
    /// ev.run_until_idle(&mut seen)?;
    /// assert_eq!(seen, b"ping");
    /// source.with(|stream| stream.write_all(b"pong"))??;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    #[doc(
        alias = "sd_event_add_io",
        alias = "sd_event_source_set_io_fd_own",
        alias = "sd_event_source_get_io_fd_own"
    )]
    pub fn io<T: AsFd + 'static>(&self, object: T, events: Events) -> Builder<'_, S, Io<T>> {
        Builder::new(self, Enabled::On, Io { object, events })
    }

    /// A source for a descriptor that something else owns, such as a C library.
    /// Closing it first is tolerated, but drop the source first where you can.
    pub fn raw_io(&self, fd: RawFd, events: Events) -> Builder<'_, S, RawIo> {
        Builder::new(self, Enabled::On, RawIo { fd, events })
    }
}

impl<S: 'static, T: AsFd + 'static> Builder<'_, S, Io<T>> {
    /// Adds the source. The handler gets the object and what happened. If it
    /// swaps the object for another, the loop follows the new descriptor.
    ///
    /// # Errors
    /// [`Error::NotPollable`], [`Error::AlreadyWatched`] or [`Error::Os`]. The object is dropped.
    pub fn attach(
        self,
        mut handler: impl FnMut(&mut S, &Context<S, Io<T>>, (&mut T, Events)) -> Outcome + 'static,
    ) -> Result<Source<Io<T>>> {
        let Io { object, events } = self.kind;
        let fd = object.as_fd().as_raw_fd();
        let shared = Rc::new(Shared::new(object));
        self.options.add_watch(
            SourceKind::Io,
            (fd, events),
            Some(shared.clone()),
            move |call: Call<'_>| {
                let (fd, events) = call.readiness();
                Context::enter(call, |state, cx| {
                    let mut followed: Outcome = Ok(());
                    lend(
                        &shared,
                        fd,
                        |object| handler(state, cx, (object, events)),
                        |new| followed = cx.source().follow(new).map_err(Into::into),
                    )?
                    .and(followed)
                })
            },
        )
    }
}

impl<S: 'static> Builder<'_, S, RawIo> {
    /// Adds the source. The handler gets the descriptor and what happened.
    ///
    /// # Errors
    /// [`Error::BadDescriptor`], [`Error::NotPollable`], [`Error::AlreadyWatched`] or [`Error::Os`].
    pub fn attach(
        self,
        mut handler: impl FnMut(&mut S, &Context<S, RawIo>, (RawFd, Events)) -> Outcome + 'static,
    ) -> Result<Source<RawIo>> {
        let RawIo { fd, events } = self.kind;
        let callback = move |call: Call<'_>| {
            let readiness = call.readiness();
            Context::enter(call, |state, cx| handler(state, cx, readiness))
        };
        self.options
            .add_watch(SourceKind::RawIo, (fd, events), None, callback)
    }
}

impl<K: IoKind> Handle<K> {
    /// The descriptor that is watched.
    #[doc(alias = "sd_event_source_get_io_fd")]
    pub fn fd(&self) -> Result<RawFd> {
        self.access(|inner, index| Ok(inner.table[index].watch().fd))
    }

    /// What the source waits for.
    #[doc(alias = "sd_event_source_get_io_events")]
    pub fn events(&self) -> Result<Events> {
        self.access(|inner, index| Ok(inner.table[index].watch().events()))
    }

    /// Sets what the source waits for. A change drops its pending event; the
    /// same mask again costs no system call, unless it has [`Events::EDGE`].
    ///
    /// # Errors
    /// [`Error::BadDescriptor`] if the descriptor was closed.
    #[doc(alias = "sd_event_source_set_io_events")]
    pub fn set_events(&self, events: Events) -> Result<()> {
        self.edit(|inner, index| inner.set_events(index, events))
    }

    /// What has happened and not been handled yet, as of the last poll that looked.
    #[doc(alias = "sd_event_source_get_io_revents")]
    pub fn revents(&self) -> Result<Option<Events>> {
        self.access(|inner, index| Ok(inner.revents(index)))
    }
}

impl Handle<RawIo> {
    /// Watches another descriptor. A pending event stays.
    ///
    /// # Errors
    /// Those of attaching, unless the source is off or rate-limited.
    #[doc(alias = "sd_event_source_set_io_fd")]
    pub fn set_fd(&self, fd: RawFd) -> Result<()> {
        self.access(|inner, index| inner.set_fd(index, fd))
    }
}

impl<T: AsFd + 'static> Handle<Io<T>> {
    /// Lends the object to `action`. If that swaps it for another, the loop
    /// follows the new descriptor.
    ///
    /// # Errors
    /// [`Error::InUse`] inside the source's own handler, which has the object
    /// already. If a new descriptor cannot be watched, the source turns off.
    pub fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> Result<R> {
        let (shared, fd) = (self.detail::<Shared<T>>()?, self.fd()?);
        let mut followed = Ok(());
        let result = lend(&shared, fd, action, |new| followed = self.follow(new))?;
        followed.map(|()| result)
    }

    /// Watches `object`'s descriptor afresh. Call it after closing the old
    /// descriptor *before* opening its successor: that may get the same number,
    /// and then the loop cannot see the swap.
    ///
    /// # Errors
    /// Those of attaching; the source then turns off.
    pub fn rewatch(&self, object: &T) -> Result<()> {
        self.follow(object.as_fd().as_raw_fd())
    }

    #[cold]
    fn follow(&self, fd: RawFd) -> Result<()> {
        match self.access(|inner, index| inner.follow_fd(index, fd)) {
            Err(Error::Stale | Error::LoopDropped) => Ok(()),
            result => result,
        }
    }
}

impl<T: AsFd + 'static> Source<Io<T>> {
    /// Removes the source and returns its object, still open.
    ///
    /// # Errors
    /// [`Error::InUse`] inside the source's own handler, which can swap the object
    /// out instead. The source is removed all the same.
    pub fn into_inner(self) -> Result<T> {
        let shared = self.detail::<Shared<T>>()?;
        drop(self);
        Rc::into_inner(shared)
            .map(RefCell::into_inner)
            .ok_or(Error::InUse)
    }
}
