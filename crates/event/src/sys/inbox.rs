//! Word from other threads and from signal handlers: one queue and one eventfd for a whole loop.
//!
//! The queue is a lock-free stack of letters, each on it at most once. Posting allocates
//! nothing and takes no lock, and makes a system call only if the loop is asleep.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};

use rustix::event::{EventfdFlags, eventfd};
use rustix::io::retry_on_intr;

use super::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use super::descriptor::above_stdio;
use super::fork::Origin;
use crate::types::{Error, Result, SourceId};

/// The bit of a letter's `next` that says it has been posted.
const POSTED: usize = 1;

/// The top of the stack of a loop that has been dropped.
const CLOSED: *mut Letter = without_provenance_mut(2);

pub(crate) struct Inbox {
    /// Null, `CLOSED`, or a letter from `Arc::into_raw`.
    top: AtomicPtr<Letter>,
    /// The loop may be asleep, and the next letter must wake it.
    is_listening: AtomicBool,
    bell: OwnedFd,
    origin: Origin,
}

pub(crate) struct Letter {
    pub(crate) inbox: Arc<Inbox>,
    next: AtomicPtr<Letter>,
    slot: AtomicU32,
    /// Its low half keeps a task's waker small. A mistake costs only a look for an event that is not there.
    serial: AtomicU32,
}

impl Letter {
    /// A letter to nobody.
    pub(crate) fn new(inbox: &Arc<Inbox>) -> Arc<Self> {
        Arc::new(Self {
            inbox: Arc::clone(inbox),
            next: AtomicPtr::default(),
            slot: AtomicU32::new(0),
            serial: AtomicU32::new(0),
        })
    }

    /// The slot and the serial number of its source. Only the loop's thread reads or writes them.
    #[inline]
    pub(crate) fn address(&self) -> (u32, u32) {
        (self.slot.load(Relaxed), self.serial.load(Relaxed))
    }

    #[inline]
    pub(crate) fn set_address(&self, to: SourceId) {
        self.slot.store(to.slot, Relaxed);
        self.serial.store(to.serial as u32, Relaxed);
    }

    /// What the caller did before is visible to whoever takes the letter next. It is async-signal-safe.
    pub(crate) fn post(self: &Arc<Self>) {
        let inbox = &*self.inbox;
        if !inbox.origin.is_here() {
            return;
        }
        if self.next.fetch_or(POSTED, AcqRel).addr() & POSTED == 0 {
            let this = Arc::into_raw(Arc::clone(self)).cast_mut();
            let pushed = inbox.top.try_update(SeqCst, SeqCst, |top| {
                // Unlike a store, a swap keeps what later posters have released.
                self.next
                    .swap(top.map_addr(|address| address | POSTED), AcqRel);
                (top != CLOSED).then_some(this)
            });
            if pushed.is_err() {
                // SAFETY: it was not published. The caller's reference outlives it.
                return unsafe { Arc::decrement_strong_count(this) };
            }
        }
        if inbox.is_listening.load(SeqCst) && inbox.is_listening.swap(false, SeqCst) {
            inbox.ring();
        }
    }
}

impl Inbox {
    pub(crate) fn new() -> Result<Arc<Self>> {
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).and_then(above_stdio);
        Ok(Arc::new(Self {
            top: AtomicPtr::default(),
            is_listening: AtomicBool::new(false),
            bell: bell.map_err(Error::os("eventfd"))?,
            origin: Origin::here()?,
        }))
    }

    #[inline]
    pub(crate) fn has_mail(&self) -> bool {
        !self.top.load(Relaxed).is_null()
    }

    /// Makes the next letter ring the bell. Returns whether one has come already.
    pub(crate) fn listen(&self) -> bool {
        self.is_listening.store(true, SeqCst);
        !self.top.load(SeqCst).is_null()
    }

    pub(crate) fn stop_listening(&self) {
        self.is_listening.store(false, Relaxed);
    }

    pub(crate) fn ring(&self) {
        if retry_on_intr(|| rustix::io::write(&self.bell, &1_u64.to_ne_bytes())).is_err() {
            // Let the next letter try again.
            self.is_listening.store(true, SeqCst);
        }
    }

    /// The letters so far, oldest first.
    pub(crate) fn take(&self) -> Letters {
        let taken = self.top.try_update(SeqCst, SeqCst, |top| {
            (!top.is_null() && top != CLOSED).then_some(null_mut())
        });
        Letters::reversed(taken.unwrap_or_default())
    }

    /// Refuses all further letters, each of which would keep the inbox alive.
    pub(crate) fn close(&self) {
        let top = self.top.swap(CLOSED, SeqCst);
        Letters::reversed(if top == CLOSED { null_mut() } else { top }).for_each(drop);
    }
}

impl AsFd for Inbox {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}

/// A chain of posted letters, and a reference to each.
pub(crate) struct Letters(*mut Letter);

impl Letters {
    fn reversed(mut top: *mut Letter) -> Self {
        let mut first = null_mut::<Letter>();
        // SAFETY: the stack has been taken, and holds a reference to each of its letters.
        while let Some(letter) = unsafe { top.as_ref() } {
            let below = letter
                .next
                .swap(first.map_addr(|address| address | POSTED), AcqRel);
            (first, top) = (top, below.map_addr(|address| address & !POSTED));
        }
        Self(first)
    }
}

impl Iterator for Letters {
    type Item = Arc<Letter>;

    fn next(&mut self) -> Option<Arc<Letter>> {
        // SAFETY: the chain gives up its reference to its first letter.
        let letter = (!self.0.is_null()).then(|| unsafe { Arc::from_raw(self.0) })?;
        self.0 = letter
            .next
            .swap(null_mut(), AcqRel)
            .map_addr(|address| address & !POSTED);
        Some(letter)
    }
}

/// If a hook unwinds, the rest are posted again.
impl Drop for Letters {
    fn drop(&mut self) {
        self.for_each(|letter| letter.post());
    }
}
