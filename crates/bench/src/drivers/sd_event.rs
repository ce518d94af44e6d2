//! sd-event's C ABI. This one driver serves both libsdevent and libsystemd.

use std::ffi::{CString, c_int};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::{io, ptr};

use anyhow::{Result, bail, ensure};
use libc::CLOCK_MONOTONIC;
use sdevent_test_support::c_api::{
    Api, IoHandler, Loop, SIGNAL_PROCMASK, Source, TimeHandler, Userdata,
};

use super::{
    Driver, Fd, Kind, MILLISECOND, Mode, PERIOD, Servers, Sources, TIMEOUT, Timers, Work, tally,
};
use crate::harness::{Job, Missing, Peer};

const ON: c_int = 1;
const ONESHOT: c_int = -1;
const INPUT: u32 = libc::EPOLLIN as u32;

static API: OnceLock<&Api> = OnceLock::new();

/// Only the first call loads: a process measures one peer.
fn load(job: &Job) -> Result<&'static Api> {
    if let Some(api) = API.get() {
        return Ok(api);
    }
    // SAFETY: both are sd-event libraries, and `SdEvent` holds a reference to all that it uses.
    let api = unsafe {
        match job.peer {
            Peer::C => Api::load(job.libraries.libsdevent()?)?,
            _ => Api::load(job.libraries.libsystemd()).map_err(|it| Missing(format!("{it:#}")))?,
        }
    };
    Ok(API.get_or_init(|| api))
}

fn api() -> &'static Api {
    API.get().expect("it is loaded before its callbacks run")
}

fn check(result: c_int) -> Result<()> {
    match result {
        0.. => Ok(()),
        _ => Err(io::Error::from_raw_os_error(-result).into()),
    }
}

/// Makes a call that adds a source.
#[inline]
fn added(add: impl FnOnce(*mut Source) -> c_int) -> Result<Source> {
    let mut source = Source::default();
    check(add(&mut source)).map(|()| source)
}

/// For a handler: its failure would only turn the source off.
fn expect(result: c_int) -> c_int {
    assert!(result >= 0, "a call in a handler returned {result}");
    0
}

extern "C" fn on_event(_: Source, id: Userdata) -> c_int {
    tally::hit(id);
    0
}

extern "C" fn on_io(source: Source, _: c_int, _: u32, id: Userdata) -> c_int {
    on_event(source, id)
}

extern "C" fn on_time(source: Source, _: u64, id: Userdata) -> c_int {
    on_event(source, id)
}

extern "C" fn on_record<T>(source: Source, _: &T, id: Userdata) -> c_int {
    on_event(source, id)
}

extern "C" fn rearm_io(source: Source, _: c_int, _: u32, id: Userdata) -> c_int {
    tally::hit(id);
    expect((api().source.set_enabled)(source, ONESHOT))
}

extern "C" fn rearm_timer(source: Source, _: u64, id: Userdata) -> c_int {
    tally::hit(id);
    expect((api().source.set_time_relative)(source, 0));
    expect((api().source.set_enabled)(source, ONESHOT))
}

extern "C" fn on_tick(source: Source, time: u64, id: Userdata) -> c_int {
    tally::hit(id);
    expect((api().source.set_time)(source, time + PERIOD))
}

struct Connection<W: Work> {
    work: &'static W,
    id: usize,
    timer: Source,
}

extern "C" fn on_connection<W: Work>(_: Source, _: c_int, _: u32, data: Userdata) -> c_int {
    // SAFETY: `add_connection` leaked the `Connection`.
    let Connection::<W> { work, id, timer } = unsafe { &*ptr::with_exposed_provenance(data) };
    work.handle(*id);
    expect((api().source.set_time_relative)(*timer, TIMEOUT))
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
        let (add, clock) = (self.api.event.add_time_relative, CLOCK_MONOTONIC);
        added(|out| add(self.event, out, clock, delay, self.accuracy, handler, id))
    }

    fn new_io(&self, fd: Fd, handler: IoHandler, data: Userdata) -> Result<Source> {
        let add = self.api.event.add_io;
        added(|out| add(self.event, out, fd.as_raw_fd(), INPUT, handler, data))
    }

    fn new_source(&self, kind: Kind, id: usize) -> Result<Source> {
        let (api, event) = (&self.api.event, self.event);
        let enabled =
            |source, mode| check((self.api.source.set_enabled)(source, mode)).map(|()| source);
        match kind {
            Kind::Io(fd) => self.new_io(fd, Some(on_io), id),
            Kind::PreparedIo(fd) => {
                let source = self.new_io(fd, Some(on_io), id)?;
                check((self.api.source.set_prepare)(source, Some(on_event))).map(|()| source)
            }
            Kind::RearmedIo(fd) => enabled(self.new_io(fd, Some(rearm_io), id)?, ONESHOT),
            Kind::RearmedTimer => self.new_timer(id, 0, Some(rearm_timer)),
            Kind::Periodic => enabled(self.new_timer(id, PERIOD, Some(on_tick))?, ON),
            Kind::Signal(signal) => {
                let signal = signal | SIGNAL_PROCMASK;
                added(|out| (api.add_signal)(event, out, signal, Some(on_record), id))
            }
            Kind::Child(child) => {
                let pid = child.id().try_into()?;
                added(|out| (api.add_child)(event, out, pid, libc::WEXITED, Some(on_record), id))
            }
            Kind::Inotify(path) => {
                let (path, mask) = (CString::new(path.as_os_str().as_bytes())?, libc::IN_ATTRIB);
                added(|out| (api.add_inotify)(event, out, path.as_ptr(), mask, Some(on_record), id))
            }
            Kind::Defer => added(|out| (api.add_defer)(event, out, Some(on_event), id)),
            Kind::Post => added(|out| (api.add_post)(event, out, Some(on_event), id)),
            Kind::Exit => added(|out| (api.add_exit)(event, out, Some(on_event), id)),
        }
    }
}

impl Driver for SdEvent {
    fn new(job: &Job) -> Result<Self> {
        let (api, mut event) = (load(job)?, Loop::default());
        check((api.event.new)(&mut event))?;
        Ok(Self {
            api,
            event,
            timers: Vec::with_capacity(job.size),
            sources: Vec::new(),
            accuracy: MILLISECOND,
        })
    }

    fn poll(&mut self) -> Result<()> {
        check((self.api.event.run)(self.event, 0))
    }

    fn run(&mut self) -> Result<()> {
        while !tally::reached() {
            check((self.api.event.run)(self.event, u64::MAX))?;
        }
        Ok(())
    }
}

impl Drop for SdEvent {
    fn drop(&mut self) {
        self.clear();
        (self.api.event.unref)(self.event);
    }
}

impl Timers for SdEvent {
    fn add_timer(&mut self, delay: u64) -> Result<()> {
        let timer = self.new_timer(self.timers.len(), delay, Some(on_time))?;
        self.timers.push(timer);
        Ok(())
    }

    fn reset_timer(&mut self, id: usize, delay: u64) -> Result<()> {
        check((self.api.source.set_time_relative)(self.timers[id], delay))
    }

    fn replace_timer(&mut self, id: usize, delay: u64) -> Result<()> {
        // The entry becomes null, which the library accepts should the next call fail.
        self.timers[id] = (self.api.source.unref)(self.timers[id]);
        self.timers[id] = self.new_timer(id, delay, Some(on_time))?;
        Ok(())
    }
}

impl Servers for SdEvent {
    fn add_connection<W: Work>(&mut self, work: &'static W, id: usize) -> Result<()> {
        self.add_timer(TIMEOUT)?;
        let timer = self.timers[id];
        let data = Box::into_raw(Box::new(Connection { work, id, timer })).expose_provenance();
        let source = self.new_io(work.input(id), Some(on_connection::<W>), data)?;
        self.sources.push(source);
        Ok(())
    }

    fn feed_watchdog(&mut self) -> Result<bool> {
        let result = (self.api.event.set_watchdog)(self.event, 1);
        ensure!(result > 0, "sd_event_set_watchdog returned {result}");
        Ok(true)
    }
}

impl Sources for SdEvent {
    fn add(&mut self, kind: Kind) -> Result<usize> {
        let id = self.sources.len();
        self.sources.push(self.new_source(kind, id)?);
        Ok(id)
    }

    fn set_mode(&mut self, id: usize, mode: Mode) -> Result<()> {
        let mode = match mode {
            Mode::Off => 0,
            Mode::On => ON,
            Mode::Oneshot => ONESHOT,
        };
        check((self.api.source.set_enabled)(self.sources[id], mode))
    }

    fn set_priority(&mut self, id: usize, priority: i64) -> Result<()> {
        check((self.api.source.set_priority)(self.sources[id], priority))
    }

    fn set_ratelimit(&mut self, id: usize, interval: u64, burst: u32) -> Result<()> {
        let set = self.api.source.set_ratelimit;
        check(set(self.sources[id], interval, burst))
    }

    fn retain_timers(&mut self, mut keep: impl FnMut() -> bool) {
        for timer in self.timers.extract_if(.., |_| !keep()) {
            (self.api.source.unref)(timer);
        }
        self.timers.shrink_to_fit();
    }

    fn clear(&mut self) {
        let lists = [&mut self.sources, &mut self.timers];
        for source in lists.into_iter().flat_map(std::mem::take) {
            (self.api.source.unref)(source);
        }
    }

    fn use_accuracy(&mut self, accuracy: u64) {
        self.accuracy = accuracy;
    }

    fn now(&self) -> Result<u64> {
        let mut now = 0;
        check((self.api.event.now)(self.event, CLOCK_MONOTONIC, &mut now)).map(|()| now)
    }

    fn run_to_idle_exit(&mut self) -> Result<()> {
        let result = (self.api.event.set_exit_on_idle)(self.event, 1);
        if result == -libc::ENOSYS && self.api.is_upstream {
            bail!(Missing("exit on idle, which came in v259".into()));
        }
        check(result)?;
        check((self.api.event.run_to_exit)(self.event))
    }
}
