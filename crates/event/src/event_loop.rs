//! The loop as programs hold it, and its settings.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use sdevent_clock::Timekeeper;

use crate::engine::{Call, Core, Watchdog, hook};
use crate::kind::Kind;
use crate::{
    AnyClock, Clock, ClockId, Error, Failure, Handle, Outcome, Result, SourceId, Timestamp,
};

/// An event loop whose handlers share a state `S`.
///
/// It stays on the thread that made it. Dropping it drops every source and
/// handler, newest first.
///
/// # Errors
/// Every fallible call fails with [`Error::Forked`] in a forked child, and with
/// [`Error::LoopDropped`] on a [`LoopHandle`] that outlived its loop. Those that
/// add a source or run the loop fail with [`Error::Finished`] once it has exited.
#[doc(
    alias = "sd_event",
    alias = "sd_event_unref",
    alias = "sd_event_get_tid"
)]
pub struct EventLoop<S = ()> {
    pub(crate) core: Rc<Core>,
    owner: bool,
    state: PhantomData<fn(&mut S)>,
}

impl<S: 'static> EventLoop<S> {
    /// A loop without sources.
    ///
    /// # Errors
    /// [`Error::Os`], as when no descriptor is left.
    #[doc(alias = "sd_event_new", alias = "sd_event_default")]
    pub fn new() -> Result<Self> {
        Self::with_time(Timekeeper::real())
    }

    pub(crate) fn with_time(time: Timekeeper) -> Result<Self> {
        let core = Rc::new(Core::new(time, TypeId::of::<S>() == TypeId::of::<()>())?);
        Ok(Self {
            core,
            owner: true,
            state: PhantomData,
        })
    }

    #[inline]
    pub(crate) fn view(core: &Rc<Core>) -> Self {
        Self {
            core: Rc::clone(core),
            owner: false,
            state: PhantomData,
        }
    }

    /// A reference to this loop that can be stored anywhere, and does not keep it alive.
    #[doc(alias = "sd_event_ref")]
    pub fn handle(&self) -> LoopHandle<S> {
        LoopHandle(Self::view(&self.core))
    }

    /// This loop for code that does not know `S`, such as a library. Handlers
    /// attached through it get `&mut ()`.
    pub fn stateless(&self) -> LoopHandle {
        LoopHandle(EventLoop::view(&self.core))
    }

    /// A handle for the source `id` of this loop. Its calls fail with
    /// [`Error::WrongKind`] unless the source is of kind `K`.
    #[inline]
    pub fn source_by_id<K: Kind>(&self, id: SourceId) -> Handle<K> {
        Handle::new(&self.core, id)
    }

    /// Whether this is a forked child of the process that made the loop.
    #[inline]
    pub fn is_forked(&self) -> bool {
        self.core.is_forked()
    }

    /// The monotonic time of this iteration. It stands still while a handler
    /// runs, and reads afresh until the loop has first polled.
    #[doc(alias = "sd_event_now")]
    #[inline]
    pub fn now(&self) -> Timestamp {
        self.now_of()
    }

    /// The time of this iteration on clock `C`.
    #[inline]
    pub fn now_of<C: Clock>(&self) -> Timestamp<C> {
        Timestamp::from_micros(self.now_on(C::ID).as_micros())
    }

    /// The time of this iteration on a clock chosen at run time.
    #[inline(always)]
    pub fn now_on(&self, clock: ClockId) -> Timestamp<AnyClock> {
        let kept = self.core.peek().time.kept(clock);
        Timestamp::from_micros(kept.unwrap_or_else(|| self.core.read_now(clock)))
    }

    /// What clock `C` shows at this very moment. It follows simulated time.
    pub fn read_clock<C: Clock>(&self) -> Timestamp<C> {
        Timestamp::from_micros(self.core.peek().time.read(C::ID))
    }

    /// Whether the loop has polled, so that [`now`](Self::now) is an iteration's time.
    #[inline]
    pub fn has_polled(&self) -> bool {
        self.core.peek().time.has_ticked()
    }

    /// Replaces what hears of every failed handler. The default writes one line to stderr.
    pub fn set_error_hook(&self, hook: impl Fn(&Failure) + 'static) {
        let old = self.core.inner().error_hook.replace(Rc::new(hook));
        drop(old);
    }

    /// Runs `callback` in each iteration before the loop polls, for as long as
    /// `source` is enabled and not rate-limited. Its errors count as the source's.
    ///
    /// # Errors
    /// [`Error::WrongKind`] for an exit source; [`Error::InvalidArgument`] for another loop's source.
    #[doc(alias = "sd_event_source_set_prepare")]
    pub fn set_prepare<K: Kind>(
        &self,
        source: &Handle<K>,
        callback: impl FnMut(&mut S, &Context<S, K>) -> Outcome + 'static,
    ) -> Result<()> {
        self.own(source)?.replace_prepare(Some(hook(callback)))
    }

    /// Runs `callback` whenever `source` comes back from being rate-limited
    /// because the interval is over. Its errors count as the source's.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] for another loop's source.
    #[doc(alias = "sd_event_source_set_ratelimit_expire_callback")]
    pub fn set_ratelimit_expiry<K: Kind>(
        &self,
        source: &Handle<K>,
        callback: impl FnMut(&mut S, &Context<S, K>) -> Outcome + 'static,
    ) -> Result<()> {
        self.own(source)?.replace_expiry(Some(hook(callback)))
    }

    fn own<'a, K>(&self, source: &'a Handle<K>) -> Result<&'a Handle<K>> {
        Rc::ptr_eq(&self.core, &source.core)
            .then_some(source)
            .ok_or(Error::InvalidArgument("the source belongs to another loop"))
    }

    /// Feeds the service manager's watchdog from the loop, if `$WATCHDOG_USEC`
    /// asks this process for it. Returns whether it is now being fed.
    ///
    /// # Errors
    /// [`Error::Environment`] if `$WATCHDOG_USEC` or `$WATCHDOG_PID` is malformed.
    #[doc(alias = "sd_event_set_watchdog")]
    pub fn set_watchdog(&self, enable: bool) -> Result<bool> {
        let mut inner = self.core.enter()?;
        if enable != inner.watchdog.is_some() {
            inner.set_watchdog(if enable {
                Watchdog::from_environment()?
            } else {
                None
            })?;
        }
        Ok(inner.watchdog.is_some())
    }

    /// Feeds a watchdog that expires after `timeout` and listens on the
    /// datagram socket `socket`. Tests use it to leave the environment alone.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] for a zero timeout.
    pub fn feed_watchdog(&self, timeout: Duration, socket: impl AsRef<Path>) -> Result<()> {
        let watchdog = Watchdog::new(timeout, Some(socket.as_ref().into()))?;
        self.core.enter()?.set_watchdog(Some(watchdog))
    }

    /// Whether the loop feeds a watchdog.
    #[doc(alias = "sd_event_get_watchdog")]
    pub fn watchdog(&self) -> bool {
        self.core.inner().watchdog.is_some()
    }
}

impl<S> Drop for EventLoop<S> {
    #[inline]
    fn drop(&mut self) {
        if self.owner {
            tear_down(&self.core);
        }
    }
}

/// Like a `Vec`, goes on with the rest if one handler's destructor panics.
#[inline(never)]
fn tear_down(core: &Core) {
    struct Rest<'a>(&'a Core);
    impl Drop for Rest<'_> {
        fn drop(&mut self) {
            self.0.tear_down();
        }
    }
    let rest = Rest(core);
    core.tear_down();
    std::mem::forget(rest);
}

impl<S> fmt::Debug for EventLoop<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventLoop")
            .field("state", &self.core.state())
            .finish_non_exhaustive()
    }
}

/// Two values are equal if they are the same loop.
impl<S, T> PartialEq<EventLoop<T>> for EventLoop<S> {
    fn eq(&self, other: &EventLoop<T>) -> bool {
        Rc::ptr_eq(&self.core, &other.core)
    }
}

/// A cloneable reference to an [`EventLoop`] that does not keep it alive.
#[derive(Debug)]
pub struct LoopHandle<S = ()>(pub(crate) EventLoop<S>);

impl<S: 'static> Clone for LoopHandle<S> {
    fn clone(&self) -> Self {
        self.0.handle()
    }
}

impl<S> Deref for LoopHandle<S> {
    type Target = EventLoop<S>;

    #[inline]
    fn deref(&self) -> &EventLoop<S> {
        &self.0
    }
}

/// What a handler knows of its surroundings: the loop, which it derefs to, and its own source.
#[derive(Debug)]
pub struct Context<S, K> {
    ev: EventLoop<S>,
    id: SourceId,
    kind: PhantomData<fn() -> K>,
}

impl<S: 'static, K: Kind> Context<S, K> {
    /// The source whose handler is running.
    #[inline]
    pub fn source(&self) -> Handle<K> {
        self.ev.source_by_id(self.id)
    }

    /// Gives `handler` the typed form of `call`.
    #[inline(always)]
    pub(crate) fn enter(call: Call<'_>, handler: impl FnOnce(&mut S, &Self) -> Outcome) -> Outcome {
        let mut nothing = ();
        let stateless = TypeId::of::<S>() == TypeId::of::<()>();
        let state = if stateless { &mut nothing } else { call.state };
        let context = Self {
            ev: EventLoop::view(call.core),
            id: call.id,
            kind: PhantomData,
        };
        handler(state.downcast_mut().ok_or(Error::WrongState)?, &context)
    }
}

impl<S, K> Deref for Context<S, K> {
    type Target = EventLoop<S>;

    #[inline]
    fn deref(&self) -> &EventLoop<S> {
        &self.ev
    }
}
