//! What a check asks of the generator.

use std::ops::RangeInclusive;

use super::blueprint::Kind;

/// The programs that one check can run.
pub struct Profile {
    /// The kinds of source. One that is listed twice comes twice as often.
    pub kinds: &'static [Kind],
    /// How many of those one program draws, with repeats.
    pub kinds_per_program: RangeInclusive<usize>,
    /// How many slots a program has.
    pub slots: RangeInclusive<usize>,
    /// The times, masks and priorities.
    pub values: Values,
    /// What a program does, and the weight of each.
    pub moves: &'static [(usize, Move)],
}

/// Which arguments a program's calls get.
#[derive(Clone, Copy, PartialEq)]
pub enum Values {
    /// Those whose outcome does not depend on how fast the program runs.
    /// Two programs in three have distinct priorities.
    Repeatable,
    /// Times of a few microseconds, which collide often on a simulated loop.
    Close,
    /// Anything, the limits of each type and invalid values included.
    Extreme,
}

/// A sort of step, without its arguments. Each is named for the [`Step`](super::Step),
/// [`Trigger`](super::Trigger), [`Change`](super::Change) or [`Control`](super::Control) that it becomes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    Run,
    NextPhase,
    Sleep,
    Elapse,

    Add,
    Fire,
    Calm,
    Disrupt,
    /// Stops or continues a child.
    PauseChild,

    Off,
    On,
    Oneshot,
    Priority,
    Ref,
    Unref,
    DisableUnref,
    Floating,
    Prepare,
    ExitOnFailure,
    Ratelimit,
    LeaveRatelimit,
    Describe,
    Inspect,
    /// Changes a setting of the source's own kind.
    OwnSetting,
    /// Changes a setting of any kind, so that the call is mostly refused.
    AnySetting,

    Exit,
    ExitOnIdle,
    SignalExit,
    RaiseTerm,
    WrongPhases,
    Burst,
    Mask,
    Neighbour,
    FireAll,
    Revive,
    Pass,
    Suspend,
    SetWallClock,
    GetFd,
    ErrorHook,
    SlowHook,
    Statistics,
    RefLoop,
    UnrefLoop,
    ReleaseAll,
    DropLoop,
    Fork,
}
