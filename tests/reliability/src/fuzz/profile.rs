//! The programs that need only not crash: every call, with any arguments.

use sdevent_test_support::random::{Kind, Move, Profile, Values};

pub(super) static WITH_RUST: Profile = Profile {
    kinds: {
        use Kind::*;
        &[
            Io,
            Io,
            Io,
            Io,
            Time,
            Time,
            Time,
            Periodic,
            Signal,
            Signal,
            Signal,
            Child,
            Inotify,
            Inotify,
            Pressure,
            Post,
            Exit,
            ClockChange,
            Waker,
            Channel,
            Defer,
            Defer,
            Defer,
        ]
    },
    ..C_ALONE
};

pub(super) static WITHOUT_RUST: Profile = C_ALONE;

const C_ALONE: Profile = Profile {
    kinds: &Kind::IN_C,
    kinds_per_program: 2..=16,
    slots: 4..=16,
    values: Values::Extreme,
    moves: &[
        (150, Move::Run),
        (80, Move::NextPhase),
        (10, Move::WrongPhases),
        (200, Move::Add),
        (110, Move::Fire),
        (20, Move::Calm),
        (25, Move::Disrupt),
        (15, Move::Off),
        (30, Move::On),
        (15, Move::Oneshot),
        (30, Move::Priority),
        (10, Move::Ref),
        (35, Move::Unref),
        (15, Move::DisableUnref),
        (20, Move::Floating),
        (15, Move::Prepare),
        (10, Move::ExitOnFailure),
        (25, Move::Ratelimit),
        (12, Move::LeaveRatelimit),
        (10, Move::Describe),
        (5, Move::Inspect),
        (70, Move::OwnSetting),
        (12, Move::AnySetting),
        (20, Move::Burst),
        (10, Move::Mask),
        (3, Move::Neighbour),
        (25, Move::Pass),
        (6, Move::Suspend),
        (6, Move::SetWallClock),
        (4, Move::GetFd),
        (4, Move::SignalExit),
        (2, Move::ErrorHook),
        (2, Move::SlowHook),
        (2, Move::Statistics),
        (3, Move::RefLoop),
        (25, Move::UnrefLoop),
        (5, Move::ReleaseAll),
        (3, Move::Exit),
        (2, Move::ExitOnIdle),
        (2, Move::DropLoop),
        (1, Move::Fork),
    ],
};
