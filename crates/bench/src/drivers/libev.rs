//! libev on epoll. Timers move by `ev_timer_again`, and idle watchers stand for defers.

use std::ffi::{c_int, c_uint, c_void};
use std::os::fd::AsRawFd;
use std::ptr::null_mut;

use anyhow::{Result, ensure};

use super::c_library::{self, Array, c_api};
use super::{Defers, Driver, Fd, Readers, Servers, TIMEOUT, Timers, Work, tally};
use crate::harness::Job;

const BACKEND_EPOLL: c_uint = 4;
const FLAG_NOENV: c_uint = 0x0100_0000;
const RUN_NOWAIT: c_int = 1;
const BREAK_ONE: c_int = 1;
/// `EV_READ`, with the flag that `ev_io_set` adds.
const READ: c_int = 0x01 | 0x80;

type Loop = *mut c_void;
type Callback = unsafe extern "C" fn(Loop, *mut Watcher, c_int);

/// What every watcher starts with, and the whole of an `ev_idle`.
#[repr(C)]
struct Watcher {
    active: c_int,
    pending: c_int,
    priority: c_int,
    data: usize,
    callback: Callback,
}

#[repr(C)]
struct Timer {
    watcher: Watcher,
    at: f64,
    repeat: f64,
}

#[repr(C)]
struct Io {
    watcher: Watcher,
    next: *mut Io,
    fd: c_int,
    events: c_int,
}

#[repr(C)]
struct Connection<W: Work> {
    io: Io,
    timer: Timer,
    work: &'static W,
}

c_api! {
    fn ev_version_major() -> c_int;
    fn ev_version_minor() -> c_int;
    fn ev_loop_new(c_uint) -> Loop;
    fn ev_run(Loop, c_int) -> c_int;
    fn ev_break(Loop, c_int);
    fn ev_timer_start(Loop, *mut Timer);
    fn ev_timer_again(Loop, *mut Timer);
    fn ev_timer_stop(Loop, *mut Timer);
    fn ev_io_start(Loop, *mut Io);
    fn ev_idle_start(Loop, *mut Watcher);
}

fn load() -> Result<&'static Api> {
    Api::load(|| c_library::load("libev.so.4"))
}

pub(super) fn version() -> Result<String> {
    let api = load()?;
    // SAFETY: neither function has preconditions.
    let (major, minor) = unsafe { ((api.ev_version_major)(), (api.ev_version_minor)()) };
    Ok(format!("libev {major}.{minor}"))
}

impl Watcher {
    fn new(id: usize, callback: Callback) -> Self {
        Self {
            active: 0,
            pending: 0,
            priority: 0,
            data: id,
            callback,
        }
    }
}

impl Timer {
    fn new(id: usize, delay: u64) -> Self {
        Self {
            watcher: Watcher::new(id, on_timer),
            at: seconds(delay),
            repeat: 0.0,
        }
    }
}

impl Io {
    fn new(watcher: Watcher, fd: Fd) -> Self {
        Self {
            watcher,
            next: null_mut(),
            fd: fd.as_raw_fd(),
            events: READ,
        }
    }
}

fn seconds(micros: u64) -> f64 {
    micros as i64 as f64 * 1e-6
}

unsafe fn stop_at_goal(ev: Loop) {
    if tally::reached() {
        // SAFETY: the caller passes the running loop.
        unsafe { (api().ev_break)(ev, BREAK_ONE) }
    }
}

unsafe extern "C" fn on_event(ev: Loop, watcher: *mut Watcher, _: c_int) {
    // SAFETY: libev passes the running loop and a live watcher.
    unsafe {
        tally::hit((*watcher).data);
        stop_at_goal(ev);
    }
}

unsafe extern "C" fn on_timer(ev: Loop, watcher: *mut Watcher, events: c_int) {
    // SAFETY: as in `on_event`, and the watcher is a timer.
    unsafe {
        // Only a timer that `ev_timer_again` moved would repeat.
        if (*watcher).active != 0 {
            (api().ev_timer_stop)(ev, watcher.cast());
        }
        on_event(ev, watcher, events);
    }
}

unsafe extern "C" fn on_connection<W: Work>(ev: Loop, watcher: *mut Watcher, _: c_int) {
    let connection = watcher.cast::<Connection<W>>();
    // SAFETY: as in `on_event`, and the watcher is the first field of a `Connection`.
    unsafe {
        (*connection).work.handle((*watcher).data);
        (api().ev_timer_again)(ev, &raw mut (*connection).timer);
        stop_at_goal(ev);
    }
}

/// Neither the loop nor any watcher is ever freed or moved, which is what every call relies on.
pub(crate) struct Libev {
    api: &'static Api,
    ev: Loop,
    timers: Array,
    sources: usize,
}

impl Libev {
    fn next_watcher(&mut self) -> Watcher {
        self.sources += 1;
        Watcher::new(self.sources - 1, on_event)
    }

    fn start_timer(&mut self, id: usize, delay: u64) {
        let timer = self.timers.get::<Timer>(id);
        // SAFETY: see the type; callers pass a timer that is not active.
        unsafe {
            timer.write(Timer::new(id, delay));
            (self.api.ev_timer_start)(self.ev, timer);
        }
    }
}

impl Driver for Libev {
    fn new(job: &Job) -> Result<Self> {
        let api = load()?;
        // SAFETY: the function has no preconditions.
        let ev = unsafe { (api.ev_loop_new)(BACKEND_EPOLL | FLAG_NOENV) };
        ensure!(!ev.is_null(), "libev cannot make a loop");
        Ok(Self {
            api,
            ev,
            timers: Array::new(job.size, size_of::<Timer>())?,
            sources: 0,
        })
    }

    fn poll(&mut self) -> Result<()> {
        // SAFETY: see the type.
        unsafe { (self.api.ev_run)(self.ev, RUN_NOWAIT) };
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        // SAFETY: see the type.
        unsafe { (self.api.ev_run)(self.ev, 0) };
        Ok(())
    }
}

impl Timers for Libev {
    fn add_timer(&mut self, delay: u64) -> Result<()> {
        let id = self.timers.push();
        self.start_timer(id, delay);
        Ok(())
    }

    fn reset_timer(&mut self, id: usize, delay: u64) -> Result<()> {
        let timer = self.timers.get::<Timer>(id);
        // SAFETY: see the type.
        unsafe {
            (*timer).repeat = seconds(delay);
            (self.api.ev_timer_again)(self.ev, timer);
        }
        Ok(())
    }

    fn replace_timer(&mut self, id: usize, delay: u64) -> Result<()> {
        // SAFETY: see the type.
        unsafe { (self.api.ev_timer_stop)(self.ev, self.timers.get(id)) };
        self.start_timer(id, delay);
        Ok(())
    }
}

impl Readers for Libev {
    fn add_reader(&mut self, fd: Fd) -> Result<()> {
        let io = Box::into_raw(Box::new(Io::new(self.next_watcher(), fd)));
        // SAFETY: see the type.
        unsafe { (self.api.ev_io_start)(self.ev, io) };
        Ok(())
    }
}

impl Defers for Libev {
    fn add_defer(&mut self) -> Result<()> {
        let idle = Box::into_raw(Box::new(self.next_watcher()));
        // SAFETY: see the type.
        unsafe { (self.api.ev_idle_start)(self.ev, idle) };
        Ok(())
    }
}

impl Servers for Libev {
    fn add_connection<W: Work>(&mut self, work: &'static W, id: usize) -> Result<()> {
        let connection = Box::into_raw(Box::new(Connection {
            io: Io::new(Watcher::new(id, on_connection::<W>), work.input(id)),
            timer: Timer {
                repeat: seconds(TIMEOUT),
                ..Timer::new(id, 0)
            },
            work,
        }));
        // SAFETY: see the type.
        unsafe {
            (self.api.ev_io_start)(self.ev, connection.cast());
            (self.api.ev_timer_again)(self.ev, &raw mut (*connection).timer);
        }
        Ok(())
    }
}
