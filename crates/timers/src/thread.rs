//! A timer thread, as the other threads see it.

use std::fmt;
use std::sync::Arc;

use sdevent::{ClockId, Origin};

use crate::error::{Error, Result};
use crate::inbox::Message;
use crate::platform::{self, BackgroundThread, ClockErrors, Sender};

/// A thread that several instances can [share](crate::ServiceBuilder::thread).
///
/// They are still destroyed independently, but their callbacks run one at a time,
/// so a slow one delays the rest. The thread ends when its last clone and its last
/// instance are gone.
///
/// ```
/// use sdevent_timers::{TimerService, TimerThread};
///
/// let thread = TimerThread::new()?;
/// let for_each_plugin = (0..10_000).map(|_| TimerService::builder().thread(&thread).build());
/// let instances = for_each_plugin.collect::<Result<Vec<_>, _>>()?;
/// # Ok::<(), sdevent_timers::Error>(())
/// ```
#[derive(Clone)]
pub struct TimerThread(Arc<Shared>);

struct Shared {
    origin: Origin,
    clock_errors: ClockErrors,
    /// `None` only while it is being dropped.
    started: Option<Started>,
}

/// A thread that runs until its inbox is dropped.
struct Started {
    inbox: Sender<Message>,
    thread: BackgroundThread,
}

impl TimerThread {
    /// Starts a thread, with signals blocked, that serves instances on any clock.
    ///
    /// # Errors
    /// [`Error::Setup`], as when no descriptor is left.
    pub fn new() -> Result<Self> {
        // Opening them now means that adding an instance cannot fail on the thread.
        let thread = Self::for_clocks(ClockId::ALL.into())?;
        let mut plain = ClockId::ALL.into_iter().filter(|clock| !clock.is_alarm());
        plain.try_for_each(|clock| thread.check(clock))?;
        Ok(thread)
    }

    pub(crate) fn for_clocks(clocks: Vec<ClockId>) -> Result<Self> {
        let origin = Origin::here()?;
        let (inbox, thread, clock_errors) = platform::start_thread(clocks)?;
        Ok(Self(Arc::new(Shared {
            origin,
            clock_errors,
            started: Some(Started { inbox, thread }),
        })))
    }

    /// Whether it can serve an instance on `clock`.
    pub(crate) fn check(&self, clock: ClockId) -> Result<()> {
        if !self.0.origin.is_here() {
            return Err(Error::Forked);
        }
        let failed = self.0.clock_errors.iter().find(|failed| failed.0 == clock);
        failed.map_or(Ok(()), |(_, error)| Err(error.clone().into()))
    }

    pub(crate) fn origin(&self) -> Origin {
        self.0.origin
    }

    pub(crate) fn send(&self, message: Message) {
        // A thread that has failed closes all its instances, this message's included.
        _ = self.started().inbox.send(message);
    }

    fn started(&self) -> &Started {
        self.0.started.as_ref().expect("it is not being dropped")
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let Some(started) = self.started.take() else {
            return;
        };
        if !self.origin.is_here() {
            // There is no thread to join, and closing the inbox would wake the parent's.
            return std::mem::forget(started);
        }
        drop(started.inbox);
        started.thread.join();
    }
}

impl fmt::Debug for TimerThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let thread = &self.started().thread;
        f.debug_tuple("TimerThread").field(thread).finish()
    }
}
