//! C's conventions for results, output parameters, strings and clocks.

use std::ffi::{CStr, c_char, c_int};
use std::io;
use std::mem::MaybeUninit;

use sdevent::{ClockId, Outcome, Uncancellable};

/// A positive `errno`.
pub(crate) struct Errno(pub(crate) c_int);

pub(crate) type Answer<T = c_int> = Result<T, Errno>;

pub(crate) const INVALID: Errno = Errno(libc::EINVAL);

impl From<sdevent::Error> for Errno {
    #[cold]
    fn from(error: sdevent::Error) -> Self {
        Self(error.errno())
    }
}

/// The value that a C function returns for `body`'s result.
#[inline(always)]
pub(crate) fn answer<T: Success>(body: impl FnOnce() -> Answer<T>) -> c_int {
    body().map_or_else(|Errno(errno)| -errno, T::into_c)
}

/// The same, for a call that opens, reads or closes files on its way.
pub(crate) fn answer_uncancelled<T: Success>(body: impl FnOnce() -> Answer<T>) -> c_int {
    let _uncancellable = Uncancellable::begin();
    answer(body)
}

pub(crate) trait Success {
    fn into_c(self) -> c_int;
}

impl Success for () {
    #[inline]
    fn into_c(self) -> c_int {
        0
    }
}

impl Success for bool {
    #[inline]
    fn into_c(self) -> c_int {
        self.into()
    }
}

impl Success for c_int {
    #[inline]
    fn into_c(self) -> c_int {
        self
    }
}

#[inline]
pub(crate) fn require(condition: bool, errno: c_int) -> Answer<()> {
    if condition { Ok(()) } else { Err(Errno(errno)) }
}

/// An output parameter, which may be null.
pub(crate) type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// Writes to an optional output parameter.
#[inline]
pub(crate) fn offer<T>(out: Out<'_, T>, value: T) {
    if let Some(out) = out {
        out.write(value);
    }
}

/// The answer of a getter whose output parameter is required.
#[inline]
pub(crate) fn fill<T>(out: Out<'_, T>, get: impl FnOnce() -> Answer<T>) -> c_int {
    answer(|| {
        out.ok_or(INVALID)?.write(get()?);
        Ok(())
    })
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

/// What a C handler's return value means to the loop.
#[inline]
pub(crate) fn outcome(code: c_int) -> Outcome {
    #[cold]
    fn failure(code: c_int) -> Outcome {
        Err(io::Error::from_raw_os_error(code.wrapping_neg()).into())
    }
    if code < 0 { failure(code) } else { Ok(()) }
}

#[inline]
pub(crate) fn clock_to_c(clock: ClockId) -> libc::clockid_t {
    match clock {
        ClockId::Realtime => libc::CLOCK_REALTIME,
        ClockId::Monotonic => libc::CLOCK_MONOTONIC,
        ClockId::Boottime => libc::CLOCK_BOOTTIME,
        ClockId::RealtimeAlarm => libc::CLOCK_REALTIME_ALARM,
        ClockId::BoottimeAlarm => libc::CLOCK_BOOTTIME_ALARM,
    }
}

#[inline]
pub(crate) fn clock_from_c(clock: libc::clockid_t) -> Answer<ClockId> {
    ClockId::ALL
        .into_iter()
        .find(|&known| clock_to_c(known) == clock)
        .ok_or(Errno(libc::EOPNOTSUPP))
}
