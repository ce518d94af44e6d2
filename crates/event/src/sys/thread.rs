//! Threads that take none of the program's signals, and that a forked child can start.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::mem::{ManuallyDrop, transmute_copy, zeroed};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};

use super::fork::Origin;
use crate::types::{Error, Result};

/// What glibc gives a thread, and so what C callbacks expect. Only pages in use take memory.
const STACK_BYTES: usize = 8 << 20;

/// A thread raises these itself. Blocked, they would kill the process without running its handler.
const FAULTS: [libc::c_int; 6] = [
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGSEGV,
    libc::SIGSYS,
    libc::SIGTRAP,
];

/// A thread for a library's own work, in which every signal but those of its own faults is blocked.
///
/// Unlike one of std's, it can be started in the forked child of a threaded program: each of those
/// takes a lock of the whole process as it starts and ends, which a child may inherit locked. In
/// return, a stack overflow is a plain `SIGSEGV`, with no message.
///
/// Dropping this lets the thread run on. A forked child lacks the thread, and waits for nothing.
#[derive(Debug)]
pub struct BackgroundThread {
    id: libc::pthread_t,
    origin: Origin,
}

// SAFETY: musl's id is a pointer, but any thread may join or detach by it.
unsafe impl Send for BackgroundThread {}
// SAFETY: a shared reference allows no call.
unsafe impl Sync for BackgroundThread {}

struct Start {
    name: &'static CStr,
    work: Box<dyn FnOnce() + Send>,
}

impl BackgroundThread {
    /// Starts a thread whose signals are blocked from its first instruction. The caller's mask is
    /// as before when this returns. A panic in `work` goes to the panic hook and ends the thread.
    ///
    /// # Errors
    /// [`Error::Os`], with `EAGAIN` if the process may have no more threads.
    pub fn spawn(name: &'static CStr, work: impl FnOnce() + Send + 'static) -> Result<Self> {
        let (origin, work) = (Origin::here()?, Box::new(work));
        let start = Box::into_raw(Box::new(Start { name, work }));
        // SAFETY: the attributes are initialised before use. `start` goes to the new thread, or
        // is taken back if there is none.
        unsafe {
            let (mut id, mut attributes) = (zeroed(), zeroed());
            libc::pthread_attr_init(&mut attributes);
            libc::pthread_attr_setstacksize(&mut attributes, STACK_BYTES);
            // A thread that blocked them itself could take one first, so it inherits the mask.
            let saved = SavedMask::block_all_but_faults();
            let errno = libc::pthread_create(&mut id, &attributes, run, start.cast());
            drop(saved);
            libc::pthread_attr_destroy(&mut attributes);
            if errno != 0 {
                drop(Box::from_raw(start));
                let call = "pthread_create";
                return Err(Error::Os { call, errno });
            }
            Ok(Self { id, origin })
        }
    }

    /// Waits until the thread has ended. On the thread itself, it returns at once.
    pub fn join(self) {
        // SAFETY: the thread is this process's, and has been neither joined nor detached.
        unsafe {
            if self.origin.is_here() && self.id != libc::pthread_self() {
                libc::pthread_join(ManuallyDrop::new(self).id, null_mut());
            }
        }
    }
}

impl Drop for BackgroundThread {
    fn drop(&mut self) {
        if self.origin.is_here() {
            // SAFETY: the thread is this process's, and has been neither joined nor detached.
            unsafe { libc::pthread_detach(self.id) };
        }
    }
}

extern "C" fn run(start: *mut c_void) -> *mut c_void {
    // SAFETY: `spawn` gave up this box.
    let Start { name, work } = *unsafe { Box::from_raw(start.cast()) };
    // SAFETY: the kernel only reads the name, and cuts a long one short.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    _ = catch_unwind(AssertUnwindSafe(work));
    null_mut()
}

fn all_but_faults() -> libc::sigset_t {
    // SAFETY: all zeros is a valid set.
    unsafe {
        let mut all = zeroed();
        libc::sigfillset(&mut all);
        for fault in FAULTS {
            libc::sigdelset(&mut all, fault);
        }
        all
    }
}

/// The signals that a thread blocks: the start of a `sigset_t`, of which no architecture uses more.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct SignalMask([u8; 16]);

impl SignalMask {
    fn of(set: &libc::sigset_t) -> Self {
        // SAFETY: a set is plain bits, and longer than this.
        Self(unsafe { transmute_copy(set) })
    }

    pub(crate) fn of_this_thread() -> Self {
        // SAFETY: all zeros is a valid set, and a null new set changes nothing.
        unsafe {
            let mut set = zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, null(), &mut set);
            Self::of(&set)
        }
    }

    /// What a [`BackgroundThread`] starts with.
    pub(crate) fn background() -> Self {
        Self::of(&all_but_faults())
    }

    /// Makes it this thread's mask, unless it was the last to be adopted here.
    pub(crate) fn adopt(self) {
        thread_local!(static ADOPTED: Cell<Option<SignalMask>> = const { Cell::new(None) });
        if ADOPTED.replace(Some(self)) != Some(self) {
            // SAFETY: any bits are a valid set, and it is longer than what is written.
            unsafe {
                let mut set: libc::sigset_t = zeroed();
                (&raw mut set).cast::<Self>().write(self);
                libc::pthread_sigmask(libc::SIG_SETMASK, &set, null_mut());
            }
        }
    }
}

/// Becomes this thread's mask again when it is dropped.
struct SavedMask(libc::sigset_t);

impl SavedMask {
    fn block_all_but_faults() -> Self {
        // SAFETY: all zeros is a valid set, and both sets outlive the call.
        unsafe {
            let mut before = zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, &all_but_faults(), &mut before);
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
