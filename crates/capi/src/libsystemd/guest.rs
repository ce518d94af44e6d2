//! A loop of libsystemd's own that runs inside one of ours, its host.
//!
//! Only the objects that are attached to a guest hold references to it, and the guest holds its
//! host. So an object keeps the program's loop alive just as long as it would without a guest, even
//! though we never hear of it being closed or freed.

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::functions::{Loop, Source, TheirLoop, Theirs, checked};
use crate::abi::Answer;

pub(super) const INITIAL: c_int = 0;
pub(super) const ARMED: c_int = 1;
pub(super) const PENDING: c_int = 2;
pub(super) const FINISHED: c_int = 5;

/// How an object is attached. Those with equal terms share a guest, unless they need one alone.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Terms {
    pub(super) priority: i64,
    /// When, among the host's exit handlers, the object is closed.
    pub(super) exit_priority: i64,
    pub(super) alone: bool,
}

/// What the program may ask about a guest.
#[derive(Clone, Copy)]
pub(super) struct Guest {
    pub(super) theirs: &'static Theirs,
    pub(super) inner: *mut TheirLoop,
    pub(super) terms: Terms,
    pub(super) host: *mut Loop,
    /// The host's source for the guest's descriptor.
    pub(super) watch: *mut Source,
}

// SAFETY: the pointers are only compared, except by the thread that is using that host.
unsafe impl Send for Guest {}

static GUESTS: Mutex<Vec<Guest>> = Mutex::new(Vec::new());

/// Spares the lock to programs that have no guests.
static HAS_HAD_GUESTS: AtomicBool = AtomicBool::new(false);

fn guests() -> MutexGuard<'static, Vec<Guest>> {
    GUESTS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Guest {
    /// The guest that `inner` is the loop of, if it is.
    pub(super) fn with_loop(inner: *mut TheirLoop) -> Option<Self> {
        let is_it = |guest: &&Self| guest.inner == inner;
        (HAS_HAD_GUESTS.load(Relaxed)).then(|| guests().iter().find(is_it).copied())?
    }

    /// A guest that one more object can be attached to on these terms.
    pub(super) fn shared(host: *mut Loop, theirs: &Theirs, terms: Terms) -> Option<Self> {
        let fits = |guest: &&Self| {
            (guest.host, guest.terms) == (host, terms) && std::ptr::eq(guest.theirs, theirs)
        };
        guests().iter().find(fits).copied().filter(|_| !terms.alone)
    }

    pub(super) fn register(self) {
        guests().push(self);
        HAS_HAD_GUESTS.store(true, Relaxed);
    }

    pub(super) fn forget(self) {
        guests().retain(|guest| guest.inner != self.inner);
    }

    pub(super) fn hold(self) -> HeldGuest {
        // SAFETY: a guest is forgotten before its loop is freed.
        unsafe { (self.theirs.sd_event_ref)(self.inner) };
        HeldGuest(self.theirs, self.inner)
    }
}

/// One counted reference to a guest's loop.
pub(super) struct HeldGuest(pub(super) &'static Theirs, pub(super) *mut TheirLoop);

impl HeldGuest {
    pub(super) fn state(&self) -> c_int {
        // SAFETY: this reference keeps the loop alive.
        unsafe { (self.0.sd_event_get_state)(self.1) }
    }

    /// Runs the next phase of the guest's cycle, without waiting.
    pub(super) fn advance(&self) -> Answer {
        // SAFETY: this reference keeps the loop alive.
        checked(unsafe {
            match self.state() {
                INITIAL => (self.0.sd_event_prepare)(self.1),
                ARMED => (self.0.sd_event_wait)(self.1, 0),
                PENDING => (self.0.sd_event_dispatch)(self.1),
                _ => -libc::EBUSY,
            }
        })
    }

    pub(super) fn advance_if(&self, state: c_int) -> Answer<()> {
        if self.state() == state {
            self.advance()?;
        }
        Ok(())
    }

    pub(super) fn exit_code(&self) -> Option<c_int> {
        let mut code = 0;
        // SAFETY: this reference keeps the loop alive.
        (unsafe { (self.0.sd_event_get_exit_code)(self.1, &mut code) } >= 0).then_some(code)
    }
}

impl Drop for HeldGuest {
    fn drop(&mut self) {
        // SAFETY: it is null, or a reference that we own.
        unsafe { (self.0.sd_event_unref)(self.1) };
    }
}
