//! tokio's current-thread runtime. A timer is a `Sleep` whose waker is the handler, so it pays for
//! no task. Descriptors and defers have a task each.

use std::pin::{Pin, pin};
use std::task::{Context, RawWaker, RawWakerVTable, Waker};
use std::time::Duration;

use anyhow::Result;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::runtime::{Builder, Runtime};
use tokio::task::yield_now;
use tokio::time::{Instant, Sleep, sleep, sleep_until};

use super::tally::hit_and_wake;
use super::{Defers, Driver, Fd, Readers, Servers, TIMEOUT, Timers, Work, tally};
use crate::harness::Job;

/// Polls `timer`, which enters it in the wheel. When it fires, `hit_and_wake(id)` runs.
fn register(timer: Pin<&mut Sleep>, id: usize) {
    static HANDLER: RawWakerVTable = RawWakerVTable::new(
        |id| RawWaker::new(id, &HANDLER),
        |id| hit_and_wake(id.addr()),
        |id| hit_and_wake(id.addr()),
        |_| {},
    );
    // SAFETY: the data is a plain number, and each function is safe on any thread.
    let waker = unsafe { Waker::new(id as _, &HANDLER) };
    if timer.poll(&mut Context::from_waker(&waker)).is_ready() {
        hit_and_wake(id);
    }
}

fn watch(fd: Fd) -> std::io::Result<AsyncFd<Fd>> {
    // SAFETY: an `Fd` is never closed.
    Ok(unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) }?)
}

pub(crate) struct Tokio {
    runtime: &'static Runtime,
    /// tokio caches no time, so the driver does, as the C loops do.
    now: Instant,
    timers: Vec<Pin<Box<Sleep>>>,
    sources: usize,
}

impl Tokio {
    fn after(&self, delay: u64) -> Instant {
        self.now + Duration::from_micros(delay)
    }

    /// From outside `block_on` a task would enter a queue that busy tasks all but starve.
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.block_on(async { drop(tokio::spawn(task)) });
    }

    fn next_id(&mut self) -> usize {
        self.sources += 1;
        self.sources - 1
    }
}

impl Driver for Tokio {
    fn new(job: &Job) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let runtime = &*Box::leak(Box::new(runtime));
        // Timers and descriptors are made outside `block_on`.
        std::mem::forget(runtime.enter());
        Ok(Self {
            runtime,
            now: Instant::now(),
            timers: Vec::with_capacity(job.size),
            sources: 0,
        })
    }

    fn poll(&mut self) -> Result<()> {
        self.runtime.block_on(yield_now());
        self.now = Instant::now();
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        self.runtime.block_on(tally::goal());
        Ok(())
    }
}

impl Timers for Tokio {
    fn add_timer(&mut self, delay: u64) -> Result<()> {
        let mut timer = Box::pin(sleep_until(self.after(delay)));
        register(timer.as_mut(), self.timers.len());
        self.timers.push(timer);
        Ok(())
    }

    fn reset_timer(&mut self, id: usize, delay: u64) -> Result<()> {
        let deadline = self.after(delay);
        self.timers[id].as_mut().reset(deadline);
        Ok(())
    }

    fn replace_timer(&mut self, id: usize, delay: u64) -> Result<()> {
        let timer = sleep_until(self.after(delay));
        self.timers[id].set(timer);
        register(self.timers[id].as_mut(), id);
        Ok(())
    }
}

/// tokio is edge-triggered and never asks the kernel about a descriptor that stays ready. So this
/// serves the defer rows' idle descriptor only, and tokio sits out `fd-ready`.
impl Readers for Tokio {
    fn add_reader(&mut self, fd: Fd) -> Result<()> {
        let (fd, id) = (watch(fd)?, self.next_id());
        self.spawn(async move {
            while fd.readable().await.is_ok() {
                hit_and_wake(id);
            }
        });
        Ok(())
    }
}

impl Defers for Tokio {
    fn add_defer(&mut self) -> Result<()> {
        let id = self.next_id();
        self.spawn(async move {
            loop {
                hit_and_wake(id);
                yield_now().await;
            }
        });
        Ok(())
    }
}

impl Servers for Tokio {
    fn add_connection<W: Work>(&mut self, work: &'static W, id: usize) -> Result<()> {
        let input = watch(work.input(id))?;
        let timeout = Duration::from_micros(TIMEOUT);
        self.spawn(async move {
            let mut timer = pin!(sleep(timeout));
            register(timer.as_mut(), id);
            while let Ok(mut readiness) = input.readable().await {
                work.handle(id);
                timer.as_mut().reset(Instant::now() + timeout);
                tally::wake_at_goal();
                match W::READS_INPUT {
                    // As tokio's own sockets do after a short read, which saves a failing one.
                    true => readiness.clear_ready(),
                    false => yield_now().await,
                }
            }
        });
        Ok(())
    }
}
