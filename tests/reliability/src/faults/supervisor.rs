//! A thread that the kernel asks before each system call of the scenario's thread.
//!
//! rustix calls the kernel directly, so replacing functions of the C library would miss most calls.

use std::mem::zeroed;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};
use std::thread;

use anyhow::Result;
use sdevent_test_support::signals::{self, Blocking};
use syscalls::Sysno;

use crate::seccomp;

static ARMED: AtomicBool = AtomicBool::new(false);
static INJECTED: AtomicUsize = AtomicUsize::new(0);

/// Says whether the calls that follow are the library's. Returns the setting so far.
pub(crate) fn arm(armed: bool) -> bool {
    ARMED.swap(armed, SeqCst)
}

/// How many calls have been failed.
pub(crate) fn injected() -> usize {
    INJECTED.load(SeqCst)
}

/// From now on, `judge` sees each of the library's `calls` (all, if there are none) with its
/// arguments, and may fail it with an errno. It runs while the caller is stopped.
pub(super) fn start(
    calls: &[Sysno],
    mut judge: impl FnMut(Sysno, [u64; 6]) -> Option<i32> + Send + 'static,
) -> Result<()> {
    // Any way to wake the supervisor would be a system call, which would wait for the supervisor.
    static LISTENER: AtomicI32 = AtomicI32::new(-1);
    static STARTED: AtomicBool = AtomicBool::new(false);
    let scenario = rustix::thread::gettid().as_raw_pid() as u32;
    let inherited = Blocking::new(signals::all());
    thread::spawn(move || {
        STARTED.store(true, SeqCst);
        while LISTENER.load(SeqCst) < 0 {
            thread::yield_now();
        }
        loop {
            answer(LISTENER.load(SeqCst), |call| {
                let ours = call.pid == scenario && ARMED.load(SeqCst);
                ours.then(|| judge(Sysno::from(call.data.nr), call.data.args))?
            });
        }
    });
    drop(inherited);
    while !STARTED.load(SeqCst) {
        thread::yield_now();
    }
    let (ask, allow) = (libc::SECCOMP_RET_USER_NOTIF, libc::SECCOMP_RET_ALLOW);
    let otherwise = if calls.is_empty() { ask } else { allow };
    let listener = seccomp::install(
        calls,
        ask,
        otherwise,
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER,
    )?;
    LISTENER.store(listener, SeqCst);
    Ok(())
}

fn answer(listener: i32, judge: impl FnOnce(&libc::seccomp_notif) -> Option<i32>) {
    // SAFETY: the kernel wants all zeros.
    let mut call: libc::seccomp_notif = unsafe { zeroed() };
    // SAFETY: the request is for this type. It fails if a signal has withdrawn the call.
    if unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } < 0 {
        return;
    }
    let errno = judge(&call);
    INJECTED.fetch_add(errno.is_some().into(), SeqCst);
    let response = libc::seccomp_notif_resp {
        id: call.id,
        val: 0,
        error: -errno.unwrap_or(0),
        flags: errno.map_or(libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32, |_| 0),
    };
    // SAFETY: as above.
    unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
}
