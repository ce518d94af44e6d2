//! Keeping `pthread_cancel` to the loop's sleep and the program's own callbacks.
//!
//! The C library also acts on it in `close`, `read` and the like. Rust takes those for calls that
//! never unwind, so a cancellation there would abort the process, or leave the loop half changed.

use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

unsafe extern "C" {
    fn pthread_setcancelstate(new: c_int, old: *mut c_int) -> c_int;
}

/// While this lives, a request to cancel its thread waits.
#[derive(Debug)]
pub struct Uncancellable(c_int);

impl Uncancellable {
    /// Starts that time.
    #[must_use]
    pub fn begin() -> Self {
        const DISABLE: c_int = 1;
        let mut before = 0;
        // SAFETY: it writes only `before`.
        unsafe { pthread_setcancelstate(DISABLE, &mut before) };
        Self(before)
    }
}

impl Drop for Uncancellable {
    fn drop(&mut self) {
        // SAFETY: as above. A deferred cancellation is not acted on here.
        unsafe { pthread_setcancelstate(self.0, &mut 0) };
    }
}

/// An owned descriptor that can be closed at any point of an iteration.
#[derive(Debug)]
pub(crate) struct Descriptor(ManuallyDrop<OwnedFd>);

impl From<OwnedFd> for Descriptor {
    fn from(fd: OwnedFd) -> Self {
        Self(ManuallyDrop::new(fd))
    }
}

impl Descriptor {
    pub(crate) fn into_inner(self) -> OwnedFd {
        // SAFETY: `self` is not dropped, so this is the only owner.
        unsafe { ManuallyDrop::take(&mut ManuallyDrop::new(self).0) }
    }
}

impl Deref for Descriptor {
    type Target = OwnedFd;

    fn deref(&self) -> &OwnedFd {
        &self.0
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        let _uncancellable = Uncancellable::begin();
        // SAFETY: it is not used again.
        unsafe { ManuallyDrop::drop(&mut self.0) };
    }
}
