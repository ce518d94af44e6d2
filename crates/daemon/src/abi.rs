//! C's conventions for results, strings, descriptors and the environment.

use std::ffi::{CStr, c_char, c_int};
use std::io;
use std::os::fd::BorrowedFd;

use rustix::io::{Errno, Result};

/// The value that a C function returns for `body`'s result.
pub(crate) fn answer<T: Into<c_int>>(body: impl FnOnce() -> Result<T>) -> c_int {
    body().map_or_else(|errno| -errno.raw_os_error(), T::into)
}

/// The same, and then removes `variables` from the environment if `unset` asks for that.
pub(crate) fn answer_and_unset<T: Into<c_int>>(
    unset: c_int,
    variables: &[&CStr],
    body: impl FnOnce() -> Result<T>,
) -> c_int {
    let answer = answer(body);
    for variable in variables.iter().filter(|_| unset != 0) {
        // SAFETY: the caller keeps other threads out of the environment.
        unsafe { libc::unsetenv(variable.as_ptr()) };
    }
    answer
}

/// The result of a libc call that reports failure as -1 and `errno`.
pub(crate) fn checked(result: c_int) -> Result<()> {
    if result < 0 {
        return Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO));
    }
    Ok(())
}

/// A string parameter. Only C makes these, and passes null or a terminated string.
#[repr(transparent)]
pub(crate) struct Text(*const c_char);

impl Text {
    pub(crate) fn get(&self) -> Option<&CStr> {
        // SAFETY: the type's invariant; the string outlives the call that it was passed to.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })
    }
}

/// A descriptor's number, which may be anything.
#[repr(transparent)]
pub(crate) struct Descriptor(pub(crate) c_int);

impl Descriptor {
    pub(crate) fn get(&self) -> Result<BorrowedFd<'_>> {
        if self.0 < 0 {
            return Err(Errno::BADF);
        }
        // SAFETY: it is not -1, and only its number is used: the kernel checks that it is open.
        Ok(unsafe { BorrowedFd::borrow_raw(self.0) })
    }
}
