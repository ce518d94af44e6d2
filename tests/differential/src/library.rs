//! The sd-event functions of one shared library.
//!
//! The functions are typed as safe. That rests on one rule, which the
//! interpreter keeps: a handle is used only while the program or the loop holds
//! a reference to it. Each program has a process of its own, so a slip by either
//! side ends in a reported crash.

use std::ffi::{c_char, c_int, c_uint};
use std::path::Path;

use anyhow::{Context, Result};

use crate::program::Slot;

#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(crate) struct Loop(usize);

#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(crate) struct Source(usize);

// A source's userdata is its slot.
type Plain = Option<extern "C" fn(Source, Slot) -> c_int>;
type OnIo = Option<extern "C" fn(Source, c_int, u32, Slot) -> c_int>;
type OnTime = Option<extern "C" fn(Source, u64, Slot) -> c_int>;
type On<Event> = Option<extern "C" fn(Source, &Event, Slot) -> c_int>;

/// Older versions of libsystemd lack some functions. Calling one of those fails.
fn function<F: Copy>(library: &'static libloading::Library, name: &str) -> F {
    extern "C" fn missing() -> c_int {
        -libc::ENOSYS
    }
    // SAFETY: `F` is the C function's pointer type, and the library stays loaded.
    // A C function may ignore its arguments, so `missing` can stand in for any.
    unsafe {
        match library.get::<F>(name.as_bytes()) {
            Ok(found) => *found,
            Err(_) => std::mem::transmute_copy(&(missing as extern "C" fn() -> c_int)),
        }
    }
}

/// Declares a table of the functions whose names start with `$prefix`.
macro_rules! functions {
    ($table:ident, $prefix:literal: $($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub(crate) struct $table {
            $(pub(crate) $name: extern "C" fn($($argument),*) -> functions!(@result $($result)?),)*
        }

        impl $table {
            fn find(library: &'static libloading::Library) -> Self {
                Self {
                    $($name: function(library, concat!($prefix, stringify!($name))),)*
                }
            }
        }
    };
    (@result) => { c_int };
    (@result $result:ty) => { $result };
}

functions! { LoopFunctions, "sd_event_":
    new(&mut Loop);
    unref(Loop) -> Loop;
    prepare(Loop);
    wait(Loop, u64);
    dispatch(Loop);
    run(Loop, u64);
    exit(Loop, c_int);
    now(Loop, c_int, &mut u64);
    get_fd(Loop);
    get_state(Loop);
    get_iteration(Loop, &mut u64);
    get_exit_code(Loop, &mut c_int);
    set_exit_on_idle(Loop, c_int);
    set_signal_exit(Loop, c_int);
    add_io(Loop, &mut Source, c_int, u32, OnIo, Slot);
    add_time(Loop, &mut Source, c_int, u64, u64, OnTime, Slot);
    add_time_relative(Loop, &mut Source, c_int, u64, u64, OnTime, Slot);
    add_signal(Loop, &mut Source, c_int, On<libc::signalfd_siginfo>, Slot);
    add_child(Loop, &mut Source, libc::pid_t, c_int, On<libc::siginfo_t>, Slot);
    add_child_pidfd(Loop, &mut Source, c_int, c_int, On<libc::siginfo_t>, Slot);
    add_defer(Loop, &mut Source, Plain, Slot);
    add_post(Loop, &mut Source, Plain, Slot);
    add_exit(Loop, &mut Source, Plain, Slot);
    add_inotify(Loop, &mut Source, *const c_char, u32, On<libc::inotify_event>, Slot);
    add_inotify_fd(Loop, &mut Source, c_int, u32, On<libc::inotify_event>, Slot);
    add_memory_pressure(Loop, &mut Source, Plain, Slot);
    add_cpu_pressure(Loop, &mut Source, Plain, Slot);
    add_io_pressure(Loop, &mut Source, Plain, Slot);
}

functions! { SourceFunctions, "sd_event_source_":
    unref(Source) -> Source;
    disable_unref(Source) -> Source;
    set_destroy_callback(Source, extern "C" fn(Slot));
    set_prepare(Source, Plain);
    set_floating(Source, c_int);
    set_exit_on_failure(Source, c_int);
    get_exit_on_failure(Source);
    get_pending(Source);
    get_description(Source, &mut *const c_char);
    set_enabled(Source, c_int);
    get_enabled(Source, &mut c_int);
    set_priority(Source, i64);
    get_priority(Source, &mut i64);
    set_ratelimit(Source, u64, c_uint);
    set_ratelimit_expire_callback(Source, Plain);
    is_ratelimited(Source);
    leave_ratelimit(Source);
    set_io_fd(Source, c_int);
    get_io_fd(Source);
    set_io_fd_own(Source, c_int);
    set_io_events(Source, u32);
    get_io_events(Source, &mut u32);
    get_io_revents(Source, &mut u32);
    set_time(Source, u64);
    set_time_relative(Source, u64);
    get_time(Source, &mut u64);
    set_time_accuracy(Source, u64);
    get_time_accuracy(Source, &mut u64);
    get_signal(Source);
    set_child_process_own(Source, c_int);
    get_child_pidfd_own(Source);
    send_child_signal(Source, c_int, Option<&libc::siginfo_t>, c_uint);
    get_inotify_mask(Source, &mut u32);
}

pub(crate) struct Library {
    pub(crate) event: LoopFunctions,
    pub(crate) source: SourceFunctions,
    /// Whether it is a libsystemd, which keeps fewer promises.
    pub(crate) is_upstream: bool,
}

impl Library {
    /// Loads a library for good. Its symbols stay private, so two can be loaded at once.
    pub(crate) fn load(path: &Path) -> Result<&'static Self> {
        // SAFETY: the initialisers of an sd-event library ask nothing of its user.
        let library = unsafe { libloading::Library::new(path) };
        let library = Box::leak(Box::new(
            library.with_context(|| format!("loading {}", path.display()))?,
        ));
        Ok(Box::leak(Box::new(Self {
            event: LoopFunctions::find(library),
            source: SourceFunctions::find(library),
            // SAFETY: the symbol is never used.
            is_upstream: unsafe { library.get::<*const ()>(b"sd_booted") }.is_ok(),
        })))
    }
}

/// Calls a getter, and returns its result with the value that it stored.
pub(crate) fn get<Handle, T: Default>(
    getter: extern "C" fn(Handle, &mut T) -> c_int,
    handle: Handle,
) -> (c_int, T) {
    let mut value = T::default();
    (getter(handle, &mut value), value)
}
