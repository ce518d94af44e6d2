//! Setting a source up before it is attached.

use std::os::fd::RawFd;
use std::time::Duration;

use sdevent_clock::{Accuracy, ClockId};

use super::control::Control;
use super::definition::{Kind, RunsOnce};
use super::handler::{Closure, Handler, Typed, once};
use crate::api::{Context, EventLoop, Handle, Source, failure_hook, hook};
use crate::engine::{Core, FailureHook, Hook, Node, Parts};
use crate::node::{Flags, Role};
use crate::types::{Enabled, Events, Failure, OnError, Outcome, Priority, RateLimit, Result};

/// A source of kind `K` that is not in its loop yet. `attach` adds it, whole or not at all.
///
/// What the handler captures serves as C's userdata, and its `Drop` as the destroy callback.
#[doc(
    alias = "sd_event_source_set_userdata",
    alias = "sd_event_source_get_userdata",
    alias = "sd_event_source_set_destroy_callback",
    alias = "sd_event_source_get_destroy_callback"
)]
#[must_use = "a source does nothing until `attach` gives it a handler"]
pub struct Builder<'a, S, K> {
    ev: &'a EventLoop<S>,
    kind: Result<K>,
    pub(crate) waits_for: WaitsFor,
    priority: Priority,
    enabled: Enabled,
    on_error: OnError,
    /// Boxed, so that a source without any costs one test.
    extras: Option<Box<Extras>>,
}

/// What the loop's own timers and I/O sources keep in their headers.
#[derive(Clone, Copy)]
pub(crate) enum WaitsFor {
    Nothing,
    Time(ClockId, u64, Accuracy),
    Descriptor {
        fd: RawFd,
        events: Events,
        pollable_only: bool,
    },
}

#[derive(Default)]
struct Extras {
    description: Option<String>,
    ratelimit: Option<RateLimit>,
    prepare: Option<Hook<Parts>>,
    expiry: Option<Hook<Parts>>,
    on_failure: Option<FailureHook<Parts>>,
}

impl<S: 'static> EventLoop<S> {
    /// A source of any [kind](Kind).
    #[inline]
    pub fn add<K: Kind>(&self, kind: K) -> Builder<'_, S, K> {
        self.try_add(Ok(kind))
    }

    /// As [`add`](Self::add), for a kind that may have failed to open. `attach` returns the error.
    #[inline]
    pub fn try_add<K: Kind>(&self, kind: Result<K>) -> Builder<'_, S, K> {
        Builder {
            ev: self,
            kind,
            waits_for: WaitsFor::Nothing,
            priority: Priority::NORMAL,
            enabled: K::ENABLED,
            on_error: OnError::Auto,
            extras: None,
        }
    }

    /// Adds a source that works for others, such as the reader of a descriptor that they share. It
    /// has no handler, is in no snapshot, and does not stop an exit on idle. It does its work in
    /// its kind's hooks, and an error of [`notice`](Kind::notice) fails the call that runs the loop.
    ///
    /// # Errors
    /// Those of its kind.
    pub fn add_helper<K: Kind>(&self, kind: K, priority: impl Into<Priority>) -> Result<Source<K>> {
        let builder = EventLoop::<()>::view(&self.core)
            .add(kind)
            .priority(priority);
        builder.finish::<_, true>(
            (),
            Closure(|(): &mut (), _: &Context<(), K>, _: K::Event<'_>| Ok(())),
        )
    }
}

impl<'a, S: 'static, K: Kind> Builder<'a, S, K> {
    /// Changes the kind before it is added. This is how a kind gives its builder settings of its own.
    #[inline]
    pub fn configure(mut self, change: impl FnOnce(&mut K)) -> Self {
        _ = self.kind.as_mut().map(change);
        self
    }

    /// Sets the priority, which is otherwise [`Priority::NORMAL`].
    #[inline]
    pub fn priority(mut self, priority: impl Into<Priority>) -> Self {
        self.priority = priority.into();
        self
    }

    /// Sets whether the source runs, in place of its kind's default.
    #[inline]
    pub fn enabled(mut self, enabled: Enabled) -> Self {
        self.enabled = enabled;
        self
    }

    /// Sets what happens when the handler fails, which is otherwise [`OnError::Auto`].
    #[inline]
    pub fn on_error(mut self, on_error: OnError) -> Self {
        self.on_error = on_error;
        self
    }

    /// Runs `callback` after each failure, when the [policy](Self::on_error) has been applied and
    /// before the [error hook](EventLoop::set_error_hook) hears of it. Several run in the order given.
    ///
    /// ```
    /// use std::collections::HashMap;
    /// use std::os::unix::net::UnixStream;
    /// use sdevent::{EventLoop, Events, Source};
    ///
    /// let (ev, mut clients) = (EventLoop::<HashMap<u32, Source>>::new()?, HashMap::new());
    /// let (stream, _peer) = UnixStream::pair()?;
    /// let client = ev
    ///     .io(stream, Events::OUT)
    ///     .on_failure(|clients, _, _| drop(clients.remove(&7)))
    ///     .attach(|_, _, _| Err("bad request".into()))?;
    /// clients.insert(7, client.erase());
    /// ev.run_until_idle(&mut clients)?;
    /// assert!(clients.is_empty());
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn on_failure(
        mut self,
        callback: impl FnMut(&mut S, &Context<S, K>, &Failure) + 'static,
    ) -> Self {
        let earlier = self.extras().on_failure.take();
        self.extras().on_failure = Some(failure_hook(earlier, callback));
        self
    }

    /// Names the source in error reports and snapshots.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.extras().description = Some(description.into());
        self
    }

    /// Lets the source run at most `burst` times in each `interval`. See [`Handle::set_ratelimit`].
    pub fn ratelimit(mut self, interval: Duration, burst: u32) -> Self {
        self.extras().ratelimit = Some(RateLimit { interval, burst });
        self
    }

    /// Gives the source an [expiry callback](EventLoop::set_ratelimit_expiry).
    pub fn on_ratelimit_expiry(
        mut self,
        callback: impl FnMut(&mut S, &Context<S, K>) -> Outcome + 'static,
    ) -> Self {
        self.extras().expiry = Some(hook(callback));
        self
    }

    /// Gives the source a [prepare callback](EventLoop::set_prepare).
    pub fn prepare(
        mut self,
        callback: impl FnMut(&mut S, &Context<S, K>) -> Outcome + 'static,
    ) -> Self {
        self.extras().prepare = Some(hook(callback));
        self
    }

    fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    /// Adds the source. The handler gets the state, its context, and the kind's [event](Kind::Event).
    ///
    /// # Errors
    /// Those that the call which made the builder lists. The kind and the handler are dropped.
    #[inline(always)]
    pub fn attach(
        self,
        handler: impl FnMut(&mut S, &Context<S, K>, K::Event<'_>) -> Outcome + 'static,
    ) -> Result<Source<K>> {
        self.attach_with((), Closure(handler))
    }

    /// As [`attach`](Self::attach), for a [`Handler`] and its data.
    ///
    /// # Errors
    /// As [`attach`](Self::attach).
    #[inline(always)]
    pub fn attach_with<H: Handler<S, K>>(self, data: H::Data, handler: H) -> Result<Source<K>> {
        self.finish::<H, false>(data, handler)
    }

    #[inline(always)]
    fn finish<H: Handler<S, K>, const IS_HELPER: bool>(
        self,
        data: H::Data,
        handler: H,
    ) -> Result<Source<K>> {
        let (core, kind) = (&self.ev.core, self.kind?);
        core.check_open()?;
        let node = core.add::<Typed<S, K, H, IS_HELPER>>(
            (data, kind, handler),
            self.priority.0,
            self.on_error,
        );
        let source = Source::<K>::wrap(node);
        let node = &source.node;
        match self.waits_for {
            // The role is known when compiling, and spares other kinds this code.
            WaitsFor::Time(..) if K::ROLE != Role::Timer => {}
            WaitsFor::Descriptor { .. } if K::ROLE != Role::Io => {}
            WaitsFor::Time(clock, time, accuracy) if self.extras.is_none() => {
                core.start_bare_timer(
                    node,
                    self.priority.0,
                    (clock, time, accuracy),
                    self.enabled,
                )?;
                return Ok(source);
            }
            WaitsFor::Time(clock, time, accuracy) => {
                core.give_deadline(node, clock, time, accuracy)?
            }
            WaitsFor::Descriptor {
                fd,
                events,
                pollable_only,
            } => {
                node.set(if pollable_only {
                    Flags::POLLABLE_ONLY
                } else {
                    Flags::empty()
                });
                core.give_watch(node, fd, events)?;
            }
            WaitsFor::Nothing => {}
        }
        if K::ROLE == Role::Exit {
            core.set_on_error(node, self.on_error)?;
        }
        if let Some(extras) = self.extras {
            extras.apply(core, node)?;
        }
        core.lend_kind(node, |kind: &K| kind.added(Control::view(node)))
            .unwrap_or(Ok(()))?;
        let is_bare = node.flags.get().is_empty() && !node.has_lane() && core.is_open();
        if K::ROLE == Role::Open && self.enabled == Enabled::On && is_bare {
            core.start_bare(node, |kind: &K| kind.started(Control::view(node)))?;
        } else {
            source.set_enabled(self.enabled)?;
        }
        core.lend_kind(node, |kind: &K| kind.attached(Control::view(node)));
        Ok(source)
    }
}

impl<S: 'static, K: RunsOnce> Builder<'_, S, K> {
    /// Adds a source that the loop owns, and removes when it runs.
    ///
    /// # Errors
    /// As [`attach`](Self::attach).
    #[inline]
    pub fn once(
        self,
        handler: impl FnOnce(&mut S, &Context<S, K>, K::Event<'_>) -> Outcome + 'static,
    ) -> Result<Handle<K>> {
        self.attach(once(handler)).map(Source::float)
    }
}

impl Extras {
    fn apply(self, core: &Core, node: &Node) -> Result<()> {
        let extras = core.extras(node);
        extras
            .description
            .replace(self.description.unwrap_or_default());
        extras.expiry.replace(self.expiry);
        extras.on_failure.replace(self.on_failure);
        if self.ratelimit.is_some() {
            core.set_ratelimit(node, self.ratelimit)?;
        }
        self.prepare
            .map_or(Ok(()), |hook| core.set_prepare(node, Some(hook)))
    }
}
