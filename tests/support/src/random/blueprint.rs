//! The sources that a program can add, as plain data.

use std::ffi::c_int;

/// How many connections a program's I/O sources choose from.
pub const CHANNELS: usize = 4;
/// How many files its inotify sources choose from. The last is the folder of the others.
pub const FILES: usize = 3;

/// The signals that its sources choose from. Only the last three are ignored by default.
pub fn watchable_signals() -> [c_int; 7] {
    let realtime = libc::SIGRTMIN();
    [
        libc::SIGUSR1,
        libc::SIGHUP,
        realtime + 1,
        realtime + 2,
        libc::SIGCHLD,
        libc::SIGWINCH,
        libc::SIGURG,
    ]
}

/// Where a recipe's clock stands in the loop's `ClockId::ALL`, if it is one of them.
pub fn clock_index(clock: i32) -> Option<usize> {
    let clocks = [
        libc::CLOCK_REALTIME,
        libc::CLOCK_MONOTONIC,
        libc::CLOCK_BOOTTIME,
        libc::CLOCK_REALTIME_ALARM,
        libc::CLOCK_BOOTTIME_ALARM,
    ];
    clocks.iter().position(|&known| known == clock)
}

#[derive(Clone, Copy, Debug)]
pub struct Blueprint {
    pub recipe: Recipe,
    pub priority: i64,
    pub null_handler: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Recipe {
    /// With `drains`, the handler reads what has arrived.
    Io {
        channel: usize,
        events: u32,
        owned: bool,
        drains: bool,
    },
    Time {
        clock: i32,
        when: When,
        accuracy: u64,
    },
    Signal {
        signal: i32,
        procmask: bool,
    },
    Child {
        options: i32,
        by_pidfd: bool,
        exits_at_once: bool,
    },
    Defer,
    Post,
    Exit,
    Inotify {
        file: usize,
        mask: u32,
        by_fd: bool,
    },
    /// With `greets`, the source has bytes to send.
    Pressure {
        resource: Resource,
        socket: bool,
        greets: bool,
    },
    Periodic {
        clock: i32,
        period: u64,
        accuracy: u64,
        fixed_delay: bool,
    },
    ClockChange,
    Waker,
    Channel,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Io,
    Time,
    Signal,
    Child,
    Defer,
    Post,
    Exit,
    Inotify,
    Pressure,
    Periodic,
    ClockChange,
    Waker,
    Channel,
}

impl Kind {
    /// The kinds that C has. The others are Rust's alone.
    pub const IN_C: [Self; 9] = [
        Self::Io,
        Self::Time,
        Self::Signal,
        Self::Child,
        Self::Defer,
        Self::Post,
        Self::Exit,
        Self::Inotify,
        Self::Pressure,
    ];
}

impl Recipe {
    pub fn kind(self) -> Kind {
        match self {
            Self::Io { .. } => Kind::Io,
            Self::Time { .. } => Kind::Time,
            Self::Signal { .. } => Kind::Signal,
            Self::Child { .. } => Kind::Child,
            Self::Defer => Kind::Defer,
            Self::Post => Kind::Post,
            Self::Exit => Kind::Exit,
            Self::Inotify { .. } => Kind::Inotify,
            Self::Pressure { .. } => Kind::Pressure,
            Self::Periodic { .. } => Kind::Periodic,
            Self::ClockChange => Kind::ClockChange,
            Self::Waker => Kind::Waker,
            Self::Channel => Kind::Channel,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Resource {
    Memory,
    Cpu,
    Io,
}

/// A timer's time. Numbers are microseconds.
#[derive(Clone, Copy, Debug)]
pub enum When {
    Absolute(u64),
    Relative(u64),
    /// So long before the clock's present reading.
    Ago(u64),
    /// Due after the next `Step::Elapse`.
    Brief,
}
