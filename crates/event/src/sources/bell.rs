//! A flag that any thread can raise, and that wakes whichever source has been given it.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, fence};
use std::sync::{PoisonError, RwLock};

use crate::kind::{Control, Remote};
use crate::{Error, Result};

#[derive(Debug, Default)]
pub(super) struct Bell {
    is_rung: AtomicBool,
    /// Ringing only tries to read it, and so never blocks. Whoever writes it looks at the flag afterwards.
    remote: RwLock<Option<Remote>>,
    /// The thread of the source that has it, or 0.
    thread: AtomicUsize,
}

/// Unlike std's id, it takes no lock, which a fork could leave held.
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

impl Bell {
    /// Only the first ring of a burst does more than set the flag.
    #[inline]
    pub(super) fn ring(&self) {
        if !self.is_rung.swap(true, SeqCst) {
            self.wake();
        }
    }

    fn wake(&self) {
        fence(SeqCst);
        if let Ok(remote) = self.remote.try_read() {
            remote.as_ref().inspect(|remote| remote.wake());
        }
    }

    /// Returns whether it had been rung. What the ringers did before is then
    /// visible, and any later ring wakes the source again.
    pub(super) fn silence(&self) -> bool {
        self.is_rung.swap(false, SeqCst)
    }

    pub(super) fn connect<K>(&self, source: &Control<K>) -> Result<()> {
        let remote = source.remote()?;
        let mut connected = self.remote.write().unwrap_or_else(PoisonError::into_inner);
        let is_free = connected.is_none();
        if is_free {
            *connected = Some(remote);
            self.thread.store(this_thread(), Relaxed);
        }
        drop(connected);
        fence(SeqCst);
        // A ring that could not read the remote meanwhile was perhaps for the source that has it.
        if !is_free {
            self.wake();
        }
        is_free
            .then_some(())
            .ok_or(Error::InvalidArgument("the waker has a source already"))
    }

    pub(super) fn is_heard_by_this_thread(&self) -> bool {
        self.thread.load(Relaxed) == this_thread()
    }

    pub(super) fn disconnect(&self) {
        self.remote
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
    }

    /// A wake may come after its ring has been answered, and must not run the source for nothing.
    pub(super) fn mark_if_rung<K>(&self, source: &Control<K>) {
        if self.is_rung.load(SeqCst) && source.is_live() {
            source.mark_ready();
        }
    }
}
