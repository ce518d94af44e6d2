//! Telling the service manager things, and asking whether it expects that.

use std::ffi::{CStr, c_int, c_uint};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::ptr::null;
use std::time::Duration;

use libc::pid_t;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, Result};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::Pid;
use sdevent::notify::{Address, Message, watchdog_timeout};

use crate::abi::{Descriptor, Text, answer_and_unset};

const ADDRESS: &[&CStr] = &[c"NOTIFY_SOCKET"];

/// Returns whether there is a manager.
fn notify(pid: pid_t, text: &[u8], fds: &[BorrowedFd<'_>]) -> Result<bool> {
    let Some(address) = Address::from_environment()? else {
        return Ok(false);
    };
    let sender = Pid::from_raw(pid.max(0));
    Message { text, fds, sender }.send_to(&address)?;
    Ok(true)
}

#[unsafe(no_mangle)]
extern "C" fn sd_notify(unset: c_int, state: Text) -> c_int {
    sd_pid_notify(0, unset, state)
}

#[unsafe(no_mangle)]
extern "C" fn sd_pid_notify(pid: pid_t, unset: c_int, state: Text) -> c_int {
    // SAFETY: there are no descriptors to read.
    unsafe { sd_pid_notify_with_fds(pid, unset, state, null(), 0) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sd_pid_notify_with_fds(
    pid: pid_t,
    unset: c_int,
    state: Text,
    fds: *const Descriptor,
    count: c_uint,
) -> c_int {
    answer_and_unset(unset, ADDRESS, || {
        let text = state.get().ok_or(Errno::INVAL)?.to_bytes();
        let fds = match count {
            0 => &[],
            _ if fds.is_null() => return Err(Errno::INVAL),
            // SAFETY: the caller passes that many.
            _ => unsafe { std::slice::from_raw_parts(fds, count as usize) },
        };
        match fds.iter().map(Descriptor::get).collect::<Result<Vec<_>>>() {
            Ok(fds) => notify(pid, text, &fds),
            Err(errno) => Address::from_environment()?.map_or(Ok(false), |_| Err(errno)),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_notify_barrier(unset: c_int, micros: u64) -> c_int {
    sd_pid_notify_barrier(0, unset, micros)
}

/// The manager closes the pipe that comes with the message once it has got that far.
#[unsafe(no_mangle)]
extern "C" fn sd_pid_notify_barrier(pid: pid_t, unset: c_int, micros: u64) -> c_int {
    answer_and_unset(unset, ADDRESS, || {
        let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
        if !notify(pid, b"BARRIER=1", &[writer.as_fd()])? {
            return Ok(false);
        }
        drop(writer);
        let timeout = Timespec::try_from(Duration::from_micros(micros)).ok();
        let timeout = timeout.filter(|_| micros != u64::MAX);
        let hang_up = PollFd::new(&reader, PollFlags::empty());
        match poll(&mut [hang_up], timeout.as_ref())? {
            0 => Err(Errno::TIMEDOUT),
            _ => Ok(true),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_watchdog_enabled(unset: c_int, ret: Option<&mut MaybeUninit<u64>>) -> c_int {
    answer_and_unset(unset, &[c"WATCHDOG_USEC", c"WATCHDOG_PID"], || {
        let timeout = watchdog_timeout()?;
        if let Some((ret, timeout)) = ret.zip(timeout) {
            ret.write(timeout);
        }
        Ok(timeout.is_some())
    })
}
