//! The object behind an `sd_event*`.
//!
//! C's references are those of an `Rc`, and the loop knows the object as its
//! [shared](EventLoop::shared) state. A source that does not float keeps its loop alive, but that
//! matters only once C's own references are gone. So sources take theirs only then.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::rc::Rc;

use sdevent::{EventLoop, Handle, LoopHandle, State, Uncancellable};

use crate::abi::{Answer, Errno, require};
use crate::default_loop::{self, DefaultMark};
use crate::foreign::{self, LOOP_TAG};
use crate::record::Record;

/// What an `sd_event*` points to.
#[allow(non_camel_case_types)]
#[repr(C)]
pub(crate) struct sd_event {
    tag: [u32; 2],
    pub(crate) ev: LoopHandle,
    /// `None` if Rust owns the loop.
    owner: Cell<Option<EventLoop>>,
    /// Each source that does not float holds a reference.
    pub(crate) is_held_by_sources: Cell<bool>,
    /// Rust code has had the loop, and may have added handlers that panic.
    pub(crate) is_shared_with_rust: Cell<bool>,
    pub(crate) signal_exit: Cell<Option<[Handle; 2]>>,
    pub(crate) default: Option<DefaultMark>,
}

impl sd_event {
    /// Refuses a loop that belongs to the process that this one was forked from.
    #[inline]
    pub(crate) fn here(&self) -> Answer<&LoopHandle> {
        require(!self.ev.is_forked(), libc::ECHILD).map(|()| &self.ev)
    }

    /// Also refuses one that has finished.
    pub(crate) fn usable(&self) -> Answer<&LoopHandle> {
        require(self.ev.state() != State::Finished, libc::ESTALE)?;
        self.here()
    }
}

/// One counted reference to a loop.
#[derive(Clone)]
pub(crate) struct LoopRef(Rc<sd_event>);

impl LoopRef {
    /// A new loop that C owns.
    pub(crate) fn create(default: Option<DefaultMark>) -> Answer<Self> {
        let owner = EventLoop::new()?;
        // A C library does not write to stderr.
        owner.set_error_hook(|_| {});
        let this = Self::wrap(&owner.handle(), Some(owner), default);
        this.default
            .as_ref()
            .inspect(|mark| mark.take_seat(this.as_ptr().cast()));
        Ok(this)
    }

    /// The loop's object, made if it has none.
    pub(crate) fn wrap(
        ev: &LoopHandle,
        owner: Option<EventLoop>,
        default: Option<DefaultMark>,
    ) -> Self {
        foreign::note_a_loop_of_ours();
        Self(ev.shared(|| sd_event {
            tag: LOOP_TAG,
            ev: ev.clone(),
            owner: Cell::new(owner),
            is_held_by_sources: Cell::new(false),
            is_shared_with_rust: Cell::new(false),
            signal_exit: Cell::new(None),
            default,
        }))
    }

    /// The object of the loop that `source` is in, or was.
    pub(crate) fn of(source: &Handle) -> Option<Self> {
        source.event_loop().find_shared().map(Self)
    }

    /// Takes over a reference.
    ///
    /// # Safety
    /// The caller owns one reference to `event`, and gives it up.
    #[inline]
    pub(crate) unsafe fn from_raw(event: NonNull<sd_event>) -> Self {
        // SAFETY: every `sd_event*` comes from `as_ptr`.
        Self(unsafe { Rc::from_raw(event.as_ptr()) })
    }

    #[inline]
    pub(crate) fn into_raw(self) -> *mut sd_event {
        ManuallyDrop::new(self).as_ptr()
    }

    #[inline]
    pub(crate) fn as_ptr(&self) -> *mut sd_event {
        Rc::as_ptr(&self.0).cast_mut()
    }

    /// Drops the reference, with no call unless it is the last.
    #[inline(always)]
    pub(crate) fn release(self) {
        if Rc::strong_count(&self.0) > 1 {
            // SAFETY: this gives up the reference that `into_raw` has kept.
            unsafe { Rc::decrement_strong_count(self.into_raw()) }
        }
    }

    /// Makes a source that does not float hold its loop.
    pub(crate) fn give_to(&self, source: &Handle, record: &Record) {
        let details = record.details(source);
        if !details.is_floating.get() && details.references.get() > 0 {
            details.held_loop.replace(Some(Box::new(self.clone())));
        }
    }

    #[cold]
    fn release_last(&self) {
        // A forked child leaves its parent's loop alone.
        if self.ev.is_forked() {
            return std::mem::forget(self.clone());
        }
        let c_sources = || {
            self.ev
                .sources()
                .filter(|source| source.data::<Record>().is_some())
        };
        if !self.is_held_by_sources.replace(true) {
            c_sources()
                .for_each(|source| _ = source.data().map(|record| self.give_to(&source, record)));
        }
        if Rc::strong_count(&self.0) > 1 {
            return;
        }
        if let Some(mark) = &self.default {
            mark.resign();
        }
        let _uncancellable = Uncancellable::begin();
        // Destroy callbacks run here, and may take and drop references of their own.
        drop(self.owner.take());
        // Rust's loop lives on, but must not keep sources that C can no longer reach.
        let floats = |source: &Handle| source.data().is_some_and(Record::is_floating);
        while c_sources()
            .filter(floats)
            .map(|source| remove(&source))
            .count()
            > 0
        {}
    }
}

/// For the rare removals, so that only `sd_event_source_unref` has a copy of the code.
#[inline(never)]
pub(crate) fn remove(source: &Handle) {
    source.remove();
}

impl std::ops::Deref for LoopRef {
    type Target = sd_event;

    #[inline]
    fn deref(&self) -> &sd_event {
        &self.0
    }
}

impl Drop for LoopRef {
    #[inline]
    fn drop(&mut self) {
        if Rc::strong_count(&self.0) == 1 {
            self.release_last();
        }
    }
}

/// A loop parameter. Only C makes these, and passes null, `SD_EVENT_DEFAULT` or a live loop.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct LoopArg(*mut sd_event);

impl LoopArg {
    const DEFAULT: usize = 1;

    /// # Safety
    /// `event` meets the type's invariant.
    pub(crate) unsafe fn new(event: *mut sd_event) -> Self {
        Self(event)
    }

    #[inline]
    pub(crate) fn resolve(self) -> Answer<NonNull<sd_event>> {
        match self.0.addr() {
            Self::DEFAULT => default_loop::current()
                .map(NonNull::cast)
                .ok_or(Errno(libc::ENOPKG)),
            address => NonNull::new(self.0)
                // SAFETY: the type's invariant. Another library's loop is larger than a tag too.
                .filter(|event| unsafe { event.cast::<[u32; 2]>().read() } == LOOP_TAG)
                .ok_or_else(|| foreign::refuse(address)),
        }
    }

    /// The loop, for a call that runs no callback.
    #[inline]
    pub(crate) fn get(&self) -> Answer<&sd_event> {
        // SAFETY: the type's invariant, and a default loop resigns before it is freed.
        self.resolve().map(|event| unsafe { event.as_ref() })
    }

    /// The loop, kept alive even if a callback drops the caller's reference.
    #[inline]
    pub(crate) fn hold(self) -> Answer<LoopRef> {
        // SAFETY: as in `get`, and the reference that this stands for is not given up.
        self.resolve()
            .map(|event| LoopRef::clone(&ManuallyDrop::new(unsafe { LoopRef::from_raw(event) })))
    }
}
