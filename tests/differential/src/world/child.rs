//! Child processes that do nothing but stop, continue and die.

use std::ffi::{c_int, c_void};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::ptr;

use rustix::process::{self, Pid, PidfdFlags, Signal, WaitId, WaitIdOptions};
use sdevent_test_support::process::die_with_parent;

use super::signals::with_sigchld;

const STACK_WORDS: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    Stopped,
    Dead,
}

pub(crate) struct Child {
    pid: Pid,
    pidfd: OwnedFd,
    state: State,
}

extern "C" fn idle(parent: *mut c_void) -> c_int {
    die_with_parent();
    while Pid::as_raw(process::getppid()) as usize == parent.addr() {
        rustix::event::pause();
    }
    0
}

extern "C" fn exit_at_once(_: *mut c_void) -> c_int {
    7
}

impl Child {
    pub(crate) fn spawn(exits_at_once: bool) -> Self {
        let stack = Vec::<u128>::with_capacity(STACK_WORDS)
            .leak()
            .as_mut_ptr()
            .wrapping_add(STACK_WORDS);
        let parent = ptr::without_provenance_mut(std::process::id() as usize);
        // Sharing memory makes a child cheap. Sharing descriptors keeps it from holding any open.
        let flags = libc::CLONE_VM | libc::CLONE_FILES | libc::SIGCHLD;
        let mut pid = 0;
        with_sigchld(|| {
            // SAFETY: the stack is never freed, and the child touches no other memory.
            pid = unsafe {
                libc::clone(
                    if exits_at_once { exit_at_once } else { idle },
                    stack.cast(),
                    flags,
                    parent,
                )
            };
            assert!(
                pid > 0,
                "starting a child: {}",
                std::io::Error::last_os_error()
            );
            exits_at_once
        });
        let pid = Pid::from_raw(pid).expect("the pid is positive");
        let pidfd = process::pidfd_open(pid, PidfdFlags::empty()).expect("opening a pidfd");
        Self {
            pid,
            pidfd,
            state: if exits_at_once {
                State::Dead
            } else {
                State::Running
            },
        }
    }

    pub(crate) fn pid(&self) -> libc::pid_t {
        self.pid.as_raw_pid()
    }

    pub(crate) fn pidfd(&self) -> RawFd {
        self.pidfd.as_raw_fd()
    }

    pub(crate) fn signal(&mut self, signal: c_int) {
        let named = Signal::from_named_raw(signal).expect("a standard signal");
        let pidfd = self.pidfd.try_clone().expect("duplicating");
        self.signal_by(signal, || process::pidfd_send_signal(pidfd, named).is_ok());
    }

    /// Lets `send` send the signal, and if it says that it did, waits for the effect.
    pub(crate) fn signal_by(&mut self, signal: c_int, send: impl FnOnce() -> bool) {
        let next = match (self.state, signal) {
            (State::Dead, _) | (_, libc::SIGKILL) => State::Dead,
            (_, libc::SIGSTOP) => State::Stopped,
            (_, libc::SIGCONT) => State::Running,
            (state, _) => state,
        };
        with_sigchld(|| send() && std::mem::replace(&mut self.state, next) != next);
    }

    /// Whether the child has a change to report to a `waitid` with these options, or `None` once it is reaped.
    pub(crate) fn has_news(&self, options: c_int) -> Option<bool> {
        let options =
            WaitIdOptions::from_bits_retain((options | libc::WNOHANG | libc::WNOWAIT) as u32);
        process::waitid(WaitId::PidFd(self.pidfd.as_fd()), options)
            .ok()
            .map(|news| news.is_some())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Both fail if the loop has reaped the child.
        let _ = process::pidfd_send_signal(&self.pidfd, Signal::KILL);
        let _ = process::waitid(WaitId::PidFd(self.pidfd.as_fd()), WaitIdOptions::EXITED);
    }
}
