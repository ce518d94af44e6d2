//! A program for the sd-event API, as plain data.
//!
//! Any part of a program can be deleted and the rest still runs, which is what
//! lets it shrink: an action that makes no sense when its turn comes is skipped.

use std::fmt;

/// How many sources a program can have at once.
pub(crate) const SLOTS: usize = 8;
/// How many connections its I/O sources choose from.
pub(crate) const CHANNELS: usize = 4;
/// How many files its inotify sources choose from. The last is the folder of the others.
pub(crate) const FILES: usize = 3;

/// The name of a source. It is free for reuse once the source is destroyed.
pub(crate) type Slot = usize;

#[derive(Clone, Debug)]
pub(crate) struct Program {
    /// Whether sources may share a priority.
    pub(crate) tied: bool,
    pub(crate) steps: Vec<Step>,
    /// Each is used once, by the first callback that it matches.
    pub(crate) reactions: Vec<Reaction>,
    /// Whether the program lets go of the loop before its sources.
    pub(crate) drops_loop_first: bool,
}

/// What the program does outside callbacks.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    Act(Action),
    /// Finishes the iteration in progress, or calls `sd_event_run`.
    Run,
    /// Calls the phase that the loop's state asks for.
    NextPhase,
    /// Prepares and, if something is bound to wake the loop, lets it sleep.
    Sleep(Sleeper),
    /// Does the same, but lets every brief timer and rate-limit window end first.
    Elapse(Sleeper),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Sleeper {
    /// `sd_event_wait` gets a timeout.
    Loop,
    /// The program polls the loop's descriptor, as a host loop would.
    Host,
}

/// What a callback does when it is called.
#[derive(Clone, Debug)]
pub(crate) struct Reaction {
    pub(crate) slot: Slot,
    pub(crate) callback: Callback,
    pub(crate) actions: Vec<Action>,
    pub(crate) result: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Callback {
    Handler,
    Prepare,
    Expiry,
    Destroy,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    Add(Slot, Blueprint),
    Change(Slot, Change),
    /// Makes the source's event happen.
    Trigger(Slot, Trigger),
    Control(Control),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Blueprint {
    pub(crate) recipe: Recipe,
    pub(crate) priority: i64,
    pub(crate) null_handler: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Recipe {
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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Io,
    Time,
    Signal,
    Child,
    Defer,
    Post,
    Exit,
    Inotify,
    Pressure,
}

impl Kind {
    pub(crate) const ALL: [Self; 9] = [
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
    pub(crate) fn kind(self) -> Kind {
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
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Resource {
    Memory,
    Cpu,
    Io,
}

/// Times whose outcome does not depend on how fast the program runs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum When {
    /// In microseconds: long past, or never.
    Absolute(u64),
    /// In microseconds: zero, longer than any run, or out of range.
    Relative(u64),
    /// The clock's present reading.
    JustNow,
    /// Due after the next [`Step::Elapse`].
    Brief,
}

/// The interval of a rate limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Window {
    Zero,
    /// Ends at the next [`Step::Elapse`].
    Brief,
    /// Longer than any run.
    Long,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    Off = 0,
    On = 1,
    Oneshot = -1,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Change {
    Enabled(Mode),
    Priority(i64),
    Unref,
    DisableUnref,
    Floating(bool),
    Prepare(bool),
    ExitOnFailure(bool),
    /// With `notify`, the limit has an expiry callback.
    Ratelimit {
        window: Window,
        burst: u32,
        notify: bool,
    },
    LeaveRatelimit,
    IoEvents(u32),
    IoChannel(usize),
    Time(When),
    Accuracy(u64),
    OwnProcess(bool),
    SignalChild(i32),
    /// Changes nothing: records what the getters say.
    Inspect,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Trigger {
    /// Writes, raises the signal, touches the file or kills the child.
    Fire,
    /// Reads the connection empty, or continues the child.
    Calm,
    /// Hangs up, deletes the file or stops the child.
    Disrupt,
}

/// A call on the loop itself.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Control {
    Exit(i32),
    ExitOnIdle(bool),
    SignalExit(bool),
    RaiseTerm,
    /// Calls every phase that the loop's state forbids.
    WrongPhases,
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for step in &self.steps {
            writeln!(f, "  {step:?}")?;
        }
        for Reaction {
            slot,
            callback,
            actions,
            result,
        } in &self.reactions
        {
            writeln!(
                f,
                "  {callback:?} of {slot} returns {result} after {actions:?}"
            )?;
        }
        let first = if self.drops_loop_first {
            "loop"
        } else {
            "sources"
        };
        writeln!(f, "  Exit, and drop the {first} first")
    }
}
