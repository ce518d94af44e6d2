//! Setting a source up before it is attached.

use std::any::Any;
use std::os::fd::RawFd;
use std::rc::Rc;
use std::time::Duration;

use crate::engine::{Call, Data, Hook, Inner, NewTimer, hook};
use crate::kind::Kind;
use crate::sys::Callback;
use crate::{
    Context, Enabled, EventLoop, Events, Handle, OnError, Outcome, Priority, RateLimit, Result,
    Source, SourceKind,
};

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
    pub(crate) options: Options<'a, S>,
    /// What the kind's constructor was given.
    pub(crate) kind: K,
}

/// The settings that all kinds share.
pub(crate) struct Options<'a, S> {
    pub(crate) ev: &'a EventLoop<S>,
    priority: Priority,
    enabled: Enabled,
    on_error: OnError,
    /// Boxed, so that a source without any costs one test.
    extras: Option<Box<Extras>>,
}

#[derive(Default)]
struct Extras {
    description: Option<String>,
    ratelimit: Option<RateLimit>,
    prepare: Option<Hook>,
    expiry: Option<Hook>,
}

impl<'a, S: 'static, K: Kind> Builder<'a, S, K> {
    #[inline]
    pub(crate) fn new(ev: &'a EventLoop<S>, enabled: Enabled, kind: K) -> Self {
        let options = Options {
            ev,
            priority: Priority::NORMAL,
            enabled,
            on_error: OnError::Disable,
            extras: None,
        };
        Self { options, kind }
    }

    /// Sets the priority, which is otherwise [`Priority::NORMAL`].
    #[inline]
    pub fn priority(mut self, priority: impl Into<Priority>) -> Self {
        self.options.priority = priority.into();
        self
    }

    /// Sets whether the source runs, in place of its kind's default.
    #[inline]
    pub fn enabled(mut self, enabled: Enabled) -> Self {
        self.options.enabled = enabled;
        self
    }

    /// Sets what happens when the handler fails, which is otherwise [`OnError::Disable`].
    #[inline]
    pub fn on_error(mut self, on_error: OnError) -> Self {
        self.options.on_error = on_error;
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
        self.options.extras.get_or_insert_default()
    }
}

impl<S: 'static> Options<'_, S> {
    /// Adds the source. `set_up` does the kind's part while the source is still
    /// off; it runs inside the borrow, so it must own nothing of the user's.
    #[inline]
    pub(crate) fn add<K: Kind>(
        mut self,
        kind: SourceKind,
        data: Data,
        callback: impl FnMut(Call<'_>) -> Outcome + 'static,
        set_up: impl FnOnce(&mut Inner, u32) -> Result<()>,
    ) -> Result<Source<K>> {
        let core = &self.ev.core;
        let mut inner = core.edit()?;
        let id = inner.insert(kind, data, self.priority.0, Callback::new(callback));
        let finished = set_up(&mut inner, id.index)
            .and_then(|()| self.apply(&mut inner, id.index))
            .and_then(|()| inner.set_enabled(id.index, self.enabled));
        drop(inner);
        let source = Source::new(Handle::new(core, id));
        finished.map(|()| source)
    }

    /// Adds a timer. It needs no set-up that can fail, so it is made live in one step.
    #[inline(always)]
    pub(crate) fn add_timer<K: Kind>(
        mut self,
        timer: NewTimer,
        callback: impl FnMut(Call<'_>) -> Outcome + 'static,
    ) -> Result<Source<K>> {
        let core = &self.ev.core;
        let mut inner = core.edit()?;
        inner.open_clock(timer.clock)?;
        let id = inner.insert_timer(
            timer,
            self.priority.0,
            self.enabled,
            Callback::new(callback),
        );
        let finished = self.apply(&mut inner, id.index);
        drop(inner);
        let source = Source::new(Handle::new(core, id));
        finished.map(|()| source)
    }

    #[inline(always)]
    fn apply(&mut self, inner: &mut Inner, index: u32) -> Result<()> {
        if self.on_error != OnError::Disable {
            inner.table[index].set_on_error(self.on_error)?;
        }
        self.extras
            .as_mut()
            .map_or(Ok(()), |extras| extras.apply(inner, index))
    }

    /// Adds a source that runs when `fd` reports `events`, and keeps any `detail` for it.
    pub(crate) fn add_watch<K: Kind>(
        self,
        kind: SourceKind,
        (fd, events): (RawFd, Events),
        detail: Option<Rc<dyn Any>>,
        callback: impl FnMut(Call<'_>) -> Outcome + 'static,
    ) -> Result<Source<K>> {
        self.add(kind, Data::watch(fd), callback, |inner, index| {
            if detail.is_some() {
                inner.table.warm(index).detail.clone_from(&detail);
            }
            inner.set_fd(index, fd)?;
            inner.set_events(index, events)
        })
    }
}

impl Extras {
    fn apply(&mut self, inner: &mut Inner, index: u32) -> Result<()> {
        if let Some(description) = self.description.take() {
            inner.table.warm(index).description = description;
        }
        if self.ratelimit.is_some() {
            inner.set_ratelimit(index, self.ratelimit)?;
        }
        if self.prepare.is_some() {
            inner.swap_prepare(index, &mut self.prepare)?;
        }
        inner.table.warm(index).expiry = self.expiry.take();
        Ok(())
    }
}

/// A handler that removes its source and then calls `handler`.
pub(crate) fn once<S: 'static, K: Kind, E>(
    handler: impl FnOnce(&mut S, &Context<S, K>, E) -> Outcome,
) -> impl FnMut(&mut S, &Context<S, K>, E) -> Outcome {
    let mut handler = Some(handler);
    move |state, cx, event| {
        cx.source().remove();
        handler
            .take()
            .map_or(Ok(()), |handler| handler(state, cx, event))
    }
}
