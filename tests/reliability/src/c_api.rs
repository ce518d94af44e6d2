//! The C functions, declared as `sd-event.h` does and linked from `sdevent-capi`.

use std::ffi::{c_char, c_int, c_uint, c_void};

pub(crate) type Loop = *mut c_void;
pub(crate) type Source = *mut c_void;
pub(crate) type Userdata = *mut c_void;

pub(crate) type Handler = Option<extern "C" fn(Source, Userdata) -> c_int>;
type IoHandler = Option<extern "C" fn(Source, c_int, u32, Userdata) -> c_int>;
type TimeHandler = Option<extern "C" fn(Source, u64, Userdata) -> c_int>;
/// For signals, children and inotify, which pass a record of type `T`.
type RecordHandler<T> = Option<extern "C" fn(Source, &T, Userdata) -> c_int>;

pub(crate) const SIGNAL_PROCMASK: c_int = 1 << 30;

unsafe extern "C" {
    pub(crate) fn sd_event_new(ret: *mut Loop) -> c_int;
    pub(crate) fn sd_event_default(ret: *mut Loop) -> c_int;
    pub(crate) fn sd_event_ref(e: Loop) -> Loop;
    pub(crate) fn sd_event_unref(e: Loop) -> Loop;
    pub(crate) fn sd_event_run(e: Loop, timeout: u64) -> c_int;
    pub(crate) fn sd_event_prepare(e: Loop) -> c_int;
    pub(crate) fn sd_event_wait(e: Loop, timeout: u64) -> c_int;
    pub(crate) fn sd_event_dispatch(e: Loop) -> c_int;
    pub(crate) fn sd_event_exit(e: Loop, code: c_int) -> c_int;
    pub(crate) fn sd_event_get_fd(e: Loop) -> c_int;
    pub(crate) fn sd_event_set_signal_exit(e: Loop, enable: c_int) -> c_int;

    pub(crate) fn sd_event_add_io(
        e: Loop,
        ret: *mut Source,
        fd: c_int,
        events: u32,
        h: IoHandler,
        u: Userdata,
    ) -> c_int;
    pub(crate) fn sd_event_add_time_relative(
        e: Loop,
        ret: *mut Source,
        clock: c_int,
        delay: u64,
        accuracy: u64,
        h: TimeHandler,
        u: Userdata,
    ) -> c_int;
    pub(crate) fn sd_event_add_signal(
        e: Loop,
        ret: *mut Source,
        signal: c_int,
        h: RecordHandler<libc::signalfd_siginfo>,
        u: Userdata,
    ) -> c_int;
    pub(crate) fn sd_event_add_child(
        e: Loop,
        ret: *mut Source,
        pid: c_int,
        options: c_int,
        h: RecordHandler<libc::siginfo_t>,
        u: Userdata,
    ) -> c_int;
    pub(crate) fn sd_event_add_child_pidfd(
        e: Loop,
        ret: *mut Source,
        pidfd: c_int,
        options: c_int,
        h: RecordHandler<libc::siginfo_t>,
        u: Userdata,
    ) -> c_int;
    pub(crate) fn sd_event_add_inotify(
        e: Loop,
        ret: *mut Source,
        path: *const c_char,
        mask: u32,
        h: RecordHandler<libc::inotify_event>,
        u: Userdata,
    ) -> c_int;
    pub(crate) fn sd_event_add_defer(e: Loop, ret: *mut Source, h: Handler, u: Userdata) -> c_int;
    pub(crate) fn sd_event_add_post(e: Loop, ret: *mut Source, h: Handler, u: Userdata) -> c_int;
    pub(crate) fn sd_event_add_exit(e: Loop, ret: *mut Source, h: Handler, u: Userdata) -> c_int;
    pub(crate) fn sd_event_add_memory_pressure(
        e: Loop,
        ret: *mut Source,
        h: Handler,
        u: Userdata,
    ) -> c_int;

    pub(crate) fn sd_event_source_ref(s: Source) -> Source;
    pub(crate) fn sd_event_source_unref(s: Source) -> Source;
    pub(crate) fn sd_event_source_disable_unref(s: Source) -> Source;
    pub(crate) fn sd_event_source_get_event(s: Source) -> Loop;
    pub(crate) fn sd_event_source_get_userdata(s: Source) -> Userdata;
    pub(crate) fn sd_event_source_set_floating(s: Source, floating: c_int) -> c_int;
    pub(crate) fn sd_event_source_set_enabled(s: Source, enabled: c_int) -> c_int;
    pub(crate) fn sd_event_source_set_priority(s: Source, priority: i64) -> c_int;
    pub(crate) fn sd_event_source_set_prepare(s: Source, h: Handler) -> c_int;
    pub(crate) fn sd_event_source_set_exit_on_failure(s: Source, enable: c_int) -> c_int;
    pub(crate) fn sd_event_source_get_description(s: Source, ret: *mut *const c_char) -> c_int;
    pub(crate) fn sd_event_source_set_description(s: Source, text: *const c_char) -> c_int;
    pub(crate) fn sd_event_source_set_destroy_callback(
        s: Source,
        destroy: Option<extern "C" fn(Userdata)>,
    ) -> c_int;
    pub(crate) fn sd_event_source_set_ratelimit(s: Source, interval: u64, burst: c_uint) -> c_int;
    pub(crate) fn sd_event_source_set_ratelimit_expire_callback(s: Source, h: Handler) -> c_int;
    pub(crate) fn sd_event_source_leave_ratelimit(s: Source) -> c_int;
    pub(crate) fn sd_event_source_set_io_fd(s: Source, fd: c_int) -> c_int;
    pub(crate) fn sd_event_source_get_io_fd_own(s: Source) -> c_int;
    pub(crate) fn sd_event_source_set_io_fd_own(s: Source, own: c_int) -> c_int;
    pub(crate) fn sd_event_source_set_io_events(s: Source, events: u32) -> c_int;
    pub(crate) fn sd_event_source_set_time_relative(s: Source, delay: u64) -> c_int;
    pub(crate) fn sd_event_source_set_child_process_own(s: Source, own: c_int) -> c_int;
    pub(crate) fn sd_event_source_get_inotify_path(s: Source, ret: *mut *const c_char) -> c_int;
}
