//! Telling a forked child from its parent without a system call.
//!
//! One word holds the process's number, and is zero in a new child. The kernel sees to that, even
//! after a raw `clone`, by wiping the word's page. gVisor refuses to and qemu-user only pretends
//! to, so an atfork handler clears it as well.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

use rustix::io::Errno;
use rustix::mm::{Advice, madvise};

use crate::types::{Error, Result};

const LARGEST_PAGE: usize = 64 << 10;

/// Room for a whole page, wherever it lies. Being all zeros, it is anonymous memory, which alone
/// can be wiped; and unlike a mapping of our own, it goes when the library is unloaded.
static ROOM: [AtomicUsize; 2 * LARGEST_PAGE / size_of::<usize>()] =
    [const { AtomicUsize::new(0) }; _];

/// The word in `ROOM`, once forks clear it.
static WORD: AtomicPtr<AtomicUsize> = AtomicPtr::new(null_mut());

/// Children inherit this, so each takes a number that no ancestor has.
static LAST_NUMBER: AtomicUsize = AtomicUsize::new(0);

/// The id of the process that took the number.
static TAKEN_BY: AtomicU32 = AtomicU32::new(0);

/// The process that something was made in, for telling that this is a forked child of it.
#[derive(Debug, Clone, Copy)]
pub struct Origin {
    current: &'static AtomicUsize,
    number: usize,
}

impl Origin {
    /// This process.
    ///
    /// # Errors
    /// [`Error::Os`] if the first call cannot register its atfork handler.
    pub fn here() -> Result<Self> {
        let current = word().map_or_else(watch_forks, Ok)?;
        if current.load(Acquire) == 0 {
            TAKEN_BY.store(std::process::id(), Relaxed);
            let number = LAST_NUMBER.fetch_add(1, Relaxed) + 1;
            // If another thread got there first, its number is as good.
            let _ = current.compare_exchange(0, number, Release, Relaxed);
        }
        Ok(Self {
            current,
            number: current.load(Relaxed),
        })
    }

    /// Whether this is still that process. It takes no lock and makes no system call.
    #[inline]
    pub fn is_here(&self) -> bool {
        self.current.load(Relaxed) == self.number
    }
}

fn word() -> Option<&'static AtomicUsize> {
    // SAFETY: it is null or points into `ROOM`.
    unsafe { WORD.load(Acquire).as_ref() }
}

/// It takes no lock, which a fork could leave held. Running twice does no harm.
#[cold]
fn watch_forks() -> Result<&'static AtomicUsize> {
    let offset = ROOM.as_ptr().addr().wrapping_neg() % LARGEST_PAGE;
    let page = &ROOM[offset / size_of::<usize>()..];
    // SAFETY: `sysconf` takes only a number. The advice covers one page, and that lies in `ROOM`,
    // where nothing else is kept and zero is a valid value. The handler is async-signal-safe.
    let refusal = unsafe {
        let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        if size <= LARGEST_PAGE {
            let _ = madvise(page.as_ptr() as *mut _, size, Advice::LinuxWipeOnFork);
        }
        libc::pthread_atfork(None, None, Some(forget_the_parents_number))
    };
    if refusal != 0 {
        let errno = Errno::from_raw_os_error(refusal);
        return Err(Error::os("pthread_atfork")(errno));
    }
    WORD.store(page.as_ptr().cast_mut(), Release);
    Ok(&page[0])
}

extern "C" fn forget_the_parents_number() {
    // After the kernel's wipe, an earlier handler may already have made a loop for the child.
    if let Some(word) = word()
        && TAKEN_BY.load(Relaxed) != std::process::id()
    {
        word.store(0, Relaxed);
    }
}
