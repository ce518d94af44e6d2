//! Running a test in a process of its own, and the system calls that these tests share.

use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, Output};

use rustix::process::{Pid, WaitOptions, WaitStatus, waitpid};
use sdevent::{Outcome, Signal};

const MARKER: &str = "SDEVENT_TEST_IS_ISOLATED";

/// Runs `test`, a closure in a test function, in a new process.
pub(crate) fn isolated(test: impl FnOnce() -> Outcome) {
    isolated_with(&[], test);
}

/// The same, with `blocked` blocked in every thread. Only the first process gets the output.
pub(crate) fn isolated_with<F: FnOnce() -> Outcome>(
    blocked: &'static [Signal],
    test: F,
) -> Option<Output> {
    if std::env::var_os(MARKER).is_some() {
        // SAFETY: it only sets a timer, which ends a test that hangs.
        unsafe { libc::alarm(60) };
        test().unwrap();
        return None;
    }
    let (_crate, path) = std::any::type_name::<F>().split_once("::").unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([
        "--exact",
        "--nocapture",
        path.trim_end_matches("::{{closure}}"),
    ]);
    // SAFETY: the hook makes only async-signal-safe calls.
    unsafe { command.pre_exec(|| Ok(reset_signals(blocked))) };
    let output = command.env(MARKER, "1").output().unwrap();
    let text = [&output.stdout, &output.stderr]
        .map(|bytes| String::from_utf8_lossy(bytes))
        .concat();
    assert!(
        output.status.success() && text.contains("ok. 1 passed"),
        "{}\n{text}",
        output.status
    );
    Some(output)
}

/// Undoes what `nohup` or a shell may have passed on.
pub(crate) fn reset_signals(blocked: &[Signal]) {
    set_mask(blocked);
    for signal in 1..32 {
        // SAFETY: the default disposition runs no code.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// Makes this thread block exactly `blocked`.
pub(crate) fn set_mask(blocked: &[Signal]) {
    // SAFETY: all zeros is an empty set.
    unsafe {
        let mut set = std::mem::zeroed();
        for signal in blocked {
            libc::sigaddset(&mut set, signal.as_raw());
        }
        libc::sigprocmask(libc::SIG_SETMASK, &set, std::ptr::null_mut());
    }
}

/// Sends `signal` to this thread. Unless it is blocked, it has been handled on return.
pub(crate) fn raise(signal: Signal) {
    // SAFETY: it takes only a number.
    assert_eq!(unsafe { libc::raise(signal.as_raw()) }, 0);
}

pub(crate) fn ignore(signal: Signal) {
    // SAFETY: this disposition runs no code.
    unsafe { libc::signal(signal.as_raw(), libc::SIG_IGN) };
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
    let pid = unsafe { libc::fork() };
    assert!(pid >= 0);
    Pid::from_raw(pid)
}

pub(crate) fn exit(code: i32) -> ! {
    // SAFETY: it takes only a number.
    unsafe { libc::_exit(code) }
}

pub(crate) fn wait(pid: Pid) -> WaitStatus {
    waitpid(Some(pid), WaitOptions::empty()).unwrap().unwrap().1
}

/// How a forked child that runs `action` on its copy of `value` ends. The parent keeps `value`.
pub(crate) fn in_child<T>(value: T, action: impl FnOnce(T) -> Outcome) -> (T, WaitStatus) {
    let Some(pid) = fork() else {
        exit(
            catch_unwind(AssertUnwindSafe(|| action(value).unwrap()))
                .is_err()
                .into(),
        )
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
