//! The sd-event functions, from a shared library or from the program itself.
//!
//! They are typed as safe. That rests on one promise, which whoever makes an [`Api`]
//! gives for every call through it: to keep the rules of `sd-event.h`. Above all, a loop
//! or source is used only while the program or the loop holds a reference to it.

use std::ffi::{OsStr, c_char, c_int, c_uint};

use anyhow::{Context, Result};
use libloading::Library;

/// An `sd_event*`. The default is null.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(transparent)]
pub struct Loop(pub usize);

/// An `sd_event_source*`. The default is null.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(transparent)]
pub struct Source(usize);

/// A number or an address, which the library hands back to callbacks.
pub type Userdata = usize;

/// A callback that gets no event.
pub type Handler = Option<extern "C" fn(Source, Userdata) -> c_int>;
/// The handler of a descriptor.
pub type IoHandler = Option<extern "C" fn(Source, c_int, u32, Userdata) -> c_int>;
/// The handler of a timer.
pub type TimeHandler = Option<extern "C" fn(Source, u64, Userdata) -> c_int>;
/// The handler of a signal, a child or a file, which gets a record of type `T`.
pub type RecordHandler<T> = Option<extern "C" fn(Source, &T, Userdata) -> c_int>;

/// `SD_EVENT_SIGNAL_PROCMASK`.
pub const SIGNAL_PROCMASK: c_int = 1 << 30;

/// Older versions of libsystemd lack some functions. Calling one of those gives `ENOSYS`.
fn function<F: Copy>(library: &'static Library, name: &str) -> F {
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

/// Declares a table of the functions whose names start with `$prefix`. `as` gives the
/// rest of a name where that is a keyword. A function returns `int` unless it says otherwise.
macro_rules! functions {
    ($table:ident, $prefix:literal:
     $($name:ident $(as $keyword:literal)? ($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[doc = concat!("The functions whose names start with `", $prefix, "`.")]
        pub struct $table {
            $(
                #[doc = concat!("`", $prefix, functions!(@name $name $($keyword)?), "`.")]
                pub $name: extern "C" fn($($argument),*) -> functions!(@result $($result)?),
            )*
        }

        impl $table {
            fn find(library: &'static Library) -> Self {
                Self {
                    $($name: function(library, concat!($prefix, functions!(@name $name $($keyword)?))),)*
                }
            }

            #[inline]
            const fn linked() -> Self {
                unsafe extern "C" {
                    $(
                        #[link_name = concat!($prefix, functions!(@name $name $($keyword)?))]
                        safe fn $name($(_: $argument),*) -> functions!(@result $($result)?);
                    )*
                }
                Self { $($name,)* }
            }
        }
    };
    (@name $name:ident) => { stringify!($name) };
    (@name $name:ident $keyword:literal) => { $keyword };
    (@result) => { c_int };
    (@result $result:ty) => { $result };
}

functions! { LoopFunctions, "sd_event_":
    new(*mut Loop);
    default(*mut Loop);
    add_ref as "ref"(Loop) -> Loop;
    unref(Loop) -> Loop;
    prepare(Loop);
    wait(Loop, u64);
    dispatch(Loop);
    run(Loop, u64);
    run_to_exit as "loop"(Loop);
    exit(Loop, c_int);
    now(Loop, c_int, &mut u64);
    get_fd(Loop);
    get_state(Loop);
    get_iteration(Loop, &mut u64);
    get_exit_code(Loop, &mut c_int);
    set_exit_on_idle(Loop, c_int);
    set_watchdog(Loop, c_int);
    set_signal_exit(Loop, c_int);
    add_io(Loop, *mut Source, c_int, u32, IoHandler, Userdata);
    add_time(Loop, *mut Source, c_int, u64, u64, TimeHandler, Userdata);
    add_time_relative(Loop, *mut Source, c_int, u64, u64, TimeHandler, Userdata);
    add_signal(Loop, *mut Source, c_int, RecordHandler<libc::signalfd_siginfo>, Userdata);
    add_child(Loop, *mut Source, libc::pid_t, c_int, RecordHandler<libc::siginfo_t>, Userdata);
    add_child_pidfd(Loop, *mut Source, c_int, c_int, RecordHandler<libc::siginfo_t>, Userdata);
    add_defer(Loop, *mut Source, Handler, Userdata);
    add_post(Loop, *mut Source, Handler, Userdata);
    add_exit(Loop, *mut Source, Handler, Userdata);
    add_inotify(Loop, *mut Source, *const c_char, u32, RecordHandler<libc::inotify_event>, Userdata);
    add_inotify_fd(Loop, *mut Source, c_int, u32, RecordHandler<libc::inotify_event>, Userdata);
    add_memory_pressure(Loop, *mut Source, Handler, Userdata);
    add_cpu_pressure(Loop, *mut Source, Handler, Userdata);
    add_io_pressure(Loop, *mut Source, Handler, Userdata);
}

functions! { SourceFunctions, "sd_event_source_":
    add_ref as "ref"(Source) -> Source;
    unref(Source) -> Source;
    disable_unref(Source) -> Source;
    get_event(Source) -> Loop;
    get_userdata(Source) -> Userdata;
    set_destroy_callback(Source, extern "C" fn(Userdata));
    set_prepare(Source, Handler);
    set_floating(Source, c_int);
    set_exit_on_failure(Source, c_int);
    get_exit_on_failure(Source);
    get_pending(Source);
    get_description(Source, &mut *const c_char);
    set_description(Source, *const c_char);
    set_enabled(Source, c_int);
    get_enabled(Source, &mut c_int);
    set_priority(Source, i64);
    get_priority(Source, &mut i64);
    set_ratelimit(Source, u64, c_uint);
    set_ratelimit_expire_callback(Source, Handler);
    is_ratelimited(Source);
    leave_ratelimit(Source);
    set_io_fd(Source, c_int);
    get_io_fd(Source);
    get_io_fd_own(Source);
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
    get_inotify_path(Source, &mut *const c_char);
}

/// The functions of one sd-event library.
pub struct Api {
    /// Those of a loop.
    pub event: LoopFunctions,
    /// Those of a source.
    pub source: SourceFunctions,
    /// Whether it is a libsystemd, which keeps fewer promises.
    pub is_upstream: bool,
}

impl Api {
    /// Loads a library for good. Its symbols stay private, so two can be loaded at once.
    ///
    /// # Safety
    /// It is an sd-event library, and the caller gives the [module](self)'s promise.
    pub unsafe fn load(name: impl AsRef<OsStr>) -> Result<&'static Self> {
        // SAFETY: the initialisers of an sd-event library ask nothing of its user.
        let library = unsafe { Library::new(&name) }
            .with_context(|| format!("loading {}", name.as_ref().display()))?;
        let library = Box::leak(Box::new(library));
        Ok(Box::leak(Box::new(Self {
            event: LoopFunctions::find(library),
            source: SourceFunctions::find(library),
            // SAFETY: the symbol is never used.
            is_upstream: unsafe { library.get::<*const ()>(b"sd_booted") }.is_ok(),
        })))
    }

    /// The functions that the program defines by linking `sdevent-capi`. Being inline,
    /// this asks for those symbols only in programs that call it.
    ///
    /// # Safety
    /// The caller gives the [module](self)'s promise.
    #[inline]
    pub const unsafe fn linked() -> Self {
        Self {
            event: LoopFunctions::linked(),
            source: SourceFunctions::linked(),
            is_upstream: false,
        }
    }
}

/// Calls a getter, and returns its result with the value that it stored.
pub fn get<Handle, T: Default>(
    getter: extern "C" fn(Handle, &mut T) -> c_int,
    handle: Handle,
) -> (c_int, T) {
    let mut value = T::default();
    (getter(handle, &mut value), value)
}
