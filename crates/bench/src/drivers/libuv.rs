//! libuv, with poll handles for descriptors and idle handles for defers. A replaced timer keeps
//! its handle, which spares it `uv_close`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::os::fd::AsRawFd;

use anyhow::{Result, ensure};

use super::c_library::{self, Array, c_api};
use super::{Defers, Driver, Fd, MILLISECOND, Readers, Servers, TIMEOUT, Timers, Work, tally};
use crate::harness::Job;

const IDLE: c_int = 6;
const POLL: c_int = 8;
const TIMER: c_int = 13;
const RUN_DEFAULT: c_int = 0;
const RUN_NOWAIT: c_int = 2;
const READABLE: c_int = 1;

type Loop = *mut c_void;
type Callback = unsafe extern "C" fn(*mut Handle);
type PollCallback = unsafe extern "C" fn(*mut Handle, c_int, c_int);

/// The public start of every handle.
#[repr(C)]
struct Handle {
    data: *mut c_void,
    uv: Loop,
}

struct Connection<W: Work> {
    work: &'static W,
    id: usize,
    timer: *mut Handle,
}

c_api! {
    fn uv_version_string() -> *const c_char;
    fn uv_loop_size() -> usize;
    fn uv_handle_size(c_int) -> usize;
    fn uv_loop_init(Loop) -> c_int;
    fn uv_run(Loop, c_int) -> c_int;
    fn uv_stop(Loop);
    fn uv_timer_init(Loop, *mut Handle) -> c_int;
    fn uv_timer_start(*mut Handle, Callback, u64, u64) -> c_int;
    fn uv_timer_stop(*mut Handle) -> c_int;
    fn uv_poll_init(Loop, *mut Handle, c_int) -> c_int;
    fn uv_poll_start(*mut Handle, c_int, PollCallback) -> c_int;
    fn uv_idle_init(Loop, *mut Handle) -> c_int;
    fn uv_idle_start(*mut Handle, Callback) -> c_int;
}

fn load() -> Result<&'static Api> {
    Api::load(|| c_library::load("libuv.so.1"))
}

pub(super) fn version() -> Result<String> {
    // SAFETY: the function returns a static string.
    let version = unsafe { CStr::from_ptr((load()?.uv_version_string)()) };
    Ok(format!("libuv {}", version.to_str()?))
}

fn check(result: c_int) -> Result<()> {
    ensure!(result >= 0, "libuv returned {result}");
    Ok(())
}

unsafe fn stop_at_goal(handle: *mut Handle) {
    if tally::reached() {
        // SAFETY: the caller passes a live handle.
        unsafe { (api().uv_stop)((*handle).uv) }
    }
}

unsafe extern "C" fn on_event(handle: *mut Handle) {
    // SAFETY: libuv passes a live handle.
    unsafe {
        tally::hit((*handle).data.addr());
        stop_at_goal(handle);
    }
}

unsafe extern "C" fn on_input(handle: *mut Handle, _: c_int, _: c_int) {
    // SAFETY: libuv passes a live handle.
    unsafe { on_event(handle) }
}

unsafe extern "C" fn on_connection<W: Work>(handle: *mut Handle, _: c_int, _: c_int) {
    // SAFETY: libuv passes a live handle, whose data `add_connection` pointed at a leaked `Connection`.
    unsafe {
        let connection = &*(*handle).data.cast::<Connection<W>>();
        connection.work.handle(connection.id);
        (api().uv_timer_start)(connection.timer, on_event, TIMEOUT / MILLISECOND, 0);
        stop_at_goal(handle);
    }
}

/// Neither the loop nor any handle is ever freed or moved, which is what every call relies on.
pub(crate) struct Libuv {
    api: &'static Api,
    uv: Loop,
    timers: Array,
    sources: usize,
}

/// Zeroed memory that is never freed.
fn allocate<T>(size: usize) -> Result<*mut T> {
    let mut array = Array::new(1, size)?;
    let only = array.push();
    Ok(array.get(only))
}

impl Libuv {
    /// Room for a handle of `kind`, whose data is the next source's number.
    fn next_handle(&mut self, kind: c_int) -> Result<*mut Handle> {
        self.sources += 1;
        // SAFETY: the memory is as large as the handle.
        unsafe {
            let handle: *mut Handle = allocate((self.api.uv_handle_size)(kind))?;
            (*handle).data = (self.sources - 1) as _;
            Ok(handle)
        }
    }

    fn watch(&mut self, fd: Fd, callback: PollCallback) -> Result<*mut Handle> {
        let handle = self.next_handle(POLL)?;
        // SAFETY: see the type.
        unsafe {
            check((self.api.uv_poll_init)(self.uv, handle, fd.as_raw_fd()))?;
            check((self.api.uv_poll_start)(handle, READABLE, callback))?;
        }
        Ok(handle)
    }
}

impl Driver for Libuv {
    fn new(job: &Job) -> Result<Self> {
        let api = load()?;
        // SAFETY: the memory is as large as the loop.
        unsafe {
            let uv = allocate((api.uv_loop_size)())?;
            check((api.uv_loop_init)(uv))?;
            Ok(Self {
                api,
                uv,
                timers: Array::new(job.size, (api.uv_handle_size)(TIMER))?,
                sources: 0,
            })
        }
    }

    fn poll(&mut self) -> Result<()> {
        // SAFETY: see the type.
        unsafe { (self.api.uv_run)(self.uv, RUN_NOWAIT) };
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        // SAFETY: see the type.
        unsafe { (self.api.uv_run)(self.uv, RUN_DEFAULT) };
        Ok(())
    }
}

impl Timers for Libuv {
    fn add_timer(&mut self, delay: u64) -> Result<()> {
        let id = self.timers.push();
        let timer = self.timers.get::<Handle>(id);
        // SAFETY: see the type.
        unsafe {
            check((self.api.uv_timer_init)(self.uv, timer))?;
            (*timer).data = id as _;
        }
        self.reset_timer(id, delay)
    }

    fn reset_timer(&mut self, id: usize, delay: u64) -> Result<()> {
        let timer = self.timers.get(id);
        // SAFETY: see the type.
        check(unsafe { (self.api.uv_timer_start)(timer, on_event, delay / MILLISECOND, 0) })
    }

    fn replace_timer(&mut self, id: usize, delay: u64) -> Result<()> {
        // SAFETY: see the type.
        check(unsafe { (self.api.uv_timer_stop)(self.timers.get(id)) })?;
        self.reset_timer(id, delay)
    }
}

impl Readers for Libuv {
    fn add_reader(&mut self, fd: Fd) -> Result<()> {
        self.watch(fd, on_input).map(drop)
    }
}

impl Defers for Libuv {
    fn add_defer(&mut self) -> Result<()> {
        let handle = self.next_handle(IDLE)?;
        // SAFETY: see the type.
        unsafe {
            check((self.api.uv_idle_init)(self.uv, handle))?;
            check((self.api.uv_idle_start)(handle, on_event))
        }
    }
}

impl Servers for Libuv {
    fn add_connection<W: Work>(&mut self, work: &'static W, id: usize) -> Result<()> {
        self.add_timer(TIMEOUT)?;
        let timer = self.timers.get(id);
        let handle = self.watch(work.input(id), on_connection::<W>)?;
        // SAFETY: see the type.
        unsafe { (*handle).data = Box::into_raw(Box::new(Connection { work, id, timer })).cast() };
        Ok(())
    }
}
