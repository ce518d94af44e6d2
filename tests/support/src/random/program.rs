//! A program for an event loop, as plain data.
//!
//! Any part of a program can be deleted and the rest still runs, which is what
//! lets it shrink: an action that makes no sense when its turn comes is skipped.

use std::ffi::c_int;
use std::fmt;

use super::blueprint::{Blueprint, When, watchable_signals};
use crate::signals::Route;

/// The name of a source. It is free for reuse once the source is destroyed.
pub type Slot = usize;

#[derive(Clone, Debug)]
pub struct Program {
    /// Whether sources may share a priority.
    pub tied: bool,
    pub steps: Vec<Step>,
    /// Each is used once, by the first callback that it matches.
    pub reactions: Vec<Reaction>,
    /// Whether the program lets go of the loop before its sources.
    pub drops_loop_first: bool,
}

/// What the program does outside callbacks.
#[derive(Clone, Copy, Debug)]
pub enum Step {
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
pub enum Sleeper {
    /// `sd_event_wait` gets a timeout.
    Loop,
    /// The program polls the loop's descriptor, as a host loop would.
    Host,
}

/// What a callback does when it is called.
#[derive(Clone, Debug)]
pub struct Reaction {
    pub slot: Slot,
    pub callback: Callback,
    pub actions: Vec<Action>,
    pub result: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Callback {
    Handler,
    Prepare,
    Expiry,
    Destroy,
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Add(Slot, Blueprint),
    Change(Slot, Change),
    /// Makes the source's event happen.
    Trigger(Slot, Trigger),
    Control(Control),
}

/// The interval of a rate limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Window {
    /// Zero is no limit.
    Micros(u64),
    /// Ends at the next [`Step::Elapse`].
    Brief,
}

impl Window {
    pub const ZERO: Self = Self::Micros(0);
    /// Longer than any run.
    pub const LONG: Self = Self::Micros(3_600_000_000);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Off = 0,
    On = 1,
    Oneshot = -1,
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    Enabled(Mode),
    Priority(i64),
    Ref,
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
    Describe,
    /// Borrows the object that an I/O source owns, and goes on with the program meanwhile.
    Borrow,
    /// Takes that object back.
    TakeBack,
    /// Changes what a pressure source counts as a stall.
    Stall,
    /// Changes nothing: calls the getters.
    Inspect,
}

#[derive(Clone, Copy, Debug)]
pub enum Trigger {
    /// Writes, raises the signal, touches the file or kills the child.
    Fire,
    /// Reads the connection empty, or continues the child.
    Calm,
    /// Hangs up, deletes the file or stops the child.
    Disrupt,
}

/// A call on the loop itself, or something that happens to the whole program.
#[derive(Clone, Copy, Debug)]
pub enum Control {
    Exit(i32),
    ExitOnIdle(bool),
    SignalExit(bool),
    RaiseTerm,
    /// Calls every phase that the loop's state forbids.
    WrongPhases,
    /// Sends several signals, which arrive at once.
    Burst(Burst),
    /// Blocks or unblocks a signal in the loop's thread.
    Mask {
        signal: i32,
        blocked: bool,
    },
    /// Starts a thread that uses the same signals and wakers while the program goes on.
    Neighbour,
    /// Makes every descriptor ready.
    FireAll,
    /// Turns on every descriptor and timer that is off.
    Revive,
    /// Lets so many microseconds of simulated time pass.
    Pass(u64),
    Suspend,
    SetWallClock(u64),
    GetFd,
    ErrorHook,
    SlowHook,
    Statistics(bool),
    RefLoop,
    UnrefLoop,
    /// Gives up every reference of C's.
    ReleaseAll,
    /// Drops Rust's owner of the loop.
    DropLoop,
    /// Forks, and lets go of everything in the child.
    Fork,
}

#[derive(Clone, Copy, Debug)]
pub struct Burst {
    /// A bit for each of [`watchable_signals`].
    pub chosen: u8,
    pub route: Route,
}

impl Burst {
    pub fn signals(self) -> impl Iterator<Item = c_int> {
        let all = watchable_signals().into_iter().enumerate();
        all.filter_map(move |(bit, signal)| (self.chosen >> bit & 1 == 1).then_some(signal))
    }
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
