//! The test's own hand on signals, in the loop's own types.

use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use sdevent::Signal;
use sdevent_test_support::signals::{self, Blocking, Route, Set, disposition};

/// This thread's mask and the process's handlers.
#[derive(Debug, PartialEq)]
pub(crate) struct Settings {
    blocked: Vec<i32>,
    handlers: Vec<(i32, usize)>,
}

impl Settings {
    pub(crate) fn current() -> Self {
        let handlers = signals::all().map(|signal| (signal, disposition(signal)));
        Self {
            blocked: Set::blocked().members(),
            handlers: handlers.filter(|it| it.1 != libc::SIG_DFL).collect(),
        }
    }
}

pub(crate) fn realtime(offset: u8) -> Signal {
    Signal::realtime(offset).expect("there are thirty realtime signals")
}

pub(crate) fn numbers(signals: &[Signal]) -> Vec<c_int> {
    signals.iter().map(|signal| signal.as_raw()).collect()
}

pub(crate) fn blocking(signals: &[Signal]) -> Blocking {
    Blocking::new(numbers(signals))
}

/// Waits until a blocked signal has arrived, and leaves it pending.
pub(crate) fn await_pending(signal: Signal) {
    while !Set::pending().contains(signal.as_raw()) {
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
}

/// Sends `signal` with `value` to this process. Returns whether the kernel took it.
pub(crate) fn send(signal: Signal, value: usize) -> bool {
    signals::queue(signal.as_raw(), value)
}

pub(crate) fn send_together(signals: &[Signal], route: Route) {
    signals::send_together(&numbers(signals), route);
}

static HANDLED_ELSEWHERE: [AtomicUsize; 129] = [const { AtomicUsize::new(0) }; 129];

/// Sets a handler that only counts, as another library in the process might.
pub(crate) fn handle_elsewhere(signal: c_int) {
    extern "C" fn count(signal: c_int) {
        HANDLED_ELSEWHERE[signal as usize].fetch_add(1, SeqCst);
    }
    // SAFETY: the handler is async-signal-safe.
    unsafe { libc::signal(signal, count as extern "C" fn(c_int) as usize) };
}

/// How often that handler has run for `signal`.
pub(crate) fn handled_elsewhere(signal: c_int) -> usize {
    HANDLED_ELSEWHERE[signal as usize].load(SeqCst)
}
