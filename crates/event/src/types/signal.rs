//! Signal numbers, and what comes with a signal.

use std::fmt;

/// A signal, from 1 to 64. It prints without the `SIG`, as `USR1` or `RTMIN+2`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signal(i32);

macro_rules! standard_signals {
    ($($(#[$only:meta])? $name:ident = $number:ident),* $(,)?) => {
        impl Signal {
            $(
                #[doc = concat!("`", stringify!($number), "`.")]
                $(#[$only])?
                pub const $name: Self = Self(libc::$number);
            )*

            fn name(self) -> Option<&'static str> {
                match self {
                    $($(#[$only])? Self::$name => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    };
}

standard_signals! {
    HUP = SIGHUP, INT = SIGINT, QUIT = SIGQUIT, ILL = SIGILL, TRAP = SIGTRAP, ABRT = SIGABRT,
    BUS = SIGBUS, FPE = SIGFPE, KILL = SIGKILL, USR1 = SIGUSR1, SEGV = SIGSEGV, USR2 = SIGUSR2,
    PIPE = SIGPIPE, ALRM = SIGALRM, TERM = SIGTERM, CHLD = SIGCHLD,
    CONT = SIGCONT, STOP = SIGSTOP, TSTP = SIGTSTP, TTIN = SIGTTIN, TTOU = SIGTTOU, URG = SIGURG,
    XCPU = SIGXCPU, XFSZ = SIGXFSZ, VTALRM = SIGVTALRM, PROF = SIGPROF, WINCH = SIGWINCH,
    IO = SIGIO, PWR = SIGPWR, SYS = SIGSYS,
    #[cfg(not(any(
        target_arch = "mips",
        target_arch = "mips32r6",
        target_arch = "mips64",
        target_arch = "mips64r6",
        target_arch = "sparc",
        target_arch = "sparc64"
    )))]
    STKFLT = SIGSTKFLT,
}

impl Signal {
    /// The signal with this number, if there is one.
    pub const fn from_raw(number: i32) -> Option<Self> {
        if 1 <= number && number <= 64 {
            Some(Self(number))
        } else {
            None
        }
    }

    /// `SIGRTMIN + offset`, if there is one.
    pub fn realtime(offset: u8) -> Option<Self> {
        Self::from_raw(libc::SIGRTMIN() + i32::from(offset))
    }

    /// The signal's number.
    pub const fn as_raw(self) -> i32 {
        self.0
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.name(), self.0 - libc::SIGRTMIN()) {
            (Some(name), _) => f.write_str(name),
            (None, offset @ 0..) => write!(f, "RTMIN+{offset}"),
            (None, _) => write!(f, "{}", self.0),
        }
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SIG{self}")
    }
}

/// One arrival of a signal.
#[derive(Clone, Copy)]
pub struct SignalInfo {
    pub(crate) raw: libc::signalfd_siginfo,
    pub(crate) lost: u32,
}

impl SignalInfo {
    /// Which signal it is.
    pub fn signal(&self) -> Signal {
        Signal(self.raw.ssi_signo as i32)
    }

    /// The sender's process id, or for `SIGCHLD` the child's.
    pub fn pid(&self) -> u32 {
        self.raw.ssi_pid
    }

    /// The sender's real user id.
    pub fn uid(&self) -> u32 {
        self.raw.ssi_uid
    }

    /// The integer that `sigqueue` sent along.
    pub fn value(&self) -> i32 {
        self.raw.ssi_int
    }

    /// How many realtime signals were dropped since the last run, because over
    /// 4,096 were waiting. With a blocked signal the sender is refused instead.
    pub fn lost(&self) -> u32 {
        self.lost
    }

    /// The kernel's record. Unless the signal is blocked, it has only the
    /// number, code, sender, status and value.
    pub fn as_raw(&self) -> &libc::signalfd_siginfo {
        &self.raw
    }
}

impl fmt::Debug for SignalInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignalInfo")
            .field("signal", &self.signal())
            .field("pid", &self.pid())
            .finish_non_exhaustive()
    }
}
