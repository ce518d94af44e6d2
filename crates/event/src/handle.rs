//! Sources as programs hold them, and the settings that all kinds share.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::Deref;
use std::rc::Rc;

use crate::engine::{Core, Flags, Hook, Inner};
use crate::kind::{self, Kind};
use crate::{
    Enabled, Error, EventLoop, LoopHandle, OnError, Priority, RateLimit, Result, SourceKind,
};

/// Names a source within its loop. It does not pass on to a later source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct SourceId {
    pub(crate) index: u32,
    pub(crate) generation: NonZeroU32,
}

impl SourceId {
    #[inline(always)]
    pub(crate) fn to_bits(self) -> u64 {
        u64::from(self.index) << 32 | u64::from(self.generation.get())
    }

    #[inline(always)]
    pub(crate) fn from_bits(bits: u64) -> Self {
        Self {
            index: (bits >> 32) as u32,
            generation: NonZeroU32::new(bits as u32).unwrap_or(NonZeroU32::MAX),
        }
    }
}

/// A source of kind `K`. Dropping it removes the source from its loop.
///
/// Its settings are those of the [`Handle`] that it derefs to.
#[must_use = "dropping a source removes it; keep it, or call `float`"]
#[doc(
    alias = "sd_event_source",
    alias = "sd_event_source_unref",
    alias = "sd_event_source_disable_unref"
)]
pub struct Source<K = kind::Any>(Option<Handle<K>>);

const _: () = assert!(size_of::<Source>() <= 16 && size_of::<Option<Handle>>() <= 16);

impl<K> Source<K> {
    #[inline]
    pub(crate) fn new(handle: Handle<K>) -> Self {
        Self(Some(handle))
    }

    /// Hands the source to the loop, which keeps it even after it has run. For
    /// one that should go when it has run, use its builder's `once`.
    #[doc(
        alias = "sd_event_source_set_floating",
        alias = "sd_event_source_get_floating"
    )]
    #[inline]
    pub fn float(mut self) -> Handle<K> {
        let handle = self.0.take();
        std::mem::forget(self);
        handle.expect("only floating empties a source")
    }

    /// A reference to the source that does not own it.
    #[doc(alias = "sd_event_source_ref")]
    pub fn handle(&self) -> Handle<K> {
        Handle::clone(self)
    }

    /// Forgets the kind, so that different sources fit in one collection.
    pub fn erase(self) -> Source {
        let handle = self.float();
        Source::new(Handle::new(&handle.core, handle.id))
    }
}

impl<K> Deref for Source<K> {
    type Target = Handle<K>;

    #[inline]
    fn deref(&self) -> &Handle<K> {
        self.0.as_ref().expect("only floating empties a source")
    }
}

impl<K> Drop for Source<K> {
    #[inline]
    fn drop(&mut self) {
        if let Some(handle) = &self.0 {
            handle.remove();
        }
    }
}

impl<K> fmt::Debug for Source<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.id).finish()
    }
}

/// A cloneable reference to a source of kind `K` that does not own it.
///
/// # Errors
/// Every fallible call fails with [`Error::Stale`] once the source is removed,
/// with [`Error::LoopDropped`] once the loop is, and with [`Error::Forked`] in a
/// forked child. Those that would schedule work fail with [`Error::Finished`]
/// after the loop has exited.
pub struct Handle<K = kind::Any> {
    pub(crate) core: Rc<Core>,
    id: SourceId,
    kind: PhantomData<fn() -> K>,
}

impl<K> Handle<K> {
    #[inline]
    pub(crate) fn new(core: &Rc<Core>, id: SourceId) -> Self {
        Self {
            core: Rc::clone(core),
            id,
            kind: PhantomData,
        }
    }

    /// The source's id, for [`EventLoop::source_by_id`].
    #[inline]
    pub fn id(&self) -> SourceId {
        self.id
    }

    /// The loop that the source is in.
    #[doc(alias = "sd_event_source_get_event")]
    pub fn event_loop(&self) -> LoopHandle {
        LoopHandle(EventLoop::view(&self.core))
    }

    /// Whether the source is still in its loop.
    pub fn exists(&self) -> bool {
        self.core.inner().table.get(self.id).is_some()
    }

    /// Removes the source, whoever owns it, unless it is gone already. Its
    /// handler is dropped at once or, if it is running, when it returns.
    #[inline]
    pub fn remove(&self) {
        self.core.remove(self.id);
    }

    /// Takes ownership of a floating source back.
    pub fn into_source(self) -> Source<K> {
        Source::new(self)
    }
}

impl<K: Kind> Handle<K> {
    /// Runs `action` on the source's index, even in a loop that has finished.
    #[inline(always)]
    pub(crate) fn access<R>(&self, action: impl FnOnce(&mut Inner, u32) -> Result<R>) -> Result<R> {
        self.reach(&mut *self.core.enter()?, action)
    }

    /// Runs `action` on the source's index, in a loop that can still run.
    #[inline(always)]
    pub(crate) fn edit<R>(&self, action: impl FnOnce(&mut Inner, u32) -> Result<R>) -> Result<R> {
        self.reach(&mut *self.core.edit()?, action)
    }

    #[inline(always)]
    fn reach<R>(
        &self,
        inner: &mut Inner,
        action: impl FnOnce(&mut Inner, u32) -> Result<R>,
    ) -> Result<R> {
        let slot = inner.table.get(self.id).ok_or(Error::Stale)?;
        if !K::accepts(slot.kind, slot.clock) {
            return Err(Error::WrongKind(slot.kind));
        }
        action(inner, self.id.index)
    }

    /// What the source's kind keeps for it.
    pub(crate) fn detail<T: Any>(&self) -> Result<Rc<T>> {
        self.access(|inner, index| {
            inner
                .table
                .try_detail(index)
                .ok_or(Error::WrongKind(inner.table[index].kind))
        })
    }

    /// The source's kind.
    pub fn kind(&self) -> Result<SourceKind> {
        self.access(|inner, index| Ok(inner.table[index].kind))
    }

    /// Whether the source runs.
    #[doc(alias = "sd_event_source_get_enabled")]
    #[inline]
    pub fn enabled(&self) -> Result<Enabled> {
        self.access(|inner, index| Ok(inner.table[index].enabled))
    }

    /// Sets whether the source runs. Turning it off in a finished loop does nothing.
    ///
    /// # Errors
    /// Those of attaching it, since a descriptor that is off is out of epoll.
    #[doc(alias = "sd_event_source_set_enabled")]
    #[inline]
    pub fn set_enabled(&self, enabled: Enabled) -> Result<()> {
        match self.edit(|inner, index| inner.set_enabled(index, enabled)) {
            Err(Error::Finished) if enabled == Enabled::Off => Ok(()),
            result => result,
        }
    }

    /// Whether the source has an event that has not been handled. A defer always has.
    ///
    /// # Errors
    /// [`Error::WrongKind`] for an exit source.
    #[doc(alias = "sd_event_source_get_pending")]
    pub fn is_pending(&self) -> Result<bool> {
        self.edit(|inner, index| {
            inner.table[index].refuse(&[SourceKind::Exit])?;
            Ok(inner.table[index].is_pending())
        })
    }

    /// The source's priority.
    #[doc(alias = "sd_event_source_get_priority")]
    pub fn priority(&self) -> Result<Priority> {
        self.access(|inner, index| Ok(Priority(inner.priority(index))))
    }

    /// Sets the priority. A pending source stays pending, behind its new equals.
    ///
    /// # Errors
    /// [`Error::PriorityFixed`] for an inotify source once the loop has run.
    #[doc(alias = "sd_event_source_set_priority")]
    pub fn set_priority(&self, priority: impl Into<Priority>) -> Result<()> {
        let Priority(priority) = priority.into();
        self.edit(|inner, index| inner.set_priority(index, priority))
    }

    /// The name that error reports and snapshots give the source.
    #[doc(alias = "sd_event_source_get_description")]
    pub fn description(&self) -> Result<Option<String>> {
        self.access(|inner, index| Ok(inner.name(index).description))
    }

    /// Names the source in error reports and snapshots. An empty name is none.
    #[doc(alias = "sd_event_source_set_description")]
    pub fn set_description(&self, description: impl Into<String>) -> Result<()> {
        let description = description.into();
        self.access(|inner, index| {
            inner.table.warm(index).description = description;
            Ok(())
        })
    }

    /// What happens when the handler fails.
    #[doc(alias = "sd_event_source_get_exit_on_failure")]
    pub fn on_error(&self) -> Result<OnError> {
        self.access(|inner, index| Ok(inner.table[index].on_error()))
    }

    /// Sets what happens when the handler fails.
    ///
    /// # Errors
    /// [`Error::WrongKind`] for [`OnError::Exit`] on an exit source.
    #[doc(alias = "sd_event_source_set_exit_on_failure")]
    pub fn set_on_error(&self, on_error: OnError) -> Result<()> {
        self.access(|inner, index| inner.table[index].set_on_error(on_error))
    }

    /// The source's rate limit.
    #[doc(alias = "sd_event_source_get_ratelimit")]
    pub fn ratelimit(&self) -> Result<Option<RateLimit>> {
        self.access(|inner, index| Ok(inner.ratelimit(index)))
    }

    /// Sets or removes the rate limit, and releases the source if it is limited.
    /// A zero interval or burst is no limit.
    ///
    /// # Errors
    /// [`Error::WrongKind`] for child, post and exit sources.
    #[doc(alias = "sd_event_source_set_ratelimit")]
    pub fn set_ratelimit(&self, limit: Option<RateLimit>) -> Result<()> {
        self.access(|inner, index| inner.set_ratelimit(index, limit))
    }

    /// Whether the source is resting because of its rate limit.
    #[doc(alias = "sd_event_source_is_ratelimited")]
    pub fn is_ratelimited(&self) -> Result<bool> {
        self.access(|inner, index| Ok(inner.table[index].flags.contains(Flags::LIMITED)))
    }

    /// Releases a rate-limited source at once, without its expiry callback.
    /// Returns whether it was limited.
    ///
    /// # Errors
    /// Those of [`set_enabled`](Self::set_enabled).
    #[doc(alias = "sd_event_source_leave_ratelimit")]
    pub fn leave_ratelimit(&self) -> Result<bool> {
        self.access(Inner::leave_ratelimit)
    }

    /// Removes the [prepare callback](EventLoop::set_prepare).
    ///
    /// # Errors
    /// [`Error::WrongKind`] for an exit source.
    pub fn clear_prepare(&self) -> Result<()> {
        self.replace_prepare(None)
    }

    /// Removes the [expiry callback](EventLoop::set_ratelimit_expiry).
    pub fn clear_ratelimit_expiry(&self) -> Result<()> {
        self.replace_expiry(None)
    }

    // Both swap, so that whichever hook is left over is dropped outside the borrow.
    pub(crate) fn replace_prepare(&self, mut hook: Option<Hook>) -> Result<()> {
        self.edit(|inner, index| inner.swap_prepare(index, &mut hook))
    }

    pub(crate) fn replace_expiry(&self, mut hook: Option<Hook>) -> Result<()> {
        self.access(|inner, index| {
            std::mem::swap(&mut inner.table.warm(index).expiry, &mut hook);
            Ok(())
        })
    }
}

impl<K> Clone for Handle<K> {
    fn clone(&self) -> Self {
        Self::new(&self.core, self.id)
    }
}

impl<K> fmt::Debug for Handle<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.id).finish()
    }
}
