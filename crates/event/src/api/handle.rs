//! Sources as programs hold them, and the settings that all kinds share.

use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

use super::event_loop::{EventLoop, LoopHandle};
use crate::engine::{Core, Node};
use crate::node::{Flags, view};
use crate::types::{Enabled, Error, OnError, Priority, RateLimit, Result, SourceId, SourceKind};

/// Any kind, with only the settings that all share. See [`Source::erase`].
#[derive(Debug)]
pub enum Any {}

view! {
/// A source of kind `K`. Dropping it removes the source from its loop.
///
/// Its settings are those of the [`Handle`] that it derefs to.
#[must_use = "dropping a source removes it; keep it, or call `float`"]
#[doc(
    alias = "sd_event_source",
    alias = "sd_event_source_unref",
    alias = "sd_event_source_disable_unref"
)]
pub struct Source<K = Any>(node: Node);
}

const _: () = assert!(size_of::<Option<Source>>() == size_of::<usize>());

impl<K> Source<K> {
    /// Hands the source to the loop, which keeps it even after it has run. For
    /// one that should go when it has run, use its builder's `once`.
    #[doc(
        alias = "sd_event_source_set_floating",
        alias = "sd_event_source_get_floating"
    )]
    #[inline]
    pub fn float(self) -> Handle<K> {
        Handle::wrap(self.unwrap())
    }

    /// A reference to the source that does not own it.
    #[doc(alias = "sd_event_source_ref")]
    pub fn handle(&self) -> Handle<K> {
        Handle::clone(self)
    }

    /// Forgets the kind, so that different sources fit in one collection.
    pub fn erase(self) -> Source {
        Source::wrap(self.unwrap())
    }
}

impl<K> Deref for Source<K> {
    type Target = Handle<K>;

    #[inline]
    fn deref(&self) -> &Handle<K> {
        Handle::view(&self.node)
    }
}

impl<K> Drop for Source<K> {
    #[inline]
    fn drop(&mut self) {
        self.remove();
    }
}

impl<K> fmt::Debug for Source<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.id()).finish()
    }
}

view! {
/// A cloneable reference to a source of kind `K` that does not own it. It is one pointer
/// that is never null, and can be passed to C as such.
///
/// # Errors
/// Every fallible call fails with [`Error::Stale`] once the source is removed,
/// with [`Error::LoopDropped`] once the loop is, and with [`Error::Forked`] in a
/// forked child. Those that would schedule work fail with [`Error::Finished`]
/// after the loop has exited.
pub struct Handle<K = Any>(node: Node);
}

impl<K> Handle<K> {
    /// The loop's internals, while the source is in it.
    #[inline(always)]
    pub(crate) fn core(&self) -> Result<&Core> {
        let core = self.node.owner();
        if core.is_forked() || !self.exists() {
            return Err(why_gone(core.check_exists()));
        }
        Ok(core)
    }

    /// The same, while the loop can also still run.
    #[inline(always)]
    pub(crate) fn core_if_open(&self) -> Result<&Core> {
        let core = self.node.owner();
        if !core.is_open() || !self.exists() {
            return Err(why_gone(core.check_open()));
        }
        Ok(core)
    }

    /// The source's id, which reports and snapshots give too.
    #[inline]
    pub fn id(&self) -> SourceId {
        self.node.id()
    }

    /// The loop that the source is in.
    #[doc(alias = "sd_event_source_get_event")]
    #[inline]
    pub fn event_loop(&self) -> LoopHandle {
        LoopHandle::wrap(Rc::clone(self.node.owner()))
    }

    /// As [`event_loop`](Self::event_loop), but borrowed.
    #[inline]
    pub fn ev(&self) -> &EventLoop {
        EventLoop::view(self.node.owner())
    }

    /// Whether the source is still in its loop.
    #[inline]
    pub fn exists(&self) -> bool {
        !self.node.has(Flags::REMOVED)
    }

    /// Removes the source, whoever owns it, unless it is gone already. Its
    /// handler is dropped at once or, if it is running, when it returns.
    #[inline(always)]
    pub fn remove(&self) {
        self.node.owner().remove(&self.node);
    }

    /// Takes ownership of a floating source back.
    pub fn into_source(self) -> Source<K> {
        Source::wrap(self.node)
    }

    /// This handle without its kind.
    #[inline]
    pub fn as_any(&self) -> &Handle {
        Handle::view(&self.node)
    }

    /// What the source was [attached with](crate::Builder::attach_with), if that is a `D`. It
    /// outlives the source, and is dropped with the last handle.
    #[inline]
    pub fn data<D: 'static>(&self) -> Option<&D> {
        self.node.data()
    }

    /// The source's kind.
    pub fn kind(&self) -> Result<SourceKind> {
        self.core().map(|_| self.node.class().kind)
    }

    /// Whether the source runs.
    #[doc(alias = "sd_event_source_get_enabled")]
    #[inline]
    pub fn enabled(&self) -> Result<Enabled> {
        self.core().map(|_| self.node.flags.get().enabled())
    }

    /// Sets whether the source runs. Turning it off in a finished loop does nothing.
    /// To stop it for a while, use [`pause`](Self::pause).
    ///
    /// # Errors
    /// Those of attaching it, since a descriptor that is off is out of epoll.
    #[doc(alias = "sd_event_source_set_enabled")]
    #[inline]
    pub fn set_enabled(&self, enabled: Enabled) -> Result<()> {
        match self.core_if_open() {
            Err(Error::Finished) if enabled == Enabled::Off => Ok(()),
            core => core?.set_enabled(&self.node, enabled),
        }
    }

    /// Keeps the source from running until it is [resumed](Self::resume). It keeps its mode and
    /// its events, and its descriptor leaves epoll, so that not even a hang-up wakes the loop.
    /// Meanwhile it does not stop an [exit on idle](EventLoop::set_exit_on_idle).
    pub fn pause(&self) -> Result<()> {
        self.core()?.set_paused(&self.node, true)
    }

    /// Lets a paused source run again, as it would have.
    ///
    /// # Errors
    /// Those of [`set_enabled`](Self::set_enabled).
    pub fn resume(&self) -> Result<()> {
        self.core()?.set_paused(&self.node, false)
    }

    /// Whether the source is paused.
    pub fn is_paused(&self) -> Result<bool> {
        self.core().map(|_| self.node.has(Flags::PAUSED))
    }

    /// Whether the source has an event that has not been handled. A defer always has.
    ///
    /// # Errors
    /// [`Error::WrongKind`] for an exit source.
    #[doc(alias = "sd_event_source_get_pending")]
    pub fn is_pending(&self) -> Result<bool> {
        self.core_if_open()?.is_pending(&self.node)
    }

    /// The source's priority.
    #[doc(alias = "sd_event_source_get_priority")]
    pub fn priority(&self) -> Result<Priority> {
        Ok(Priority(self.core()?.priority(&self.node)))
    }

    /// Sets the priority. A pending source stays pending, behind its new equals.
    ///
    /// # Errors
    /// [`Error::PriorityFixed`] for an inotify source once the loop has run.
    #[doc(alias = "sd_event_source_set_priority")]
    pub fn set_priority(&self, priority: impl Into<Priority>) -> Result<()> {
        let Priority(priority) = priority.into();
        self.core_if_open()?.set_priority(&self.node, priority)
    }

    /// The name that error reports and snapshots give the source.
    #[doc(alias = "sd_event_source_get_description")]
    pub fn description(&self) -> Result<Option<String>> {
        Ok(self.core()?.name(&self.node).description)
    }

    /// Names the source in error reports and snapshots. An empty name is none.
    #[doc(alias = "sd_event_source_set_description")]
    pub fn set_description(&self, description: impl Into<String>) -> Result<()> {
        let description = description.into();
        self.core()?
            .extras(&self.node)
            .description
            .replace(description);
        Ok(())
    }

    /// What happens when the handler fails.
    #[doc(alias = "sd_event_source_get_exit_on_failure")]
    pub fn on_error(&self) -> Result<OnError> {
        self.core().map(|_| self.node.on_error())
    }

    /// Sets what happens when the handler fails.
    ///
    /// # Errors
    /// [`Error::WrongKind`] for [`OnError::Exit`] on an exit source.
    #[doc(alias = "sd_event_source_set_exit_on_failure")]
    pub fn set_on_error(&self, on_error: OnError) -> Result<()> {
        self.core()?.set_on_error(&self.node, on_error)
    }

    /// The source's rate limit.
    #[doc(alias = "sd_event_source_get_ratelimit")]
    pub fn ratelimit(&self) -> Result<Option<RateLimit>> {
        Ok(self
            .core()?
            .extras_if_any(&self.node)
            .and_then(|extras| extras.ratelimit.get()))
    }

    /// Sets or removes the rate limit, and releases the source if it is limited.
    /// A zero interval or burst is no limit.
    ///
    /// # Errors
    /// [`Error::WrongKind`] for child, post and exit sources.
    #[doc(alias = "sd_event_source_set_ratelimit")]
    pub fn set_ratelimit(&self, limit: Option<RateLimit>) -> Result<()> {
        self.core()?.set_ratelimit(&self.node, limit)
    }

    /// Whether the source is resting because of its rate limit.
    #[doc(alias = "sd_event_source_is_ratelimited")]
    pub fn is_ratelimited(&self) -> Result<bool> {
        Ok(self.core()?.is_ratelimited(&self.node))
    }

    /// Releases a rate-limited source at once, without its expiry callback.
    /// Returns whether it was limited.
    ///
    /// # Errors
    /// Those of [`set_enabled`](Self::set_enabled).
    #[doc(alias = "sd_event_source_leave_ratelimit")]
    pub fn leave_ratelimit(&self) -> Result<bool> {
        self.core()?.leave_ratelimit(&self.node)
    }

    /// Removes the [prepare callback](EventLoop::set_prepare).
    ///
    /// # Errors
    /// [`Error::WrongKind`] for an exit source.
    pub fn clear_prepare(&self) -> Result<()> {
        self.core_if_open()?.set_prepare(&self.node, None)
    }

    /// Removes the [expiry callback](EventLoop::set_ratelimit_expiry).
    pub fn clear_ratelimit_expiry(&self) -> Result<()> {
        self.core()?.extras(&self.node).expiry.take();
        Ok(())
    }
}

#[cold]
fn why_gone(loop_is_usable: Result<()>) -> Error {
    loop_is_usable.err().unwrap_or(Error::Stale)
}

impl<S: 'static> EventLoop<S> {
    /// The source `id` of this loop, unless it has been removed.
    pub fn find_source(&self, id: SourceId) -> Option<Handle> {
        self.core.find(id).map(Handle::wrap)
    }

    /// Every source, oldest first.
    pub fn sources(&self) -> impl Iterator<Item = Handle> + use<S> {
        self.core
            .nodes()
            .into_iter()
            .filter(|node| !node.class().is_helper)
            .map(Handle::wrap)
    }
}

impl<K> Clone for Handle<K> {
    #[inline]
    fn clone(&self) -> Self {
        Self::wrap(self.node.clone())
    }
}

impl<K> fmt::Debug for Handle<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.id()).finish()
    }
}
