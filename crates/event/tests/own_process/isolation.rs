//! Running a test in a process of its own, in the loop's own types.

use std::ffi::OsStr;
use std::process::Output;

use rustix::process::{Pid, WaitStatus};
use sdevent::{Outcome, Signal};
pub(crate) use sdevent_test_support::process::{exit, wait};
use sdevent_test_support::signals::Set;
use sdevent_test_support::{process, signals};

/// Runs `test`, a closure in a test function, in a new process.
pub(crate) fn isolated(test: impl FnOnce() -> Outcome) {
    isolated_with(&[], test);
}

/// The same, with `blocked` blocked in every thread. Only the first process gets the output.
pub(crate) fn isolated_with(blocked: &[Signal], test: impl FnOnce() -> Outcome) -> Option<Output> {
    process::isolated_test(set_of(blocked), test)
}

fn set_of(signals: &[Signal]) -> Set {
    Set::of(signals.iter().map(|signal| signal.as_raw()))
}

/// Undoes what `nohup` or a shell may have passed on.
pub(crate) fn reset_signals(blocked: &[Signal]) {
    signals::reset(set_of(blocked));
}

/// Makes this thread block exactly `blocked`.
pub(crate) fn set_mask(blocked: &[Signal]) {
    set_of(blocked).block_only();
}

/// Sends `signal` to this thread. Unless it is blocked, it has been handled on return.
pub(crate) fn raise(signal: Signal) {
    signals::raise(signal.as_raw());
}

pub(crate) fn ignore(signal: Signal) {
    signals::ignore(signal.as_raw());
}

pub(crate) fn set_variable(name: &str, value: impl AsRef<OsStr>) {
    // SAFETY: the only other thread is the test harness, which waits.
    unsafe { std::env::set_var(name, value) };
}

/// A signal set from a `/proc/*/status` text, such as `SigBlk`.
pub(crate) fn signal_set(status: &str, name: &str) -> u64 {
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(name))
        .unwrap();
    u64::from_str_radix(line[1..].trim(), 16).unwrap()
}

/// `None` in the child.
pub(crate) fn fork() -> Option<Pid> {
    // SAFETY: the only other thread is the test harness, which waits and holds no lock.
    unsafe { process::fork() }.unwrap()
}

/// How a forked child that runs `action` on its copy of `value` ends. The parent keeps `value`.
pub(crate) fn in_child<T>(value: T, action: impl FnOnce(T) -> Outcome) -> (T, WaitStatus) {
    let Some(pid) = fork() else {
        process::exit_after(|| action(value).map(|()| 0).unwrap())
    };
    (value, wait(pid))
}

/// The same, for a child that must succeed.
#[track_caller]
pub(crate) fn forked<T>(value: T, action: impl FnOnce(T) -> Outcome) -> T {
    let (value, status) = in_child(value, action);
    assert_eq!(status.exit_status(), Some(0));
    value
}
