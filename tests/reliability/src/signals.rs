//! The test's own hand on signals.

use std::mem::zeroed;
use std::ptr::{null, null_mut, without_provenance_mut};

use sdevent::Signal;

/// This thread's mask and the process's handlers.
#[derive(Debug, PartialEq)]
pub(crate) struct Settings {
    blocked: Vec<i32>,
    handlers: Vec<(i32, usize)>,
}

impl Settings {
    pub(crate) fn current() -> Self {
        // SAFETY: all zeros is a valid set and a valid action, and the null new values change nothing.
        unsafe {
            let mut mask = zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, null(), &mut mask);
            let handler = |signal| {
                let mut action: libc::sigaction = zeroed();
                libc::sigaction(signal, null(), &mut action);
                (action.sa_sigaction != libc::SIG_DFL).then_some((signal, action.sa_sigaction))
            };
            // The C library keeps the numbers between these for itself.
            let all = || (1..32).chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
            Self {
                blocked: all()
                    .filter(|&signal| libc::sigismember(&mask, signal) == 1)
                    .collect(),
                handlers: all().filter_map(handler).collect(),
            }
        }
    }
}

pub(crate) fn realtime(offset: u8) -> Signal {
    Signal::realtime(offset).expect("there are thirty realtime signals")
}

fn set_of(signals: &[Signal]) -> libc::sigset_t {
    // SAFETY: all zeros is the empty set.
    let mut set = unsafe { zeroed() };
    for signal in signals {
        // SAFETY: the set is valid.
        unsafe { libc::sigaddset(&mut set, signal.as_raw()) };
    }
    set
}

/// Blocks signals in this thread, until it is dropped. Those that are still pending then are discarded.
pub(crate) struct Blocking(libc::sigset_t);

impl Blocking {
    pub(crate) fn new(signals: &[Signal]) -> Self {
        let set = set_of(signals);
        // SAFETY: the set is valid.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &set, null_mut()) };
        Self(set)
    }

    pub(crate) fn everything() -> Self {
        Self::new(&(1..=64).filter_map(Signal::from_raw).collect::<Vec<_>>())
    }
}

impl Drop for Blocking {
    fn drop(&mut self) {
        // SAFETY: the set is valid, and all zeros is a timeout.
        unsafe {
            while libc::sigtimedwait(&self.0, null_mut(), &zeroed()) > 0 {}
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &self.0, null_mut());
        }
    }
}

/// Waits until a blocked signal has arrived, and leaves it pending.
pub(crate) fn await_pending(signal: Signal) {
    let mut pending = set_of(&[]);
    // SAFETY: the set is valid.
    while unsafe {
        libc::sigpending(&mut pending) == 0 && libc::sigismember(&pending, signal.as_raw()) == 0
    } {
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
}

/// Sends `signal` with `value` to this process. Returns whether the kernel took it.
pub(crate) fn send(signal: Signal, value: usize) -> bool {
    let value = libc::sigval {
        sival_ptr: without_provenance_mut(value),
    };
    // SAFETY: nothing reads through the value.
    unsafe { libc::sigqueue(libc::getpid(), signal.as_raw(), value) == 0 }
}
