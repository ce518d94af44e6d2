//! Runs a closure in a forked process and collects what it writes.

use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::process::ExitStatusExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitStatus;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

pub(crate) struct Isolated {
    pid: Pid,
    /// A file, unlike a pipe, never makes the writer wait.
    output: File,
}

impl Isolated {
    /// Starts a process that exits with the code that `work` returns.
    pub(crate) fn start(work: impl FnOnce(File) -> i32) -> io::Result<Self> {
        let output = File::from(memfd_create("output", MemfdFlags::CLOEXEC)?);
        // SAFETY: this program never starts a thread.
        let pid = unsafe { libc::fork() };
        if pid < 0 {
            return Err(io::Error::last_os_error());
        }
        if let Some(pid) = Pid::from_raw(pid) {
            return Ok(Self { pid, output });
        }
        let code = panic::catch_unwind(AssertUnwindSafe(|| {
            process::setpgid(None, None).expect("starting a process group");
            process::set_parent_process_death_signal(Some(Signal::KILL))
                .expect("SIGKILL is a valid signal");
            work(output)
        }));
        leave(code.unwrap_or(101))
    }

    /// Waits for the process to end, and kills any children that it leaves behind.
    pub(crate) fn finish(mut self) -> io::Result<(ExitStatus, String)> {
        // Until the process is reaped, its number cannot come to name another group.
        process::waitid(
            WaitId::Pid(self.pid),
            WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
        )?;
        process::kill_process_group(self.pid, Signal::KILL)?;
        let (_, status) =
            process::waitpid(Some(self.pid), WaitOptions::empty())?.expect("the wait blocks");
        self.output.rewind()?;
        Ok((
            ExitStatus::from_raw(status.as_raw()),
            io::read_to_string(self.output)?,
        ))
    }
}

/// Ends a forked process without the clean-up that belongs to its parent.
pub(crate) fn leave(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}
