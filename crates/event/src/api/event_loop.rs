//! The loop as programs hold it, and its settings.

use std::any::TypeId;
use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use sdevent_clock::{AnyClock, Clock, ClockId, Timestamp};

use crate::engine::{Core, Watchdog};
use crate::node::view;
use crate::sys::clock::Timekeeper;
#[cfg(doc)]
use crate::types::Error;
use crate::types::{Failure, Result};

view! {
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
pub struct EventLoop<S = ()>(core: Rc<Core>);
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
        Core::create(time, TypeId::of::<S>() == TypeId::of::<()>()).map(Self::wrap)
    }

    /// A reference to this loop that can be stored anywhere, and does not keep it alive.
    #[doc(alias = "sd_event_ref")]
    pub fn handle(&self) -> LoopHandle<S> {
        LoopHandle::wrap(Rc::clone(&self.core))
    }

    /// This loop for code that does not know `S`, such as a library. Handlers
    /// attached through it get `&mut ()`.
    pub fn stateless(&self) -> LoopHandle {
        LoopHandle::wrap(Rc::clone(&self.core))
    }

    /// The `T` that this loop's sources share, made by `make` if there is none. It lasts as long as
    /// something holds it, so a [kind](crate::kind::Kind) keeps it in each of its sources.
    pub fn shared<T: 'static>(&self, make: impl FnOnce() -> T) -> Rc<T> {
        self.find_shared().unwrap_or_else(|| {
            let value = Rc::new(make());
            let mut all = self.core.shared.borrow_mut();
            all.retain(|(_, value)| value.strong_count() > 0);
            all.push((TypeId::of::<T>(), Rc::downgrade(&value) as _));
            value
        })
    }

    /// The [shared](Self::shared) `T`, if there is one.
    pub fn find_shared<T: 'static>(&self) -> Option<Rc<T>> {
        let all = self.core.shared.borrow();
        let mut values = all
            .iter()
            .filter(|(type_id, _)| *type_id == TypeId::of::<T>());
        values.find_map(|(_, value)| value.upgrade()?.downcast().ok())
    }

    /// Whether this is a forked child of the process that made the loop.
    #[inline]
    pub fn is_forked(&self) -> bool {
        self.core.is_forked()
    }

    /// The monotonic time of this iteration. It stands still while a handler
    /// runs, and reads afresh until the loop has first polled.
    ///
    /// | Call | Clock | Moment |
    /// |---|---|---|
    /// | `now` | Monotonic | The iteration's |
    /// | [`now_of`](Self::now_of) | Any, as a type | The iteration's |
    /// | [`now_on`](Self::now_on) | Any, as a value | The iteration's |
    /// | [`read_clock`](Self::read_clock) | Any, as a type | That of the call |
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
        Timestamp::from_micros(self.core.time.now(clock))
    }

    /// What clock `C` shows at this very moment. It follows simulated time.
    pub fn read_clock<C: Clock>(&self) -> Timestamp<C> {
        Timestamp::from_micros(self.core.time.read(C::ID))
    }

    /// The time `delay` after this call, rounded up so that nothing timed by it happens early.
    #[inline]
    pub fn time_after(&self, clock: ClockId, delay: Duration) -> Timestamp<AnyClock> {
        self.core
            .time
            .after(clock, delay)
            .map_or(Timestamp::NEVER, Timestamp::from_micros)
    }

    /// Whether the loop has polled, so that [`now`](Self::now) is an iteration's time.
    #[inline]
    pub fn has_polled(&self) -> bool {
        self.core.time.has_ticked()
    }

    /// Replaces what hears of every failure. The default writes one line to stderr, or drops it if
    /// that would block; on a simulated loop, it fails the call that runs the loop.
    pub fn set_error_hook(&self, hook: impl Fn(&Failure) + 'static) {
        self.core.error_hook.replace(Some(Rc::new(hook)));
    }

    /// How many reports of failures stderr had no room for. The next line that fits says so too.
    pub fn dropped_reports(&self) -> u64 {
        self.core.dropped_reports.get().0
    }

    /// Feeds the service manager's watchdog from the loop, if `$WATCHDOG_USEC`
    /// asks this process for it. Returns whether it is now being fed.
    ///
    /// # Errors
    /// [`Error::Environment`] if `$WATCHDOG_USEC` or `$WATCHDOG_PID` is malformed.
    #[doc(alias = "sd_event_set_watchdog")]
    pub fn set_watchdog(&self, enable: bool) -> Result<bool> {
        self.core.check_exists()?;
        if enable != self.watchdog() {
            self.core.set_watchdog(if enable {
                Watchdog::from_environment()?
            } else {
                None
            })?;
        }
        Ok(self.watchdog())
    }

    /// Feeds a watchdog that expires after `timeout` and listens on the
    /// datagram socket `socket`. Tests use it to leave the environment alone.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] for a zero timeout.
    pub fn feed_watchdog(&self, timeout: Duration, socket: impl AsRef<Path>) -> Result<()> {
        let watchdog = Watchdog::new(timeout, Some(socket.as_ref().into()))?;
        self.core.check_exists()?;
        self.core.set_watchdog(Some(watchdog))
    }

    /// Whether the loop feeds a watchdog.
    #[doc(alias = "sd_event_get_watchdog")]
    pub fn watchdog(&self) -> bool {
        self.core.has_watchdog()
    }
}

impl<S> Drop for EventLoop<S> {
    #[inline]
    fn drop(&mut self) {
        tear_down(&self.core);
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

view! {
    /// A cloneable reference to an [`EventLoop`] that does not keep it alive.
    pub struct LoopHandle<S = ()>(core: Rc<Core>);
}

impl<S> Clone for LoopHandle<S> {
    fn clone(&self) -> Self {
        Self::wrap(Rc::clone(&self.core))
    }
}

impl<S> Deref for LoopHandle<S> {
    type Target = EventLoop<S>;

    #[inline]
    fn deref(&self) -> &EventLoop<S> {
        EventLoop::view(&self.core)
    }
}

impl<S> fmt::Debug for LoopHandle<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        EventLoop::fmt(self, f)
    }
}
