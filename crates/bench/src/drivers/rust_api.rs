//! sdevent's Rust API, through the calls that the manual teaches. A connection's handler restarts
//! its timeout as the guide shows; the timer rows set times from the cached `now`, as the peers do.

use std::time::Duration;

use anyhow::{Result, ensure};
use sdevent::kind::Timer;
use sdevent::{
    Accuracy, Context, Enabled, EventLoop, Events, InotifyMask, Outcome, RateLimit, Received,
    Signal, Source, Timestamp, Waker,
};

use super::{
    Channels, Driver, Kind, MILLISECOND, Mode, PERIOD, SendMessage, Servers, Sources, TIMEOUT,
    Timers, Work, tally,
};
use crate::harness::Job;

pub(crate) struct RustApi {
    ev: EventLoop,
    timers: Vec<Source<Timer>>,
    sources: Vec<Source>,
    accuracy: Accuracy,
}

#[inline]
fn hit(id: usize) -> Outcome {
    tally::hit(id);
    Ok(())
}

#[inline]
fn after(ev: &EventLoop, delay: u64) -> Timestamp {
    ev.now() + Duration::from_micros(delay)
}

impl RustApi {
    #[inline]
    fn new_timer(&self, id: usize, delay: u64) -> sdevent::Result<Source<Timer>> {
        let timer = self.ev.at(after(&self.ev, delay), self.accuracy);
        timer.attach(move |_, _, _| hit(id))
    }

    fn new_source(&self, kind: Kind, id: usize) -> Result<Source> {
        let ev = &self.ev;
        Ok(match kind {
            Kind::Io(fd) => ev
                .io(fd, Events::IN)
                .attach(move |_, _, _| hit(id))?
                .erase(),
            Kind::PreparedIo(fd) => {
                let io = ev.io(fd, Events::IN).prepare(move |_, _| hit(id));
                io.attach(move |_, _, _| hit(id))?.erase()
            }
            Kind::RearmedIo(fd) => {
                let io = ev.io(fd, Events::IN).enabled(Enabled::Oneshot);
                let source = io.attach(move |_, cx, _| {
                    cx.source().set_enabled(Enabled::Oneshot)?;
                    hit(id)
                });
                source?.erase()
            }
            Kind::RearmedTimer => {
                let rearm = move |_: &mut (), cx: &Context<(), Timer>, _| {
                    let timer = cx.source();
                    timer.set_time(cx.now())?;
                    timer.set_enabled(Enabled::Oneshot)?;
                    hit(id)
                };
                ev.at(ev.now(), self.accuracy).attach(rearm)?.erase()
            }
            Kind::Periodic => {
                let periodic = ev.every(Duration::from_micros(PERIOD), self.accuracy);
                periodic.attach(move |_, _, _| hit(id))?.erase()
            }
            Kind::Signal(number) => {
                let signal = Signal::from_raw(number).expect("the number is a signal's");
                ev.signal(signal).attach(move |_, _, _| hit(id))?.erase()
            }
            Kind::Child(child) => ev.child(child.id()).attach(move |_, _, _| hit(id))?.erase(),
            Kind::Inotify(path) => {
                let watch = ev.inotify(path, InotifyMask::ATTRIB);
                watch.attach(move |_, _, _| hit(id))?.erase()
            }
            Kind::Defer => ev.defer().attach(move |_, _, _| hit(id))?.erase(),
            Kind::Post => ev.post().attach(move |_, _, _| hit(id))?.erase(),
            Kind::Exit => ev.on_exit().attach(move |_, _, _| hit(id))?.erase(),
        })
    }
}

impl Driver for RustApi {
    fn new(job: &Job) -> Result<Self> {
        Ok(Self {
            ev: EventLoop::new()?,
            timers: Vec::with_capacity(job.size),
            sources: Vec::new(),
            accuracy: Accuracy::within(Duration::from_micros(MILLISECOND)),
        })
    }

    fn poll(&mut self) -> Result<()> {
        self.ev.run_once(&mut (), Some(Duration::ZERO))?;
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        while !tally::reached() {
            self.ev.run_once(&mut (), None)?;
        }
        Ok(())
    }
}

impl Timers for RustApi {
    #[inline]
    fn add_timer(&mut self, delay: u64) -> Result<()> {
        self.timers.push(self.new_timer(self.timers.len(), delay)?);
        Ok(())
    }

    #[inline]
    fn reset_timer(&mut self, id: usize, delay: u64) -> Result<()> {
        Ok(self.timers[id].set_time(after(&self.ev, delay))?)
    }

    #[inline]
    fn replace_timer(&mut self, id: usize, delay: u64) -> Result<()> {
        self.timers[id] = self.new_timer(id, delay)?;
        Ok(())
    }
}

impl Servers for RustApi {
    fn feed_watchdog(&mut self) -> Result<bool> {
        ensure!(self.ev.set_watchdog(true)?, "the loop found no watchdog");
        Ok(true)
    }

    fn add_connection<W: Work>(&mut self, work: &'static W, id: usize) -> Result<()> {
        const IDLE: Duration = Duration::from_micros(TIMEOUT);
        let timeout = self.ev.after(IDLE, self.accuracy);
        let timeout = timeout.attach(move |_, _, _| hit(id))?;
        let input = self.ev.io(work.input(id), Events::IN);
        let source = input.attach(move |_, _, _| {
            work.handle(id);
            Ok(timeout.restart(IDLE)?)
        })?;
        self.sources.push(source.erase());
        Ok(())
    }
}

impl Channels for RustApi {
    fn add_channel(&mut self, capacity: Option<usize>) -> Result<impl SendMessage + use<>> {
        let (sender, receiver) = match capacity {
            Some(capacity) => sdevent::bounded_channel(capacity)?,
            None => sdevent::unbounded_channel()?,
        };
        let source = self.ev.channel(receiver).attach(|_, _, received| {
            if let Received::Messages(messages) = received {
                messages.for_each(tally::hit);
            }
            Ok(())
        })?;
        self.sources.push(source.erase());
        Ok(move |message| sender.send(message).expect("the loop is alive"))
    }

    fn add_waker(&mut self) -> Result<impl Fn() + use<>> {
        let waker = Waker::new()?;
        let source = self.ev.woken_by(&waker).attach(|_, _, _| hit(0))?;
        self.sources.push(source.erase());
        Ok(move || waker.wake())
    }
}

impl Sources for RustApi {
    fn add(&mut self, kind: Kind) -> Result<usize> {
        let id = self.sources.len();
        self.sources.push(self.new_source(kind, id)?);
        Ok(id)
    }

    fn set_mode(&mut self, id: usize, mode: Mode) -> Result<()> {
        Ok(self.sources[id].set_enabled(match mode {
            Mode::Off => Enabled::Off,
            Mode::On => Enabled::On,
            Mode::Oneshot => Enabled::Oneshot,
        })?)
    }

    fn set_priority(&mut self, id: usize, priority: i64) -> Result<()> {
        Ok(self.sources[id].set_priority(priority)?)
    }

    fn set_ratelimit(&mut self, id: usize, interval: u64, burst: u32) -> Result<()> {
        let interval = Duration::from_micros(interval);
        Ok(self.sources[id].set_ratelimit(Some(RateLimit { interval, burst }))?)
    }

    fn retain_timers(&mut self, mut keep: impl FnMut() -> bool) {
        self.timers.retain(|_| keep());
        self.timers.shrink_to_fit();
    }

    fn clear(&mut self) {
        (self.sources, self.timers) = (Vec::new(), Vec::new());
    }

    fn use_accuracy(&mut self, accuracy: u64) {
        self.accuracy = Accuracy::within(Duration::from_micros(accuracy));
    }

    fn now(&self) -> Result<u64> {
        Ok(self.ev.now().as_micros())
    }

    fn run_to_idle_exit(&mut self) -> Result<()> {
        self.ev.set_exit_on_idle(true);
        self.ev.run(&mut ())?;
        Ok(())
    }
}
