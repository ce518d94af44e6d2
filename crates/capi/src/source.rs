//! The object behind an `sd_event_source*`, and its lifetime.
//!
//! It is freed when C has dropped its last reference *and* the loop has dropped
//! its handler. The loop holds that back while the handler runs, which gives
//! upstream's rule that a source outlives its own callback.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_int, c_void};
use std::os::fd::RawFd;
use std::ptr::{NonNull, null_mut};

use sdevent::kind::{self, Kind};
use sdevent::{ClockId, EventLoop, Handle, Outcome, Resource, Source, SourceId};

use crate::abi::{Answer, Errno, INVALID, Out, outcome, require};
use crate::event::{LoopRef, sd_event};

/// A C handler of any kind. It is cast back to its own type before it is called.
pub(crate) type AnyHandler = unsafe extern "C" fn();
pub(crate) type PlainHandler = unsafe extern "C" fn(SourcePtr, *mut c_void) -> c_int;
pub(crate) type Destructor = unsafe extern "C" fn(*mut c_void);

/// The kinds of source that C knows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flavour {
    Io,
    Time,
    Signal,
    Child,
    Inotify,
    Defer,
    Post,
    Exit,
    Pressure(Resource),
}

/// What most timers do without. They share their loop's blank copy.
#[derive(Default)]
pub(crate) struct Details {
    /// `None` once a floating source has outlived its loop.
    pub(crate) event: Cell<Option<NonNull<sd_event>>>,
    pub(crate) destructor: Cell<Option<Destructor>>,
    pub(crate) description: RefCell<Option<CString>>,
    /// The last inotify path that C was given.
    pub(crate) path: RefCell<Option<CString>>,
    /// The descriptor to close when the source is freed.
    pub(crate) owned_fd: Cell<Option<RawFd>>,
}

const FLOATING: u8 = 1 << 0;
const OWN_DETAILS: u8 = 1 << 1;
/// The loop has dropped the handler.
const DETACHED: u8 = 1 << 2;
/// It must not be freed yet, as while its prepare or expiry callback runs.
const PINNED: u8 = 1 << 3;

pub(crate) struct CSource {
    details: Cell<NonNull<Details>>,
    id: Cell<Option<SourceId>>,
    handler: Option<AnyHandler>,
    pub(crate) userdata: Cell<*mut c_void>,
    /// C's, plus the loop's if it floats. Otherwise the source holds a reference to the loop.
    references: Cell<u32>,
    flags: Cell<u8>,
    pub(crate) flavour: Flavour,
    /// A timer's.
    pub(crate) clock: Cell<ClockId>,
}

// The most that fits in a 48-byte block of glibc's malloc.
const _: () = assert!(size_of::<CSource>() <= 40);

impl CSource {
    #[inline]
    fn has(&self, flag: u8) -> bool {
        self.flags.get() & flag != 0
    }

    #[inline]
    fn set(&self, flag: u8, value: bool) {
        self.flags.set(if value {
            self.flags.get() | flag
        } else {
            self.flags.get() & !flag
        });
    }

    pub(crate) fn is_floating(&self) -> bool {
        self.has(FLOATING)
    }

    /// For reading. Write only to [`own_details`](Self::own_details).
    #[inline]
    pub(crate) fn details(&self) -> &Details {
        // SAFETY: they are the source's own, or those of a loop that it has not outlived.
        unsafe { self.details.get().as_ref() }
    }

    pub(crate) fn own_details(&self) -> &Details {
        if !self.has(OWN_DETAILS) {
            let own = Details {
                event: self.details().event.clone(),
                ..Details::default()
            };
            self.details.set(NonNull::from(Box::leak(Box::new(own))));
            self.set(OWN_DETAILS, true);
        }
        self.details()
    }

    #[inline]
    pub(crate) fn event(&self) -> Answer<&sd_event> {
        // SAFETY: the pointer is cleared before the loop is freed.
        self.details()
            .event
            .get()
            .map(|event| unsafe { event.as_ref() })
            .ok_or(Errno(libc::ESTALE))
    }

    /// Refuses a source of the process that this one was forked from.
    pub(crate) fn here(&self) -> Answer<&Self> {
        require(
            !self.event().is_ok_and(|event| event.ev.is_forked()),
            libc::ECHILD,
        )
        .map(|()| self)
    }

    #[inline]
    pub(crate) fn handle<K: Kind>(&self) -> Answer<Handle<K>> {
        Ok(self.event()?.ev.source_by_id(self.id()?))
    }

    #[inline]
    pub(crate) fn id(&self) -> Answer<SourceId> {
        self.id.get().ok_or(Errno(libc::ESTALE))
    }

    fn note_floating(&self, floating: bool) {
        self.set(FLOATING, floating);
        let (Ok(event), Some(id)) = (self.event(), self.id.get()) else {
            return;
        };
        let mut ids = event.floating.as_ref().map(RefCell::borrow_mut);
        if floating {
            event.floaters.update(|count| count + 1);
            ids.as_mut().map(|ids| ids.insert(id));
        } else {
            event.floaters.update(|count| count - 1);
            ids.as_mut().map(|ids| ids.remove(&id));
        }
    }
}

/// A source parameter or result. Invariant: it is null or points to a live source.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct SourcePtr(*mut CSource);

impl SourcePtr {
    pub(crate) const NULL: Self = Self(null_mut());

    /// The reference must not be used after a call that can free the source.
    #[inline]
    pub(crate) fn get(&self) -> Answer<&CSource> {
        // SAFETY: the type's invariant.
        unsafe { self.0.as_ref() }.ok_or(INVALID)
    }

    /// The source, if it is of this flavour.
    #[inline]
    pub(crate) fn of(&self, flavour: Flavour) -> Answer<&CSource> {
        self.get()
            .and_then(|source| require(source.flavour == flavour, libc::EDOM).map(|()| source))
    }

    #[inline]
    pub(crate) fn any(self) -> Answer<Handle> {
        self.get()?.handle()
    }

    pub(crate) fn retain(self) {
        if let Ok(source) = self.get() {
            source.references.set(source.references.get() + 1);
        }
    }

    #[inline]
    pub(crate) fn release(self) {
        let Ok(source) = self.get() else { return };
        let Some(left) = source.references.get().checked_sub(1) else {
            return;
        };
        source.references.set(left);
        if left > 0 {
            return;
        }
        if source.has(DETACHED) {
            self.free_if_unused();
        } else if source.has(OWN_DETAILS) {
            // A handle keeps some of the loop's descriptors open, so it must be gone before the
            // destroy callback runs.
            let pinned = source.has(PINNED);
            source.set(PINNED, true);
            _ = source.handle::<kind::Any>().map(|handle| handle.remove());
            source.set(PINNED, pinned);
            self.free_if_unused();
        } else if let Ok(handle) = source.handle::<kind::Any>() {
            handle.remove();
        }
    }

    /// Returns whether that changed anything.
    pub(crate) fn set_floating(self, floating: bool) -> Answer<bool> {
        let source = self.get()?.here()?;
        if source.is_floating() == floating {
            return Ok(false);
        }
        require(
            !source.has(DETACHED) && source.references.get() > 0,
            libc::ESTALE,
        )?;
        let event = source.details().event.get().ok_or(Errno(libc::ESTALE))?;
        source.note_floating(floating);
        if floating {
            self.retain();
            // SAFETY: a source that did not float held a reference to its loop.
            drop(unsafe { LoopRef::from_raw(event) });
        } else {
            LoopRef::to(source.event()?).into_raw();
            self.release();
        }
        Ok(true)
    }

    /// Calls a prepare or expiry callback, which may drop the last reference.
    pub(crate) fn call_hook(self, hook: PlainHandler) -> Outcome {
        let Ok(source) = self.get() else {
            return Ok(());
        };
        source.set(PINNED, true);
        // SAFETY: C gave us this function for this source.
        let code = unsafe { hook(self, source.userdata.get()) };
        source.set(PINNED, false);
        self.free_if_unused();
        outcome(code)
    }

    #[inline]
    fn free_if_unused(self) {
        let Ok(source) = self.get() else { return };
        if source.references.get() > 0 || source.flags.get() & (DETACHED | PINNED) != DETACHED {
            return;
        }
        let event = source
            .details()
            .event
            .get()
            .filter(|_| !source.is_floating());
        // SAFETY: a source that does not float holds a reference to its loop.
        let event = event.map(|event| unsafe { LoopRef::from_raw(event) });
        if source.has(OWN_DETAILS) {
            source.details().event.set(None);
            // A destructor that still has the pointer must not free it again.
            source.set(PINNED, true);
            release_loop(event);
            source.details().clean_up(source.userdata.get());
            // SAFETY: they came from a box, and only this source points to them.
            drop(unsafe { Box::from_raw(source.details.get().as_ptr()) });
        } else {
            release_loop(event);
        }
        // SAFETY: it came from a box, and neither C nor the loop refers to it.
        drop(unsafe { Box::from_raw(self.0) });
    }
}

/// A forked child leaves its parent's loop alone.
#[inline]
fn release_loop(event: Option<LoopRef>) {
    std::mem::forget(event.filter(|event| event.ev.is_forked()));
}

impl Details {
    fn clean_up(&self, userdata: *mut c_void) {
        if let Some(fd) = self.owned_fd.take() {
            // SAFETY: C handed the descriptor over. Unlike `OwnedFd`, this tolerates its being closed already.
            unsafe { libc::close(fd) };
        }
        if let Some(destructor) = self.destructor.take() {
            // SAFETY: C gave us this function for this userdata.
            unsafe { destructor(userdata) };
        }
    }
}

/// The loop's hold on a source, which its handler owns.
pub(crate) struct Link(SourcePtr);

impl Link {
    /// Calls the C handler through `call`, or exits the loop if there is none.
    ///
    /// # Safety
    /// `H` is the function pointer type that the source was added with.
    #[inline(always)]
    pub(crate) unsafe fn call<H>(
        &self,
        call: impl FnOnce(H, SourcePtr, *mut c_void) -> c_int,
    ) -> Outcome {
        let Ok(source) = self.0.get() else {
            return Ok(());
        };
        let userdata = source.userdata.get();
        outcome(match source.handler {
            // SAFETY: the caller's promise.
            Some(handler) => call(
                unsafe { std::mem::transmute_copy(&handler) },
                self.0,
                userdata,
            ),
            None => exit(source, userdata),
        })
    }
}

#[cold]
fn exit(source: &CSource, userdata: *mut c_void) -> c_int {
    crate::abi::answer(|| Ok(source.event()?.ev.exit(userdata.addr() as c_int)?))
}

impl Drop for Link {
    #[inline]
    fn drop(&mut self) {
        let Ok(source) = self.0.get() else { return };
        // The usual end of a timer: C has let go, and there is nothing to clean up.
        if source.flags.get() == 0
            && source.references.get() == 0
            && let Some(event) = source.details().event.get()
        {
            // SAFETY: a source that does not float holds a reference to its loop.
            let event = unsafe { LoopRef::from_raw(event) };
            // SAFETY: it came from a box, owns nothing, and neither C nor the loop refers to it.
            event
                .spare
                .set(Some(unsafe { Box::from_raw(self.0.0.cast()) }));
            return release_loop(Some(event));
        }
        self.detach();
    }
}

impl Link {
    #[inline(never)]
    fn detach(&self) {
        let Ok(source) = self.0.get() else { return };
        let _last = source.event().ok().and_then(LoopRef::if_abandoned);
        source.set(DETACHED, true);
        if source.is_floating() {
            source.note_floating(false);
            source
                .references
                .set(source.references.get().saturating_sub(1));
            // The loop may be dying, and the source holds no reference to it.
            if source.references.get() > 0 || source.has(OWN_DETAILS | PINNED) {
                source.own_details().event.set(None);
            }
            source.set(FLOATING, true);
        }
        self.0.free_if_unused();
    }
}

/// What every `sd_event_add_*` is given.
pub(crate) struct NewSource<'a, H> {
    pub(crate) event: &'a sd_event,
    pub(crate) ret: Out<'a, SourcePtr>,
    pub(crate) flavour: Flavour,
    /// A function pointer.
    pub(crate) handler: Option<H>,
    pub(crate) userdata: *mut c_void,
}

impl<H: Copy> NewSource<'_, H> {
    /// Makes the source; `attach` gives the loop a handler that owns the link.
    #[inline(always)]
    pub(crate) fn add<K>(
        self,
        attach: impl FnOnce(&EventLoop, Link) -> sdevent::Result<Source<K>>,
    ) -> Answer<SourcePtr> {
        const { assert!(size_of::<H>() == size_of::<AnyHandler>()) };
        let source = SourcePtr(Box::into_raw(Box::write(
            self.event.spare.take().unwrap_or_else(Box::new_uninit),
            CSource {
                details: Cell::new(NonNull::from(&self.event.plain_details)),
                id: Cell::new(None),
                // SAFETY: one function pointer type for another, which is never called as such.
                handler: self
                    .handler
                    .map(|handler| unsafe { std::mem::transmute_copy(&handler) }),
                userdata: Cell::new(self.userdata),
                // If attaching fails, dropping the link frees it.
                references: Cell::new(1),
                flags: Cell::new(FLOATING),
                flavour: self.flavour,
                clock: Cell::new(ClockId::Monotonic),
            },
        )));
        let id = attach(&self.event.ev, Link(source))?.float().id();
        let added = source.get()?;
        added.id.set(Some(id));
        match self.ret {
            Some(ret) => {
                added.set(FLOATING, false);
                LoopRef::to(self.event).into_raw();
                ret.write(source);
            }
            None => added.note_floating(true),
        }
        Ok(source)
    }
}
