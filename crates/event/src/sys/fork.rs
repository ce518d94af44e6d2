//! Telling a forked child from its parent without a system call.
//!
//! One page, which the kernel wipes in every child, holds the process's
//! number. Unlike an atfork handler, this also sees a raw `clone`.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous, munmap};

use crate::{Error, Result};

static PAGE: AtomicPtr<AtomicUsize> = AtomicPtr::new(null_mut());

/// Children inherit this, so each takes a number that no ancestor has.
static LAST_NUMBER: AtomicUsize = AtomicUsize::new(0);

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
    /// [`Error::Os`] if the first call cannot map its page.
    pub fn here() -> Result<Self> {
        let current = page()?;
        if current.load(Relaxed) == 0 {
            // If another thread got there first, its number is as good.
            let _ = current.compare_exchange(
                0,
                LAST_NUMBER.fetch_add(1, Relaxed) + 1,
                Relaxed,
                Relaxed,
            );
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

fn page() -> Result<&'static AtomicUsize> {
    if PAGE.load(Acquire).is_null() {
        let size = size_of::<AtomicUsize>();
        // SAFETY: a fresh private mapping at an address of the kernel's choice aliases nothing.
        let page = unsafe {
            mmap_anonymous(
                null_mut(),
                size,
                ProtFlags::READ | ProtFlags::WRITE,
                MapFlags::PRIVATE,
            )
        }
        .map_err(Error::os("mmap"))?;
        // SAFETY: the page is ours, and all zeros is a valid `AtomicUsize`.
        let advised = unsafe { madvise(page, size, Advice::LinuxWipeOnFork) };
        if advised.is_err()
            || PAGE
                .compare_exchange(null_mut(), page.cast(), AcqRel, Acquire)
                .is_err()
        {
            // SAFETY: the page was never published.
            let _ = unsafe { munmap(page, size) };
        }
        advised.map_err(Error::os("madvise"))?;
    }
    // SAFETY: a published page is aligned, initialised and never unmapped.
    Ok(unsafe { &*PAGE.load(Acquire) })
}
