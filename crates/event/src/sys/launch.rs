//! What a process sets on itself just before it executes another program.
//!
//! ```no_run
//! use std::os::unix::process::CommandExt;
//! use std::process::Command;
//! use sdevent::launch::{self, CpuPolicy, IoClass};
//!
//! launch::set_cpu_policy(CpuPolicy::Batch, 0, false)?;
//! launch::set_io_priority(IoClass::Idle, 0)?;
//! launch::stop_ignoring_signals(&[]);
//! let error = Command::new("backup").exec();
//! # Ok::<(), std::io::Error>(())
//! ```

use std::io;
use std::mem::zeroed;
use std::ptr::{null, null_mut};

use libc::{c_int, c_long};

/// How the scheduler shares out processor time; see `sched(7)`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CpuPolicy {
    /// In turns, by nice value.
    Other = 0,
    /// In real time, until it blocks.
    Fifo = 1,
    /// In real time, in turns.
    RoundRobin = 2,
    /// Like `Other`, for work that nobody waits for.
    Batch = 3,
    /// Only when nothing else wants to run.
    Idle = 5,
}

/// How disk time is shared out; see `ioprio_set(2)`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IoClass {
    /// Before all others.
    Realtime = 1,
    /// In turns, by level.
    BestEffort = 2,
    /// Only when nothing else wants the disk.
    Idle = 3,
}

/// Sets the calling thread's policy. `priority` is 1 to 99 for real time, and otherwise 0.
/// With `reset_on_fork`, children do not inherit a privileged policy.
///
/// # Errors
///
/// `EPERM` for real time without the privilege, and `EINVAL` for a priority out of range.
pub fn set_cpu_policy(policy: CpuPolicy, priority: u8, reset_on_fork: bool) -> io::Result<()> {
    let flags = if reset_on_fork {
        libc::SCHED_RESET_ON_FORK
    } else {
        0
    };
    let (policy, priority) = ((policy as c_int | flags) as c_long, c_int::from(priority));
    // SAFETY: the kernel's `sched_param` is one `int`, which it only reads. musl's wrapper always
    // fails, hence the bare call.
    outcome(unsafe {
        libc::syscall(
            libc::SYS_sched_setscheduler,
            0 as c_long,
            policy,
            &raw const priority,
        )
    })
}

/// Sets the calling thread's I/O class, and its level in it from 0, the most urgent, to 7.
///
/// # Errors
///
/// `EPERM` for real time without the privilege, and `EINVAL` for a level out of range.
pub fn set_io_priority(class: IoClass, level: u8) -> io::Result<()> {
    const OF_A_THREAD: c_long = 1;
    if level > 7 {
        return Err(io::Error::from_raw_os_error(libc::EINVAL));
    }
    let priority = (class as c_long) << 13 | c_long::from(level);
    // SAFETY: the call takes only numbers.
    outcome(unsafe { libc::syscall(libc::SYS_ioprio_set, OF_A_THREAD, 0 as c_long, priority) })
}

/// Takes all capabilities from the calling thread, the ambient ones included.
///
/// # Errors
///
/// Only where a security module or a filter forbids the call.
pub fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    // The header is a version and a thread, and the data three sets of two words each.
    let (mut header, none) = ([VERSION_3, 0], [0_u32; 6]);
    // SAFETY: both have the size that this version of the call expects.
    outcome(unsafe { libc::syscall(libc::SYS_capset, &raw mut header, &raw const none) })
}

/// Gives each ignored signal its default action, but for the numbers in `except`.
///
/// Executing a program resets handlers, while ignored signals stay ignored. This also resets the
/// signals that the C library keeps for its threads, so call it last, and with no other thread.
pub fn stop_ignoring_signals(except: &[i32]) {
    for number in (1..=libc::SIGRTMAX()).filter(|number| !except.contains(number)) {
        // SAFETY: zeroes are a valid `sigaction`, and the call only writes to it.
        let is_handled = unsafe {
            let mut action: libc::sigaction = zeroed();
            libc::sigaction(number, null(), &mut action) == 0
                && action.sa_sigaction != libc::SIG_IGN
        };
        if !is_handled {
            // glibc's `posix_spawn` leaves its own signals ignored, and its `sigaction` refuses them.
            let (default, set_size) = ([0_u64; 8], (libc::SIGRTMAX() as usize).div_ceil(8));
            // SAFETY: in each of the kernel's layouts, all shorter than this, zeroes are the
            // default action, which runs no code of ours. The kernel only reads them.
            unsafe {
                libc::syscall(
                    libc::SYS_rt_sigaction,
                    c_long::from(number),
                    &raw const default,
                    null_mut::<u8>(),
                    set_size,
                );
            }
        }
    }
}

fn outcome(result: c_long) -> io::Result<()> {
    Ok(super::checked(result).map(drop)?)
}
