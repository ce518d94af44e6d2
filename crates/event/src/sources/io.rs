//! Sources that wait for a descriptor.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::rc::Rc;

use crate::interface::WaitsFor;
use crate::kind::{Control, Kind};
use crate::node::{Flags, Role};
use crate::sys::file::make_non_blocking;
use crate::{
    Builder, Context, Error, EventLoop, Events, Handle, Outcome, Result, Source, SourceKind,
};

/// A source that owns a `T` and waits for its descriptor. See [`EventLoop::io`].
pub struct Io<T> {
    /// `None` once it has been taken back.
    object: RefCell<Option<T>>,
    /// Where the object goes when the source is dropped.
    handed_over: Cell<Option<Rc<Cell<Option<T>>>>>,
}

/// A source that waits for a descriptor which it does not own. See [`EventLoop::raw_io`].
#[derive(Debug)]
pub struct RawIo(());

/// [`Io`] or [`RawIo`].
pub trait IoKind: Kind + sealed::Sealed {}
impl<T: AsFd + 'static> IoKind for Io<T> {}
impl IoKind for RawIo {}

mod sealed {
    pub trait Sealed {}
    impl<T> Sealed for super::Io<T> {}
    impl Sealed for super::RawIo {}
}

impl<T: AsFd + 'static> Kind for Io<T> {
    /// The object and what happened. If the handler swaps the object, the loop follows the new descriptor.
    type Event<'a> = (&'a mut T, Events);
    const KIND: SourceKind = SourceKind::Io;
    const ROLE: Role = Role::Io;

    #[inline(always)]
    fn dispatch(
        &self,
        source: &Control<Self>,
        handler: impl FnOnce((&mut T, Events)) -> Outcome,
    ) -> Outcome {
        let events = source.node.watch().revents;
        self.lend(source, |object| handler((object, events)))?
    }

    fn added(&self, _: &Control<Self>) -> Result<()> {
        self.object
            .borrow()
            .as_ref()
            .map_or(Ok(()), set_non_blocking)
    }
}

impl Kind for RawIo {
    /// The descriptor and what happened.
    type Event<'a> = (RawFd, Events);
    const KIND: SourceKind = SourceKind::RawIo;
    const ROLE: Role = Role::Io;

    #[inline(always)]
    fn dispatch(
        &self,
        source: &Control<Self>,
        handler: impl FnOnce((RawFd, Events)) -> Outcome,
    ) -> Outcome {
        let watch = source.node.watch();
        handler((watch.fd, watch.revents))
    }
}

fn set_non_blocking(object: &impl AsFd) -> Result<()> {
    match make_non_blocking(object.as_fd()) {
        // Epoll has the better error for that.
        Err(error) if error.raw_os_error() == Some(libc::EBADF) => Ok(()),
        result => result.map(drop).map_err(Error::io("fcntl")),
    }
}

/// Follows a swap of the object also if what swapped it panics.
struct Lent<'a, T: AsFd + 'static>(&'a Handle<Io<T>>, &'a mut T);

impl<T: AsFd> Lent<'_, T> {
    #[inline(always)]
    fn follow_swap(&self) -> Result<()> {
        if self.1.as_fd().as_raw_fd() == self.0.node.watch().fd {
            Ok(())
        } else {
            self.0.rewatch(self.1)
        }
    }
}

impl<T: AsFd> Drop for Lent<'_, T> {
    fn drop(&mut self) {
        _ = self.follow_swap();
    }
}

impl<T: AsFd + 'static> Io<T> {
    #[inline(always)]
    fn lend<R>(&self, source: &Handle<Self>, action: impl FnOnce(&mut T) -> R) -> Result<R> {
        let Ok(mut object) = self.object.try_borrow_mut() else {
            return Err(Error::InUse);
        };
        let Some(object) = &mut *object else {
            return Err(Error::Stale);
        };
        let lent = Lent(source, object);
        let result = action(lent.1);
        std::mem::ManuallyDrop::new(lent)
            .follow_swap()
            .map(|()| result)
    }
}

impl<T> Drop for Io<T> {
    fn drop(&mut self) {
        if let Some(handed_over) = self.handed_over.take() {
            handed_over.set(self.object.take());
        }
    }
}

impl<T> fmt::Debug for Io<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Io").finish_non_exhaustive()
    }
}

impl<S: 'static> EventLoop<S> {
    /// A source that owns `object` and runs whenever its descriptor has one of `events`.
    ///
    /// The descriptor becomes non-blocking, unless it is standard input, output or error, which other
    /// processes share. A regular file or `/dev/null` is always ready, as `poll` has it.
    ///
    /// ```
    /// use std::io::{Read, Write};
    /// use std::os::unix::net::UnixStream;
    /// use sdevent::{EventLoop, Events};
    ///
    /// let ev = EventLoop::<Vec<u8>>::new()?;
    /// let (ours, mut theirs) = UnixStream::pair()?;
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
    ///
    /// # Errors
    /// From `attach`: [`Error::AlreadyWatched`] or [`Error::Os`]. The object is dropped.
    #[doc(
        alias = "sd_event_add_io",
        alias = "sd_event_source_set_io_fd_own",
        alias = "sd_event_source_get_io_fd_own"
    )]
    pub fn io<T: AsFd + 'static>(&self, object: T, events: Events) -> Builder<'_, S, Io<T>> {
        let fd = object.as_fd().as_raw_fd();
        self.watch_descriptor(
            Io {
                object: RefCell::new(Some(object)),
                handed_over: Cell::new(None),
            },
            fd,
            events,
        )
    }

    /// A source for a descriptor that something else owns, such as a C library, and whose flags stay
    /// as they are. Closing it first is tolerated, but drop the source first where you can.
    ///
    /// # Errors
    /// From `attach`: [`Error::BadDescriptor`], [`Error::AlreadyWatched`] or [`Error::Os`].
    pub fn raw_io(&self, fd: RawFd, events: Events) -> Builder<'_, S, RawIo> {
        self.watch_descriptor(RawIo(()), fd, events)
    }

    #[inline]
    fn watch_descriptor<K: IoKind>(&self, kind: K, fd: RawFd, events: Events) -> Builder<'_, S, K> {
        let mut builder = self.add(kind);
        builder.waits_for = WaitsFor::Descriptor {
            fd,
            events,
            pollable_only: false,
        };
        builder
    }
}

impl<S, K: IoKind> Builder<'_, S, K> {
    /// Refuses a file that would be always ready, with [`Error::NotPollable`], as sd-event does.
    #[inline]
    pub fn pollable_only(mut self) -> Self {
        if let WaitsFor::Descriptor { pollable_only, .. } = &mut self.waits_for {
            *pollable_only = true;
        }
        self
    }
}

impl<K: IoKind> Handle<K> {
    /// The descriptor that is watched.
    #[doc(alias = "sd_event_source_get_io_fd")]
    pub fn fd(&self) -> Result<RawFd> {
        self.core().map(|_| self.node.watch().fd)
    }

    /// What the source waits for.
    #[doc(alias = "sd_event_source_get_io_events")]
    pub fn events(&self) -> Result<Events> {
        self.core().map(|_| self.node.watch().events)
    }

    /// Sets what the source waits for. A change drops its pending event; the
    /// same mask again costs no system call, unless it has [`Events::EDGE`].
    /// Even an empty mask hears of a hang-up, so to wait for nothing, [`pause`](Self::pause).
    ///
    /// # Errors
    /// [`Error::BadDescriptor`] if the descriptor was closed.
    #[doc(alias = "sd_event_source_set_io_events")]
    pub fn set_events(&self, events: Events) -> Result<()> {
        self.core_if_open()?.set_events(&self.node, events)
    }

    /// What has happened and not been handled yet, as of the last poll that looked.
    #[doc(alias = "sd_event_source_get_io_revents")]
    pub fn revents(&self) -> Result<Option<Events>> {
        self.core().map(|_| {
            self.node
                .has(Flags::PENDING)
                .then(|| self.node.watch().revents)
        })
    }
}

impl Handle<RawIo> {
    /// Watches another descriptor. A pending event stays.
    ///
    /// # Errors
    /// Those of attaching, unless the source is off or rate-limited.
    #[doc(alias = "sd_event_source_set_io_fd")]
    pub fn set_fd(&self, fd: RawFd) -> Result<()> {
        self.core()?.set_fd(&self.node, fd)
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
        self.with_kind(|io, _| io.lend(self, action))?
    }

    /// Watches `object`'s descriptor afresh. Call it after closing the old
    /// descriptor *before* opening its successor: that may get the same number,
    /// and then the loop cannot see the swap.
    ///
    /// # Errors
    /// Those of attaching; the source then turns off.
    #[cold]
    pub fn rewatch(&self, object: &T) -> Result<()> {
        let core = match self.core() {
            Err(Error::Stale | Error::LoopDropped) => return Ok(()),
            core => core?,
        };
        let followed = core.follow_fd(&self.node, object.as_fd().as_raw_fd());
        followed
            .and_then(|()| set_non_blocking(object))
            .inspect_err(|_| core.turn_off(&self.node))
    }
}

impl<S: 'static, T: AsFd + 'static> Context<S, Io<T>> {
    /// Removes the source, and gives its object to `next` soon after the handler has returned.
    ///
    /// ```
    /// use std::io::{Read, Write};
    /// use std::os::unix::net::UnixStream;
    /// use sdevent::{EventLoop, Events};
    ///
    /// let (ev, mut greeted) = (EventLoop::<Vec<UnixStream>>::new()?, Vec::new());
    /// let (stream, mut peer) = UnixStream::pair()?;
    /// let _handshake = ev.io(stream, Events::IN).attach(|_, cx, (stream, _)| {
    ///     stream.read_exact(&mut [0])?;
    ///     Ok(cx.hand_over(|greeted, _, stream| Ok(greeted.push(stream)))?)
    /// })?;
    ///
    /// peer.write_all(b"!")?;
    /// ev.run_until_idle(&mut greeted)?;
    /// greeted[0].write_all(b"welcome")?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Stale`] if the source has been removed. Nothing has then changed.
    pub fn hand_over(
        &self,
        next: impl FnOnce(&mut S, &EventLoop<S>, T) -> Outcome + 'static,
    ) -> Result<()> {
        let (source, handed_over) = (self.as_ref(), Rc::new(Cell::new(None)));
        let (description, object) = (
            source.description()?.unwrap_or_default(),
            Rc::clone(&handed_over),
        );
        let defer = self
            .defer()
            .priority(source.priority()?)
            .on_error(source.on_error()?)
            .description(description);
        defer.once(move |state, cx, ()| next(state, cx, object.take().ok_or(Error::InUse)?))?;
        source.with_kind(|io, _| io.handed_over.set(Some(handed_over)))?;
        source.remove();
        Ok(())
    }
}

impl<T: AsFd + 'static> Source<Io<T>> {
    /// Removes the source and returns its object, still open and non-blocking.
    ///
    /// # Errors
    /// [`Error::InUse`] inside the source's own handler, which has [`hand_over`](Context::hand_over)
    /// instead. The source then [floats](Self::float), and goes on as it was.
    pub fn into_inner(self) -> Result<T> {
        let source = self.float();
        let object = source
            .with_kind(|io, _| io.object.try_borrow_mut().ok()?.take())?
            .ok_or(Error::InUse)?;
        source.remove();
        Ok(object)
    }
}
