//! Timers that run on another thread than the one that starts and stops them.

use std::ffi::{c_int, c_void};
use std::pin::Pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, RawWaker, RawWakerVTable, Waker};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use sdevent_timers::{Stopped, TimerId, TimerService};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio::time::{Sleep, sleep};

use super::c_library::{self, c_api};
use crate::harness::Job;

/// One-shot timers whose callback adds one to a counter.
pub(crate) trait Service: Sized {
    type Timer;

    fn open(job: &Job) -> Result<Self>;

    fn start(&self, millis: u32, counter: &'static AtomicUsize) -> Result<Self::Timer>;

    /// Fails unless the timer was pending.
    fn stop(&self, timer: Self::Timer) -> Result<()>;
}

fn delay(millis: u32) -> Duration {
    Duration::from_millis(millis.into())
}

fn count(counter: &AtomicUsize) {
    counter.fetch_add(1, Relaxed);
}

impl Service for TimerService {
    type Timer = TimerId;

    fn open(_: &Job) -> Result<Self> {
        Ok(Self::new()?)
    }

    fn start(&self, millis: u32, counter: &'static AtomicUsize) -> Result<TimerId> {
        Ok(self.after(delay(millis)).start(|_| count(counter))?)
    }

    fn stop(&self, timer: TimerId) -> Result<()> {
        ensure!((**self).stop(timer) == Stopped::Prevented, "it has fired");
        Ok(())
    }
}

type Instance = *mut c_void;
type Callback = unsafe extern "C" fn(*mut c_void);

c_api! {
    fn timer_multi_create() -> Instance;
    fn timer_multi_destroy(Instance);
    fn timer_multi_start(Instance, u32, c_int, Callback, *mut c_void) -> c_int;
    fn timer_multi_stop(Instance, c_int) -> c_int;
}

/// An instance of `timer_multi.h`.
pub(crate) struct TimerMulti(Instance);

impl TimerMulti {
    /// Calls `callback` again and again, `millis` after it last returned.
    pub(crate) fn repeat<F: FnMut() + Send>(&self, millis: u32, callback: F) -> Result<()> {
        unsafe extern "C" fn call<F: FnMut()>(callback: *mut c_void) {
            // SAFETY: it is the leaked `F`, and an instance's callbacks do not overlap.
            unsafe { (*callback.cast::<F>())() }
        }
        let data = Box::into_raw(Box::new(callback)).cast();
        // SAFETY: the instance is alive, and the data is never freed.
        let id = unsafe { (api().timer_multi_start)(self.0, millis, 1, call::<F>, data) };
        ensure!(id > 0, "timer_multi_start failed");
        Ok(())
    }
}

impl Service for TimerMulti {
    type Timer = c_int;

    fn open(job: &Job) -> Result<Self> {
        // Our own library is not optional, so this must not count as `Missing`.
        let load = || c_library::load(job.libraries.libsdevent()?).map_err(|it| anyhow!("{it}"));
        // SAFETY: it has no preconditions.
        let instance = unsafe { (Api::load(load)?.timer_multi_create)() };
        ensure!(!instance.is_null(), "timer_multi_create failed");
        Ok(Self(instance))
    }

    fn start(&self, millis: u32, counter: &'static AtomicUsize) -> Result<c_int> {
        unsafe extern "C" fn call(counter: *mut c_void) {
            // SAFETY: it is the static counter.
            count(unsafe { &*counter.cast() });
        }
        let data = counter.as_ptr().cast();
        // SAFETY: the instance is alive, and the data lives for ever.
        let id = unsafe { (api().timer_multi_start)(self.0, millis, 0, call, data) };
        ensure!(id > 0, "timer_multi_start failed");
        Ok(id)
    }

    fn stop(&self, timer: c_int) -> Result<()> {
        // SAFETY: the instance is alive.
        let stopped = unsafe { (api().timer_multi_stop)(self.0, timer) };
        ensure!(stopped == 0, "it has fired");
        Ok(())
    }
}

impl Drop for TimerMulti {
    fn drop(&mut self) {
        // SAFETY: the instance is alive, and not used again.
        unsafe { (api().timer_multi_destroy)(self.0) }
    }
}

/// A multi-thread runtime that this thread has entered, and is no worker of.
fn tokio_runtime() -> Result<&'static Runtime> {
    let runtime = Builder::new_multi_thread().enable_time().build()?;
    let runtime = &*Box::leak(Box::new(runtime));
    std::mem::forget(runtime.enter());
    Ok(runtime)
}

/// tokio's timers at their cheapest: a boxed `Sleep` whose waker is the callback, with no task.
pub(crate) struct TokioSleeps;

impl Service for TokioSleeps {
    type Timer = Pin<Box<Sleep>>;

    fn open(_: &Job) -> Result<Self> {
        tokio_runtime().map(|_| Self)
    }

    fn start(&self, millis: u32, counter: &'static AtomicUsize) -> Result<Self::Timer> {
        unsafe fn wake(counter: *const ()) {
            // SAFETY: it is the static counter.
            count(unsafe { &*counter.cast() });
        }
        static CALLBACK: RawWakerVTable =
            RawWakerVTable::new(|data| RawWaker::new(data, &CALLBACK), wake, wake, |_| {});
        // SAFETY: the data lives for ever, and each function is safe on any thread.
        let waker = unsafe { Waker::new(counter.as_ptr().cast(), &CALLBACK) };
        let mut timer = Box::pin(sleep(delay(millis)));
        let polled = timer.as_mut().poll(&mut Context::from_waker(&waker));
        if polled.is_ready() {
            count(counter);
        }
        Ok(timer)
    }

    fn stop(&self, timer: Self::Timer) -> Result<()> {
        ensure!(!timer.is_elapsed(), "it has fired");
        Ok(())
    }
}

/// tokio's timers as programs use them for a callback: a task that sleeps, and is aborted.
pub(crate) struct TokioTasks(&'static Runtime);

impl Service for TokioTasks {
    type Timer = JoinHandle<()>;

    fn open(_: &Job) -> Result<Self> {
        tokio_runtime().map(Self)
    }

    fn start(&self, millis: u32, counter: &'static AtomicUsize) -> Result<Self::Timer> {
        let timer = sleep(delay(millis));
        Ok(self.0.spawn(async {
            timer.await;
            count(counter);
        }))
    }

    fn stop(&self, timer: Self::Timer) -> Result<()> {
        ensure!(!timer.is_finished(), "it has fired");
        timer.abort();
        Ok(())
    }
}
