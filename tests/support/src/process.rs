//! Running code that may hang, crash, change its signals or leave children behind.

use std::fmt::Debug;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, ExitStatus, Output, Stdio};
use std::time::Duration;
use std::{any, env};

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, PidfdFlags, Signal, WaitOptions, WaitStatus};

use crate::signals::{self, Set};

/// Long enough for one test that only a hang reaches it, however busy the machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The same for a program that may compile, or run a whole suite.
const LONG_PATIENCE: Duration = Duration::from_secs(300);

/// A process in a group of its own, whose output is collected.
#[derive(Debug)]
pub struct Isolated {
    pid: Pid,
    /// Files, since a pipe would fill up or be held open by a stray child.
    stdout: File,
    stderr: Option<File>,
}

impl Isolated {
    fn spawn(command: &mut Command) -> io::Result<Self> {
        let (stdout, stderr) = (output_file()?, output_file()?);
        command.stdin(Stdio::null()).process_group(0);
        command.stdout(stdout.try_clone()?);
        command.stderr(stderr.try_clone()?);
        Ok(Self {
            pid: Pid::from_child(&command.spawn()?),
            stdout,
            stderr: Some(stderr),
        })
    }

    /// Starts a copy of this process, which exits with the code that `work` returns.
    /// What that writes to the file counts as its stdout.
    ///
    /// # Safety
    /// As for [`fork`].
    pub unsafe fn fork(work: impl FnOnce(File) -> i32) -> io::Result<Self> {
        let stdout = output_file()?;
        // SAFETY: the caller's promise.
        let Some(pid) = (unsafe { fork() })? else {
            exit_after(|| {
                process::setpgid(None, None).expect("starting a process group");
                die_with_parent();
                work(stdout)
            })
        };
        Ok(Self {
            pid,
            stdout,
            stderr: None,
        })
    }

    /// Waits for the end. A process still running after `limit` dies of SIGKILL, and so
    /// does whatever it leaves behind in its group.
    pub fn finish(self, limit: Option<Duration>) -> io::Result<Output> {
        let pidfd = process::pidfd_open(self.pid, PidfdFlags::empty())?;
        let limit = limit.and_then(|limit| limit.try_into().ok());
        retry_on_intr(|| poll(&mut [PollFd::new(&pidfd, PollFlags::IN)], limit.as_ref()))?;
        // Until the process is reaped, its number cannot come to name another group.
        process::kill_process_group(self.pid, Signal::KILL)?;
        Ok(Output {
            status: ExitStatus::from_raw(wait(self.pid).as_raw()),
            stdout: contents(self.stdout)?,
            stderr: self.stderr.map(contents).transpose()?.unwrap_or_default(),
        })
    }
}

fn output_file() -> io::Result<File> {
    Ok(memfd_create("output", MemfdFlags::CLOEXEC)?.into())
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Runs `command` as an [`Isolated`] process, for up to `limit`.
pub fn output_within(command: &mut Command, limit: Duration) -> Result<Output> {
    let process = Isolated::spawn(command)
        .with_context(|| format!("cannot start {}", command.get_program().display()))?;
    Ok(process.finish(Some(limit))?)
}

/// Runs `command` and returns what it printed. If it fails or hangs, the error holds all its output.
pub fn stdout_of(command: &mut Command) -> Result<String> {
    let output = output_within(command, LONG_PATIENCE)?;
    ensure!(output.status.success(), "{}", report(command, &output));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// How to repeat a command, how it ended, and all that it printed.
pub fn report(command: &Command, output: &Output) -> String {
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    format!("{command:?} ended with {}\n{stdout}{stderr}", output.status)
}

/// Runs `test`, a closure in a test function, in a new process whose threads start with
/// exactly `blocked` blocked. Only the first process gets the output.
pub fn isolated_test<F, E>(blocked: Set, test: F) -> Option<Output>
where
    F: FnOnce() -> Result<(), E>,
    E: Debug,
{
    const MARKER: &str = "SDEVENT_TEST_IS_ISOLATED";
    if env::var_os(MARKER).is_some() {
        test().unwrap();
        return None;
    }
    let (_crate, path) = any::type_name::<F>().split_once("::").unwrap();
    let name = path.trim_end_matches("::{{closure}}");
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", name]);
    // SAFETY: the hook makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || {
            die_with_parent();
            signals::reset(blocked);
            Ok(())
        })
    };
    let output = output_within(command.env(MARKER, "1"), PATIENCE).unwrap();
    let report = report(&command, &output);
    let passed = output.status.success() && report.contains("ok. 1 passed");
    assert!(passed, "{report}");
    Some(output)
}

/// Has this process killed when the thread that started it ends.
pub fn die_with_parent() {
    // Its only error is a bad signal.
    _ = process::set_parent_process_death_signal(Some(Signal::KILL));
}

/// Returns the child's id in the parent, and `None` in the child.
///
/// # Safety
/// No other thread may hold a lock that the child needs.
pub unsafe fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the caller's promise.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

/// Ends a forked process without the clean-up that belongs to its parent.
pub fn exit(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

/// Ends a forked process with the code that `work` returns, or 101 if that panics.
pub fn exit_after(work: impl FnOnce() -> i32) -> ! {
    exit(catch_unwind(AssertUnwindSafe(work)).unwrap_or(101))
}

/// Waits for a child to end, and reaps it.
pub fn wait(child: Pid) -> WaitStatus {
    let ended = retry_on_intr(|| process::waitpid(Some(child), WaitOptions::empty()));
    ended.expect("it is a child").expect("the wait blocks").1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_hangs_is_killed_and_its_output_is_kept() -> Result<()> {
        let mut hanging = Command::new("sh");
        let process = Isolated::spawn(hanging.args(["-c", "echo begun; sleep 600"]))?;
        while process.stdout.metadata()?.len() == 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
        let output = process.finish(Some(Duration::ZERO))?;
        assert_eq!(output.status.signal(), Some(libc::SIGKILL));
        assert_eq!(output.stdout, b"begun\n");
        Ok(())
    }

    #[test]
    #[should_panic(expected = "exit status: 3")]
    fn an_isolated_test_that_fails_fails_its_caller() {
        isolated_test(Set::of([]), || -> Result<()> { exit(3) });
    }
}
