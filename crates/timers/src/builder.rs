//! Setting an instance up.

use std::fmt;
use std::sync::Arc;

use sdevent::{ClockId, EventLoop, Received};

use crate::error::{Failure, Result};
use crate::expiry::Expiry;
use crate::inbox::{Message, Served};
use crate::instance::{Hooks, Instance};
use crate::platform::report;
use crate::service::TimerService;
use crate::thread::TimerThread;

impl TimerService {
    /// An instance on the monotonic clock, with a thread of its own.
    ///
    /// # Errors
    /// [`Error::Setup`](crate::Error::Setup), as when no descriptor is left.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// For an instance with another clock, a shared thread, posted expiries or a failure hook.
    pub fn builder() -> ServiceBuilder {
        ServiceBuilder::new()
    }
}

/// The settings of a [`TimerService`] that does not exist yet.
#[must_use = "there is no instance until `build`"]
pub struct ServiceBuilder {
    clock: ClockId,
    thread: Option<TimerThread>,
    hooks: Hooks,
}

impl ServiceBuilder {
    fn new() -> Self {
        Self {
            clock: ClockId::Monotonic,
            thread: None,
            hooks: Hooks {
                post: None,
                on_failure: Box::new(|failure| report(failure)),
            },
        }
    }

    /// Measures delays and periods on another clock than the monotonic one.
    pub fn clock(mut self, clock: ClockId) -> Self {
        self.clock = clock;
        self
    }

    /// Shares `thread` instead of starting one.
    pub fn thread(mut self, thread: &TimerThread) -> Self {
        self.thread = Some(thread.clone());
        self
    }

    /// Hands each due timer to `post` instead of running it on the timer thread.
    ///
    /// `post` must not block, since other timers and [`destroy`](crate::ServiceHandle::destroy)
    /// wait for it. The queue needs no bound: a timer has one valid expiry at a time.
    ///
    /// ```
    /// use std::time::Duration;
    /// use sdevent_timers::TimerService;
    ///
    /// let (queue, expiries) = std::sync::mpsc::channel();
    /// let timers = TimerService::builder().post_to(move |expiry| _ = queue.send(expiry)).build()?;
    /// timers.after(Duration::from_millis(1)).start(|_| println!("on the main thread"))?;
    /// assert!(expiries.recv()?.run());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn post_to(mut self, post: impl Fn(Expiry) + Send + Sync + 'static) -> Self {
        self.hooks.post = Some(Box::new(move |instance, due| {
            post(Expiry::new(instance, due))
        }));
        self
    }

    /// Runs the callbacks in `ev`, one for each dispatch. The source that does
    /// so leaves the loop when the instance is destroyed.
    ///
    /// For another priority, or to use the loop's state, give [`post_to`](Self::post_to)
    /// the sender of a [channel](sdevent::unbounded_channel) of your own.
    ///
    /// # Errors
    /// [`Error::Setup`](crate::Error::Setup) if the source cannot be added.
    pub fn post_to_loop<S: 'static>(self, ev: &EventLoop<S>) -> Result<Self> {
        let (sender, receiver) = sdevent::unbounded_channel::<Expiry>()?;
        let source = ev.channel(receiver).description("timer service");
        let source = source.attach(|_, cx, received| {
            match received {
                Received::Messages(mut expiries) => _ = expiries.next().map(Expiry::run),
                Received::Closed => cx.source().remove(),
            }
            Ok(())
        })?;
        source.float();
        // An expiry that finds the loop gone reports that as it is dropped.
        Ok(self.post_to(move |expiry| _ = sender.send(expiry)))
    }

    /// Replaces what hears of each timer that ends unasked, as by a panic. It runs on
    /// the thread where that happened. The default writes one line to stderr.
    pub fn on_failure(mut self, hook: impl Fn(&Failure) + Send + Sync + 'static) -> Self {
        self.hooks.on_failure = Box::new(hook);
        self
    }

    /// Makes the instance. On a shared thread this waits for nothing, so a callback can call it.
    ///
    /// # Errors
    /// [`Error::Setup`](crate::Error::Setup) if the thread or the clock is not to be had;
    /// [`Error::Forked`](crate::Error::Forked) for a thread of the parent process.
    pub fn build(self) -> Result<TimerService> {
        let own = || TimerThread::for_clocks(vec![self.clock]);
        let thread = self.thread.map_or_else(own, Ok)?;
        thread.check(self.clock)?;
        let instance = Instance::new(self.clock, self.hooks, &thread);
        thread.send(Message::Add {
            number: instance.number,
            clock: self.clock,
            instance: Served(Arc::clone(&instance) as _),
        });
        Ok(TimerService::owning(instance))
    }
}

impl fmt::Debug for ServiceBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServiceBuilder")
            .field("clock", &self.clock)
            .field("thread", &self.thread)
            .finish_non_exhaustive()
    }
}
