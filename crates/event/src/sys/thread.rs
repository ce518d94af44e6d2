//! Starting a thread that takes none of the program's signals.

use std::io;
use std::mem::zeroed;
use std::ptr::null_mut;
use std::thread::{Builder, JoinHandle};

/// A thread raises these itself. Blocked, they would kill the process without running its handler.
const FAULTS: [libc::c_int; 6] = [
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGSEGV,
    libc::SIGSYS,
    libc::SIGTRAP,
];

/// Starts a thread in which every signal but those of its own faults is blocked
/// from the first instruction. The caller's mask is as before when this returns.
///
/// # Errors
/// Those of [`Builder::spawn`].
pub fn spawn_with_signals_blocked<T: Send + 'static>(
    builder: Builder,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    // A thread that blocked them itself could take one first, so it inherits the mask.
    let _restore = SavedMask::block_all_but_faults();
    builder.spawn(work)
}

/// Becomes this thread's mask again when it is dropped.
struct SavedMask(libc::sigset_t);

impl SavedMask {
    fn block_all_but_faults() -> Self {
        // SAFETY: all zeros is a valid set, and both sets outlive the calls.
        unsafe {
            let (mut all, mut before) = (zeroed(), zeroed());
            libc::sigfillset(&mut all);
            for fault in FAULTS {
                libc::sigdelset(&mut all, fault);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
            Self(before)
        }
    }
}

impl Drop for SavedMask {
    fn drop(&mut self) {
        // SAFETY: the set is valid.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, null_mut()) };
    }
}
