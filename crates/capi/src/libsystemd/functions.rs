//! The sd-event functions that a guest loop needs: some of ours, and some of libsystemd's own.

use std::ffi::{c_int, c_void};
use std::marker::{PhantomData, PhantomPinned};
use std::ptr::null_mut;

use super::library::{Library, c_name};
use crate::abi::{Answer, Errno};

macro_rules! opaque_types {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[repr(C)]
        pub(super) struct $name([u8; 0], PhantomData<(*mut u8, PhantomPinned)>);
    )*};
}

opaque_types! {
    /// Our `sd_event`.
    Loop,
    /// Our `sd_event_source`.
    Source,
    /// libsystemd's `sd_event`.
    TheirLoop,
    /// libsystemd's `sd_event_source`.
    TheirSource,
    /// A bus, a device monitor, or a varlink connection or server.
    Object
}

pub(super) const OFF: c_int = 0;
pub(super) const ONESHOT: c_int = -1;

pub(super) type Handler<S = Source> = unsafe extern "C-unwind" fn(*mut S, *mut c_void) -> c_int;
type IoHandler = unsafe extern "C-unwind" fn(*mut Source, c_int, u32, *mut c_void) -> c_int;

/// The value of a C function that returns a negated `errno`.
pub(super) fn checked(result: c_int) -> Answer {
    if result < 0 {
        Err(Errno(result.wrapping_neg()))
    } else {
        Ok(result)
    }
}

unsafe extern "C-unwind" {
    pub(super) fn sd_event_new(ret: *mut *mut Loop) -> c_int;
    pub(super) fn sd_event_default(ret: *mut *mut Loop) -> c_int;
    fn sd_event_get_state(event: *mut Loop) -> c_int;
    fn sd_event_unref(event: *mut Loop) -> *mut Loop;
    fn sd_event_ref(event: *mut Loop) -> *mut Loop;
    pub(super) fn sd_event_loop(event: *mut Loop) -> c_int;
    pub(super) fn sd_event_exit(event: *mut Loop, code: c_int) -> c_int;
    pub(super) fn sd_event_add_io(
        event: *mut Loop,
        ret: *mut *mut Source,
        fd: c_int,
        events: u32,
        handler: IoHandler,
        userdata: *mut c_void,
    ) -> c_int;
    pub(super) fn sd_event_add_defer(
        event: *mut Loop,
        ret: *mut *mut Source,
        handler: Handler,
        userdata: *mut c_void,
    ) -> c_int;
    pub(super) fn sd_event_add_exit(
        event: *mut Loop,
        ret: *mut *mut Source,
        handler: Handler,
        userdata: *mut c_void,
    ) -> c_int;
    pub(super) fn sd_event_source_set_prepare(source: *mut Source, callback: Handler) -> c_int;
    pub(super) fn sd_event_source_get_enabled(source: *mut Source, ret: *mut c_int) -> c_int;
    pub(super) fn sd_event_source_set_enabled(source: *mut Source, enabled: c_int) -> c_int;
    pub(super) fn sd_event_source_get_priority(source: *mut Source, ret: *mut i64) -> c_int;
    pub(super) fn sd_event_source_set_priority(source: *mut Source, priority: i64) -> c_int;
    pub(super) fn sd_event_source_disable_unref(source: *mut Source) -> *mut Source;
}

macro_rules! their_functions {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        /// libsystemd's own sd-event.
        pub(super) struct Theirs {
            $(pub(super) $name: unsafe extern "C-unwind" fn($($parameter),*) -> $result,)*
        }

        impl Theirs {
            pub(super) fn find_in(library: Library) -> Answer<Self> {
                // SAFETY: these are the functions' types in `sd-event.h`.
                unsafe { Ok(Self { $($name: library.function(c_name!($name))?,)* }) }
            }
        }
    };
}

their_functions! {
    sd_event_new(*mut *mut TheirLoop) -> c_int;
    sd_event_ref(*mut TheirLoop) -> *mut TheirLoop;
    sd_event_unref(*mut TheirLoop) -> *mut TheirLoop;
    sd_event_get_fd(*mut TheirLoop) -> c_int;
    sd_event_get_state(*mut TheirLoop) -> c_int;
    sd_event_prepare(*mut TheirLoop) -> c_int;
    sd_event_wait(*mut TheirLoop, u64) -> c_int;
    sd_event_dispatch(*mut TheirLoop) -> c_int;
    sd_event_exit(*mut TheirLoop, c_int) -> c_int;
    sd_event_get_exit_code(*mut TheirLoop, *mut c_int) -> c_int;
    sd_event_add_defer(*mut TheirLoop, *mut *mut TheirSource, Handler<TheirSource>, *mut c_void) -> c_int;
    sd_event_source_set_enabled(*mut TheirSource, c_int) -> c_int;
    sd_event_source_set_floating(*mut TheirSource, c_int) -> c_int;
    sd_event_source_set_destroy_callback(*mut TheirSource, unsafe extern "C-unwind" fn(*mut c_void)) -> c_int;
    sd_event_source_unref(*mut TheirSource) -> *mut TheirSource;
}

/// One counted reference to a loop of ours.
pub(super) struct HeldLoop(pub(super) *mut Loop);

impl HeldLoop {
    /// The loop `event`, or this thread's default loop if that is null.
    ///
    /// # Safety
    /// `event` is a valid argument for an sd-event function.
    pub(super) unsafe fn of(event: *mut Loop) -> Answer<Self> {
        let mut held = Self(null_mut());
        // SAFETY: the caller's promise.
        unsafe {
            if event.is_null() {
                checked(sd_event_default(&mut held.0))?;
            } else {
                // This names the reason why a loop cannot be used.
                checked(sd_event_get_state(event))?;
                held.0 = sd_event_ref(event);
            }
        }
        Ok(held)
    }
}

impl Drop for HeldLoop {
    fn drop(&mut self) {
        // SAFETY: it is null, or a reference that we own.
        unsafe { sd_event_unref(self.0) };
    }
}
