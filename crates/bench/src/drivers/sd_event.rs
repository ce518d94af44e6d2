//! sd-event's C ABI. This one driver serves both libsdevent and libsystemd.

use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use libc::{CLOCK_MONOTONIC, clockid_t};
use libloading::Library;

use super::c_library::{self, c_api};
use super::{
    Driver, Kind, MILLISECOND, Mode, PERIOD, Servers, Sources, TIMEOUT, Timers, Work, tally,
};
use crate::harness::{Job, Missing, Peer};

const ON: c_int = 1;
const ONESHOT: c_int = -1;
const SIGNAL_PROCMASK: c_int = 1 << 30;
const INPUT: u32 = libc::EPOLLIN as u32;

type Loop = *mut c_void;
type Source = *mut c_void;
type Data = *mut c_void;
type Handler = unsafe extern "C" fn(Source, Data) -> c_int;
type IoHandler = unsafe extern "C" fn(Source, c_int, u32, Data) -> c_int;
type TimeHandler = unsafe extern "C" fn(Source, u64, Data) -> c_int;
/// The handler of a signal, child or inotify source.
type InfoHandler = unsafe extern "C" fn(Source, *const c_void, Data) -> c_int;

c_api! {
    fn sd_event_new(*mut Loop) -> c_int;
    fn sd_event_unref(Loop) -> Loop;
    fn sd_event_run(Loop, u64) -> c_int;
    fn sd_event_loop(Loop) -> c_int;
    fn sd_event_set_watchdog(Loop, c_int) -> c_int;
    fn sd_event_now(Loop, clockid_t, *mut u64) -> c_int;
    fn sd_event_add_io(Loop, *mut Source, c_int, u32, IoHandler, Data) -> c_int;
    fn sd_event_add_time_relative(Loop, *mut Source, clockid_t, u64, u64, TimeHandler, Data) -> c_int;
    fn sd_event_add_signal(Loop, *mut Source, c_int, InfoHandler, Data) -> c_int;
    fn sd_event_add_child(Loop, *mut Source, libc::pid_t, c_int, InfoHandler, Data) -> c_int;
    fn sd_event_add_inotify(Loop, *mut Source, *const c_char, u32, InfoHandler, Data) -> c_int;
    fn sd_event_add_defer(Loop, *mut Source, Handler, Data) -> c_int;
    fn sd_event_add_post(Loop, *mut Source, Handler, Data) -> c_int;
    fn sd_event_add_exit(Loop, *mut Source, Handler, Data) -> c_int;
    fn sd_event_source_unref(Source) -> Source;
    fn sd_event_source_set_time(Source, u64) -> c_int;
    fn sd_event_source_set_time_relative(Source, u64) -> c_int;
    fn sd_event_source_set_enabled(Source, c_int) -> c_int;
    fn sd_event_source_set_priority(Source, i64) -> c_int;
    fn sd_event_source_set_ratelimit(Source, u64, c_uint) -> c_int;
    fn sd_event_source_set_prepare(Source, Handler) -> c_int;
}

fn library(job: &Job) -> Result<&'static Library> {
    match job.peer {
        Peer::C => c_library::load(job.libraries.libsdevent()?)
            // Our own library is not optional, so this must not count as `Missing`.
            .map_err(|error| anyhow::anyhow!("{error}")),
        _ => c_library::load(job.libraries.libsystemd()),
    }
}

fn check(result: c_int) -> Result<()> {
    match result {
        0.. => Ok(()),
        _ => Err(io::Error::from_raw_os_error(-result).into()),
    }
}

/// For a handler: its failure would only turn the source off.
fn expect(result: c_int) -> c_int {
    assert!(result >= 0, "a call in a handler returned {result}");
    0
}

extern "C" fn on_event(_: Source, id: Data) -> c_int {
    tally::hit(id.addr());
    0
}

extern "C" fn on_io(source: Source, _: c_int, _: u32, id: Data) -> c_int {
    on_event(source, id)
}

extern "C" fn on_time(source: Source, _: u64, id: Data) -> c_int {
    on_event(source, id)
}

extern "C" fn on_info(source: Source, _: *const c_void, id: Data) -> c_int {
    on_event(source, id)
}

unsafe extern "C" fn rearm_io(source: Source, _: c_int, _: u32, id: Data) -> c_int {
    tally::hit(id.addr());
    // SAFETY: the library passes a live source.
    expect(unsafe { (api().sd_event_source_set_enabled)(source, ONESHOT) })
}

unsafe extern "C" fn rearm_timer(source: Source, _: u64, id: Data) -> c_int {
    tally::hit(id.addr());
    // SAFETY: the library passes a live source.
    unsafe {
        expect((api().sd_event_source_set_time_relative)(source, 0));
        expect((api().sd_event_source_set_enabled)(source, ONESHOT))
    }
}

unsafe extern "C" fn on_tick(source: Source, time: u64, id: Data) -> c_int {
    tally::hit(id.addr());
    // SAFETY: the library passes a live source.
    expect(unsafe { (api().sd_event_source_set_time)(source, time + PERIOD) })
}

struct Connection<W: Work> {
    work: &'static W,
    id: usize,
    timer: Source,
}

unsafe extern "C" fn on_connection<W: Work>(
    _: Source,
    _: c_int,
    _: u32,
    connection: Data,
) -> c_int {
    // SAFETY: `add_connection` leaked the `Connection`, and its timer lives as long as this source.
    unsafe {
        let Connection { work, id, timer } = *connection.cast::<Connection<W>>();
        work.handle(id);
        expect((api().sd_event_source_set_time_relative)(timer, TIMEOUT))
    }
}

/// Holds a reference to the loop and to each listed source, which is what every call relies on.
pub(crate) struct SdEvent {
    api: &'static Api,
    event: Loop,
    timers: Vec<Source>,
    sources: Vec<Source>,
    accuracy: u64,
}

impl SdEvent {
    fn new_timer(&self, id: usize, delay: u64, handler: TimeHandler) -> Result<Source> {
        let (add, mut timer) = (self.api.sd_event_add_time_relative, null_mut());
        let (event, accuracy) = (self.event, self.accuracy);
        // SAFETY: see the type.
        check(unsafe {
            add(
                event,
                &mut timer,
                CLOCK_MONOTONIC,
                delay,
                accuracy,
                handler,
                id as _,
            )
        })?;
        Ok(timer)
    }

    fn new_io(&self, fd: c_int, handler: IoHandler, data: Data) -> Result<Source> {
        let (add, mut source) = (self.api.sd_event_add_io, null_mut());
        // SAFETY: see the type.
        check(unsafe { add(self.event, &mut source, fd, INPUT, handler, data) })?;
        Ok(source)
    }
}

impl Driver for SdEvent {
    fn new(job: &Job) -> Result<Self> {
        let api = Api::load(|| library(job))?;
        let mut event = null_mut();
        // SAFETY: `event` is writable.
        check(unsafe { (api.sd_event_new)(&mut event) })?;
        Ok(Self {
            api,
            event,
            timers: Vec::with_capacity(job.size),
            sources: Vec::new(),
            accuracy: MILLISECOND,
        })
    }

    fn poll(&mut self) -> Result<()> {
        // SAFETY: see the type.
        check(unsafe { (self.api.sd_event_run)(self.event, 0) })
    }

    fn run(&mut self) -> Result<()> {
        while !tally::reached() {
            // SAFETY: see the type.
            check(unsafe { (self.api.sd_event_run)(self.event, u64::MAX) })?;
        }
        Ok(())
    }
}

impl Drop for SdEvent {
    fn drop(&mut self) {
        self.clear();
        // SAFETY: this gives up the driver's reference, last of all.
        unsafe { (self.api.sd_event_unref)(self.event) };
    }
}

impl Timers for SdEvent {
    fn add_timer(&mut self, delay: u64) -> Result<()> {
        let timer = self.new_timer(self.timers.len(), delay, on_time)?;
        self.timers.push(timer);
        Ok(())
    }

    fn reset_timer(&mut self, id: usize, delay: u64) -> Result<()> {
        // SAFETY: see the type.
        check(unsafe { (self.api.sd_event_source_set_time_relative)(self.timers[id], delay) })
    }

    fn replace_timer(&mut self, id: usize, delay: u64) -> Result<()> {
        // SAFETY: see the type. The entry becomes null, which the library accepts.
        self.timers[id] = unsafe { (self.api.sd_event_source_unref)(self.timers[id]) };
        self.timers[id] = self.new_timer(id, delay, on_time)?;
        Ok(())
    }
}

impl Servers for SdEvent {
    fn feed_watchdog(&mut self) -> Result<bool> {
        // SAFETY: see the type.
        let result = unsafe { (self.api.sd_event_set_watchdog)(self.event, 1) };
        ensure!(result > 0, "sd_event_set_watchdog returned {result}");
        Ok(true)
    }

    fn add_connection<W: Work>(&mut self, work: &'static W, id: usize) -> Result<()> {
        self.add_timer(TIMEOUT)?;
        let timer = self.timers[id];
        let connection = Box::into_raw(Box::new(Connection { work, id, timer }));
        let source = self.new_io(
            work.input(id).as_raw_fd(),
            on_connection::<W>,
            connection.cast(),
        )?;
        self.sources.push(source);
        Ok(())
    }
}

impl Sources for SdEvent {
    fn add(&mut self, kind: Kind) -> Result<usize> {
        let (api, event, id) = (self.api, self.event, self.sources.len());
        let (mut source, data) = (null_mut(), id as Data);
        let out = &raw mut source;
        // SAFETY: see the type; `out` is writable, and the path outlives its call.
        check(unsafe {
            match kind {
                Kind::Io(fd) => {
                    *out = self.new_io(fd.as_raw_fd(), on_io, data)?;
                    0
                }
                Kind::PreparedIo(fd) => {
                    *out = self.new_io(fd.as_raw_fd(), on_io, data)?;
                    (api.sd_event_source_set_prepare)(*out, on_event)
                }
                Kind::RearmedIo(fd) => {
                    *out = self.new_io(fd.as_raw_fd(), rearm_io, data)?;
                    (api.sd_event_source_set_enabled)(*out, ONESHOT)
                }
                Kind::RearmedTimer => {
                    *out = self.new_timer(id, 0, rearm_timer)?;
                    0
                }
                Kind::Periodic => {
                    *out = self.new_timer(id, PERIOD, on_tick)?;
                    (api.sd_event_source_set_enabled)(*out, ON)
                }
                Kind::Signal(signal) => {
                    (api.sd_event_add_signal)(event, out, signal | SIGNAL_PROCMASK, on_info, data)
                }
                Kind::Child(child) => {
                    let pid = child.id().try_into()?;
                    (api.sd_event_add_child)(event, out, pid, libc::WEXITED, on_info, data)
                }
                Kind::Inotify(path) => {
                    let path = CString::new(path.as_os_str().as_bytes())?;
                    let mask = libc::IN_ATTRIB;
                    (api.sd_event_add_inotify)(event, out, path.as_ptr(), mask, on_info, data)
                }
                Kind::Defer => (api.sd_event_add_defer)(event, out, on_event, data),
                Kind::Post => (api.sd_event_add_post)(event, out, on_event, data),
                Kind::Exit => (api.sd_event_add_exit)(event, out, on_event, data),
            }
        })?;
        self.sources.push(source);
        Ok(id)
    }

    fn set_mode(&mut self, id: usize, mode: Mode) -> Result<()> {
        let mode = match mode {
            Mode::Off => 0,
            Mode::On => ON,
            Mode::Oneshot => ONESHOT,
        };
        // SAFETY: see the type.
        check(unsafe { (self.api.sd_event_source_set_enabled)(self.sources[id], mode) })
    }

    fn set_priority(&mut self, id: usize, priority: i64) -> Result<()> {
        // SAFETY: see the type.
        check(unsafe { (self.api.sd_event_source_set_priority)(self.sources[id], priority) })
    }

    fn set_ratelimit(&mut self, id: usize, interval: u64, burst: u32) -> Result<()> {
        let set = self.api.sd_event_source_set_ratelimit;
        // SAFETY: see the type.
        check(unsafe { set(self.sources[id], interval, burst) })
    }

    fn retain_timers(&mut self, mut keep: impl FnMut() -> bool) {
        for timer in self.timers.extract_if(.., |_| !keep()) {
            // SAFETY: this gives up the driver's reference, and the timer has left the list.
            unsafe { (self.api.sd_event_source_unref)(timer) };
        }
        self.timers.shrink_to_fit();
    }

    fn clear(&mut self) {
        let lists = [&mut self.sources, &mut self.timers];
        for source in lists.into_iter().flat_map(std::mem::take) {
            // SAFETY: this gives up the driver's reference, and the source leaves the list.
            unsafe { (self.api.sd_event_source_unref)(source) };
        }
    }

    fn use_accuracy(&mut self, accuracy: u64) {
        self.accuracy = accuracy;
    }

    fn now(&self) -> Result<u64> {
        let mut now = 0;
        // SAFETY: see the type.
        check(unsafe { (self.api.sd_event_now)(self.event, CLOCK_MONOTONIC, &mut now) })?;
        Ok(now)
    }

    fn run_to_idle_exit(&mut self) -> Result<()> {
        type Setter = unsafe extern "C" fn(Loop, c_int) -> c_int;
        // SAFETY: see the type, and `Setter` matches the header.
        unsafe {
            let set = self.api.library.get::<Setter>(b"sd_event_set_exit_on_idle");
            let set = set.map_err(|_| Missing("exit on idle, which came in v259".into()))?;
            check(set(self.event, 1))?;
            check((self.api.sd_event_loop)(self.event))
        }
    }
}
