//! The programs that two libraries can be compared on.

use sdevent_test_support::random::{Generator, Kind, Move, Profile, Program, Values};

/// How many sources a program can have at once.
pub(crate) const SLOTS: usize = 8;

static PROFILE: Profile = Profile {
    kinds: &Kind::IN_C,
    kinds_per_program: 1..=6,
    slots: 2..=SLOTS,
    values: Values::Repeatable,
    moves: &[
        (200, Move::Run),
        (120, Move::NextPhase),
        (40, Move::Sleep),
        (80, Move::Elapse),
        (66, Move::Add),
        (100, Move::Fire),
        (11, Move::Calm),
        (11, Move::Disrupt),
        (55, Move::PauseChild),
        (16, Move::Off),
        (32, Move::On),
        (16, Move::Oneshot),
        (30, Move::Priority),
        (15, Move::Unref),
        (7, Move::DisableUnref),
        (7, Move::Floating),
        (7, Move::Prepare),
        (7, Move::ExitOnFailure),
        (15, Move::Ratelimit),
        (7, Move::LeaveRatelimit),
        (7, Move::Inspect),
        (75, Move::OwnSetting),
        (7, Move::AnySetting),
        (1, Move::Exit),
        (3, Move::ExitOnIdle),
        (5, Move::SignalExit),
        (2, Move::RaiseTerm),
        (6, Move::WrongPhases),
        (25, Move::Burst),
        (30, Move::Mask),
    ],
};

/// The program for `seed`. One in three has tied priorities.
pub(crate) fn program(seed: u64) -> Program {
    Generator::new(&PROFILE, seed).program()
}
