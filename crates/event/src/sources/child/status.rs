//! What can happen to a child.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use crate::sys::process::{WaitInfo, children_are_auto_reaped};
use crate::sys::signal::is_blocked;
use crate::{Error, Result, Signal};

bitflags::bitflags! {
    /// What a child source waits for.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
    pub struct ChildEvents: i32 {
        /// The child exited or was killed.
        #[doc(alias = "WEXITED")]
        const EXITED = libc::WEXITED;
        /// A signal stopped it.
        #[doc(alias = "WSTOPPED")]
        const STOPPED = libc::WSTOPPED;
        /// `SIGCONT` resumed it.
        #[doc(alias = "WCONTINUED")]
        const CONTINUED = libc::WCONTINUED;
        /// Leave it a zombie after the handler, for the program to reap.
        #[doc(alias = "WNOWAIT")]
        const NO_REAP = libc::WNOWAIT;
    }
}

impl ChildEvents {
    /// Those that only `SIGCHLD` announces.
    pub(super) fn pauses(self) -> Self {
        self & (Self::STOPPED | Self::CONTINUED)
    }

    /// Whether a child can be watched for these events now.
    pub(super) fn check(self) -> Result<()> {
        if self.is_empty() || !Self::all().contains(self) {
            return Err(Error::InvalidArgument(
                "a child source needs events to wait for, and only known ones",
            ));
        }
        if !self.pauses().is_empty() && !is_blocked(Signal::CHLD) {
            Err(Error::SignalNotBlocked(Signal::CHLD))
        } else if self.contains(Self::EXITED) && children_are_auto_reaped() {
            Err(Error::ChildrenAutoReaped)
        } else {
            Ok(())
        }
    }
}

/// What happened to a child.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ChildStatus {
    /// It exited with this code.
    Exited(i32),
    /// This signal killed it.
    Killed(Signal),
    /// This signal killed it, and it dumped core.
    Dumped(Signal),
    /// This signal stopped it.
    Stopped(Signal),
    /// It was resumed.
    Continued,
}

impl ChildStatus {
    /// Whether it exited with 0.
    pub fn success(self) -> bool {
        self == Self::Exited(0)
    }

    /// Whether the process has ended.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Stopped(_) | Self::Continued)
    }
}

impl From<ChildStatus> for ExitStatus {
    fn from(status: ChildStatus) -> Self {
        // The encoding of `waitpid`.
        Self::from_raw(match status {
            ChildStatus::Exited(code) => code << 8,
            ChildStatus::Killed(signal) => signal.as_raw(),
            ChildStatus::Dumped(signal) => signal.as_raw() | 0x80,
            ChildStatus::Stopped(signal) => signal.as_raw() << 8 | 0x7f,
            ChildStatus::Continued => 0xffff,
        })
    }
}

impl fmt::Display for ChildStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with status {code}"),
            Self::Killed(signal) => write!(f, "killed by SIG{signal}"),
            Self::Dumped(signal) => write!(f, "killed by SIG{signal} (core dumped)"),
            Self::Stopped(signal) => write!(f, "stopped by SIG{signal}"),
            Self::Continued => f.write_str("continued"),
        }
    }
}

/// One change in a child's state.
#[derive(Clone, Copy)]
pub struct ChildInfo(pub(super) WaitInfo);

impl ChildInfo {
    /// The child's process id.
    pub fn pid(&self) -> u32 {
        self.0.pid() as u32
    }

    /// What happened to it.
    pub fn status(&self) -> ChildStatus {
        // A traced child's stop carries more than the signal.
        let signal = || Signal::from_raw(self.0.status() & 0x7f).unwrap_or(Signal::TRAP);
        match self.0.raw().si_code {
            libc::CLD_EXITED => ChildStatus::Exited(self.0.status()),
            libc::CLD_KILLED => ChildStatus::Killed(signal()),
            libc::CLD_DUMPED => ChildStatus::Dumped(signal()),
            libc::CLD_CONTINUED => ChildStatus::Continued,
            _ => ChildStatus::Stopped(signal()),
        }
    }

    /// The record from `waitid`.
    pub fn as_raw(&self) -> &libc::siginfo_t {
        self.0.raw()
    }
}

impl fmt::Debug for ChildInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChildInfo")
            .field("pid", &self.pid())
            .field("status", &self.status())
            .finish()
    }
}
