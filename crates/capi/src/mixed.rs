//! One loop for a program's C code and its Rust code.

use std::marker::PhantomData;
use std::ops::Deref;
use std::{fmt, io};

use sdevent::EventLoop;

use crate::abi::Errno;
use crate::event::{LoopArg, LoopRef};

/// A loop as C sees it, for declaring C functions that take an `sd_event*`.
#[repr(C)]
#[allow(non_camel_case_types)]
pub struct sd_event {
    _opaque: [u8; 0],
    _not_send: PhantomData<*mut ()>,
}

/// One reference to a loop that both C and Rust can add sources to. It derefs
/// to the loop, whose handlers get `&mut ()`.
///
/// ```
/// use std::ffi::c_int;
/// use sdevent::{EventLoop, Exit};
/// use sdevent_capi::{SharedLoop, sd_event};
///
/// #[deny(improper_ctypes)]
/// unsafe extern "C" {
///     fn sd_event_exit(event: *mut sd_event, code: c_int) -> c_int;
/// }
///
/// let ev = EventLoop::<String>::new()?;
/// let shared = SharedLoop::new(&ev);
/// // SAFETY: `shared` keeps the pointer valid.
/// assert_eq!(unsafe { sd_event_exit(shared.as_ptr(), 7) }, 0);
/// assert_eq!(ev.run(&mut String::new())?, Exit(7));
/// # Ok::<(), sdevent::Error>(())
/// ```
pub struct SharedLoop(LoopRef);

impl SharedLoop {
    /// Lends Rust's loop to C, for example for `sd_bus_attach_event`.
    ///
    /// Rust still owns it and, unless `S` is `()`, must be the one to run it.
    /// Once it is dropped, C's calls fail with `ESTALE`. Sources that C leaves
    /// floating last until then, or until the last reference to the pointer goes.
    pub fn new<S: 'static>(ev: &EventLoop<S>) -> Self {
        Self::share(LoopRef::wrap(&ev.stateless(), None, None))
    }

    /// Takes a reference to a loop that C made. Such a loop reports failed
    /// handlers to nobody until it is given an [error hook](EventLoop::set_error_hook).
    ///
    /// # Errors
    /// `EINVAL` for null; `ENOPKG` for `SD_EVENT_DEFAULT` if the thread has no default loop.
    ///
    /// # Safety
    /// Any other `event` is a live loop from the `sd_event_*` functions that this
    /// crate links in, not from libsystemd or another copy of this library. No other
    /// thread uses the loop while the result, or any handle made from it, exists.
    pub unsafe fn from_ptr(event: *mut sd_event) -> io::Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { LoopArg::new(event.cast()) }
            .hold()
            .map(Self::share)
            .map_err(|Errno(errno)| io::Error::from_raw_os_error(errno))
    }

    fn share(event: LoopRef) -> Self {
        event.is_shared_with_rust.set(true);
        Self(event)
    }

    /// The loop for C, valid while `self` or a reference that C takes exists.
    pub fn as_ptr(&self) -> *mut sd_event {
        self.0.as_ptr().cast()
    }
}

impl Clone for SharedLoop {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl Deref for SharedLoop {
    type Target = EventLoop;

    fn deref(&self) -> &EventLoop {
        &self.0.ev
    }
}

impl fmt::Debug for SharedLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SharedLoop").field(&self.as_ptr()).finish()
    }
}
