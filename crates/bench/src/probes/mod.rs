//! Readings of what this process has used.

mod allocations;

use std::fs;
use std::mem::MaybeUninit;
use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::time::{ClockId, clock_gettime};

pub(crate) use allocations::AllocationCounter;

/// The calling thread's CPU time, in the kernel and out. It leaves out sleeps and other processes.
pub(crate) fn cpu_time() -> Duration {
    read(ClockId::ThreadCPUTime)
}

/// The same for all threads together.
pub(crate) fn process_cpu_time() -> Duration {
    read(ClockId::ProcessCPUTime)
}

pub(crate) fn monotonic() -> Duration {
    read(ClockId::Monotonic)
}

fn read(clock: ClockId) -> Duration {
    let time = clock_gettime(clock);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The CPU clock of a process or thread, which others can read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CpuClock(libc::clockid_t);

impl CpuClock {
    pub(crate) fn of_this_thread() -> Result<Self> {
        // SAFETY: the thread is alive.
        unsafe { Self::of_pthread(libc::pthread_self()) }
    }

    pub(crate) fn of_thread<T>(thread: &JoinHandle<T>) -> Result<Self> {
        // SAFETY: the thread has not been joined.
        unsafe { Self::of_pthread(thread.as_pthread_t() as _) }
    }

    unsafe fn of_pthread(thread: libc::pthread_t) -> Result<Self> {
        let mut clock = 0;
        // SAFETY: the caller passes a valid thread, and `clock` is writable.
        let error = unsafe { libc::pthread_getcpuclockid(thread, &mut clock) };
        ensure!(error == 0, "the thread has no CPU clock");
        Ok(Self(clock))
    }

    pub(crate) fn of_process(pid: u32) -> Result<Self> {
        let mut clock = 0;
        // SAFETY: `clock` is writable.
        let error = unsafe { libc::clock_getcpuclockid(pid.try_into()?, &mut clock) };
        ensure!(error == 0, "process {pid} has no CPU clock");
        Ok(Self(clock))
    }

    pub(crate) fn read(self) -> Result<Duration> {
        let mut time = MaybeUninit::uninit();
        // SAFETY: `time` is writable, and is read only once the call has filled it.
        let time = unsafe {
            let gone = libc::clock_gettime(self.0, time.as_mut_ptr()) != 0;
            ensure!(!gone, "the CPU clock's owner is gone");
            time.assume_init()
        };
        Ok(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}

/// The resident bytes of the heap and of other anonymous mappings.
pub(crate) fn resident_bytes() -> Result<f64> {
    let kilobytes = field("/proc/self/smaps_rollup", "Anonymous")?;
    Ok(kilobytes.trim_end_matches(" kB").parse::<f64>()? * 1024.0)
}

/// Makes the allocator return what has been freed, so that only memory still held stays resident.
pub(crate) fn trim_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// How often the calling thread has gone to sleep.
pub(crate) fn sleeps() -> Result<u64> {
    Ok(field("/proc/thread-self/status", "voluntary_ctxt_switches")?.parse()?)
}

/// The value of the first `name: value` line of a file in /proc.
pub(crate) fn field(path: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = fields
        .find(|(key, _)| key.trim() == name)
        .with_context(|| format!("{path} has no {name}"))?;
    Ok(value.trim().to_owned())
}
