//! A timer thread, as the other threads see it.

use std::fmt;
use std::sync::Arc;

use sdevent::{ClockId, Origin};

use crate::instance::Instance;
use crate::platform::{self, Sender, thread};
use crate::{Error, Result};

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
    /// `None` only while it is being dropped.
    started: Option<Started>,
}

/// A thread that runs until its inbox is dropped.
pub(crate) struct Started {
    pub(crate) inbox: Sender<Message>,
    pub(crate) handle: thread::JoinHandle<()>,
    /// The clocks that it was asked for and could not open.
    pub(crate) refused: Vec<(ClockId, sdevent::Error)>,
}

/// An instance has at most one `Changed` under way for its alarm and one for its end,
/// so the inbox is bounded by the instances.
pub(crate) enum Message {
    Admit(Member),
    /// The instance with this number has an earlier alarm, or is closed.
    Changed(u64),
}

/// A thread's hold on an instance. Should the thread fail, dropping this closes
/// the instance, so that it does not accept timers that would never run.
pub(crate) struct Member(pub(crate) Arc<Instance>);

impl Drop for Member {
    fn drop(&mut self) {
        self.0.close();
    }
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
        Ok(Self(Arc::new(Shared {
            origin: Origin::here()?,
            started: Some(platform::start_thread(clocks)?),
        })))
    }

    /// Whether it can serve an instance on `clock`.
    pub(crate) fn check(&self, clock: ClockId) -> Result<()> {
        if !self.0.origin.is_here() {
            return Err(Error::Forked);
        }
        let mut refused = self.started().refused.iter();
        let refusal = refused.find(|refusal| refusal.0 == clock);
        refusal.map_or(Ok(()), |(_, error)| Err(error.clone().into()))
    }

    pub(crate) fn origin(&self) -> Origin {
        self.0.origin
    }

    pub(crate) fn admit(&self, instance: &Arc<Instance>) {
        self.send(Message::Admit(Member(Arc::clone(instance))));
    }

    pub(crate) fn send(&self, message: Message) {
        // A thread that has failed closes all its members, this message's included.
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
        if started.handle.thread().id() != thread::current().id() {
            // The panic hook has reported whatever this could return.
            _ = started.handle.join();
        }
    }
}

impl fmt::Debug for TimerThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = self.started().handle.thread().id();
        f.debug_tuple("TimerThread").field(&id).finish()
    }
}
