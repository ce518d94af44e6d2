//! The object behind an `sd_event*`, and its reference count.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::ptr::NonNull;

use sdevent::{EventLoop, LoopHandle, SourceId, State, kind};

use crate::abi::{Answer, Errno, INVALID, require};
use crate::default_loop::{self, DefaultMark};
use crate::source::{CSource, Details};

/// What an `sd_event*` points to.
#[allow(non_camel_case_types)]
pub(crate) struct sd_event {
    pub(crate) ev: LoopHandle,
    /// `None` if Rust owns the loop.
    owner: Cell<Option<EventLoop>>,
    /// If it does: the sources that C has left floating.
    pub(crate) floating: Option<RefCell<HashSet<SourceId>>>,
    references: Cell<usize>,
    /// How many sources float. They hold no reference, and yet point here.
    pub(crate) floaters: Cell<usize>,
    /// Shared by the sources that need no details of their own.
    pub(crate) plain_details: Details,
    /// The last source's memory, for the next: timers often replace each other.
    pub(crate) spare: Cell<Option<Box<MaybeUninit<CSource>>>>,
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
pub(crate) struct LoopRef(NonNull<sd_event>);

impl LoopRef {
    /// A new loop that C owns.
    pub(crate) fn create(default: Option<DefaultMark>) -> Answer<Self> {
        let owner = EventLoop::new()?;
        // A C library does not write to stderr.
        owner.set_error_hook(|_| {});
        Ok(Self::wrap(owner.handle(), Some(owner), default))
    }

    pub(crate) fn wrap(
        ev: LoopHandle,
        owner: Option<EventLoop>,
        default: Option<DefaultMark>,
    ) -> Self {
        let event = sd_event {
            ev,
            floating: owner.is_none().then(RefCell::default),
            owner: Cell::new(owner),
            references: Cell::new(1),
            floaters: Cell::new(0),
            plain_details: Details::default(),
            spare: Cell::new(None),
            default,
        };
        let this = Self(NonNull::from(Box::leak(Box::new(event))));
        this.plain_details.event.set(Some(this.0));
        this
    }

    /// Takes over a reference.
    ///
    /// # Safety
    /// The caller owns one reference to `event`, and gives it up.
    #[inline]
    pub(crate) unsafe fn from_raw(event: NonNull<sd_event>) -> Self {
        Self(event)
    }

    #[inline]
    pub(crate) fn into_raw(self) -> *mut sd_event {
        std::mem::ManuallyDrop::new(self).as_ptr()
    }

    #[inline]
    pub(crate) fn as_ptr(&self) -> *mut sd_event {
        self.0.as_ptr()
    }

    /// Another reference to a loop that is alive.
    #[inline]
    pub(crate) fn to(event: &sd_event) -> Self {
        event.references.set(event.references.get() + 1);
        // The pointer from the allocation, unlike `event`, may be used to free it.
        Self(
            event
                .plain_details
                .event
                .get()
                .expect("a loop's own details point to it"),
        )
    }

    /// The reference that frees a loop which only a floating source still points to. That
    /// happens when Rust runs the loop, and the source's handler drops C's last reference.
    pub(crate) fn if_abandoned(event: &sd_event) -> Option<Self> {
        (event.references.get() == 0).then(|| Self::to(event))
    }

    #[cold]
    fn release_last(&mut self) {
        if let Some(mark) = &self.default {
            mark.resign();
        }
        // Destroy callbacks run here, and may take and drop references of their own.
        drop(self.owner.take());
        // Rust's loop lives on, but must not keep sources that point here.
        while let Some(floating) = self
            .floating
            .as_ref()
            .map(RefCell::take)
            .filter(|ids| !ids.is_empty())
        {
            floating
                .into_iter()
                .for_each(|id| self.ev.source_by_id::<kind::Any>(id).remove());
        }
        self.references.set(self.references.get() - 1);
        if self.references.get() == 0 && self.floaters.get() == 0 {
            // SAFETY: it came from a box. No reference is left, and no source:
            // those that do not float count as references.
            drop(unsafe { Box::from_raw(self.as_ptr()) });
        }
    }
}

impl Deref for LoopRef {
    type Target = sd_event;

    #[inline]
    fn deref(&self) -> &sd_event {
        // SAFETY: this reference keeps it alive.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for LoopRef {
    #[inline]
    fn drop(&mut self) {
        match self.references.get() {
            1 => self.release_last(),
            count => self.references.set(count - 1),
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
            Self::DEFAULT => default_loop::current().ok_or(Errno(libc::ENOPKG)),
            _ => NonNull::new(self.0).ok_or(INVALID),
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
        self.get().map(LoopRef::to)
    }
}
