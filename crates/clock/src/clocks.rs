//! The five clocks, as values and as types.

use std::fmt;

/// One of the five clocks that timers run on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ClockId {
    /// The wall clock. It can be set.
    Realtime,
    /// Time since boot, not counting suspend.
    Monotonic,
    /// Time since boot, counting suspend.
    Boottime,
    /// The wall clock; its timers wake a suspended system.
    RealtimeAlarm,
    /// Boot time; its timers wake a suspended system.
    BoottimeAlarm,
}

impl ClockId {
    /// Every clock, in the order of `clock as usize`.
    pub const ALL: [Self; 5] = [
        Self::Realtime,
        Self::Monotonic,
        Self::Boottime,
        Self::RealtimeAlarm,
        Self::BoottimeAlarm,
    ];

    /// The clock that this one reads as: itself, unless it is an alarm clock.
    #[inline]
    pub const fn base(self) -> Self {
        match self {
            Self::RealtimeAlarm => Self::Realtime,
            Self::BoottimeAlarm => Self::Boottime,
            plain => plain,
        }
    }

    /// Whether its timers wake a suspended system.
    pub const fn is_alarm(self) -> bool {
        matches!(self, Self::RealtimeAlarm | Self::BoottimeAlarm)
    }
}

impl fmt::Display for ClockId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Realtime => "realtime",
            Self::Monotonic => "monotonic",
            Self::Boottime => "boottime",
            Self::RealtimeAlarm => "realtime-alarm",
            Self::BoottimeAlarm => "boottime-alarm",
        })
    }
}

/// A clock as a type, so that timestamps of different clocks cannot be mixed.
pub trait Clock: 'static {
    /// The clock as a value.
    const ID: ClockId;
}

macro_rules! clock_types {
    ($($name:ident),*) => {$(
        #[doc = concat!("[`ClockId::", stringify!($name), "`] as a type.")]
        #[derive(Debug)]
        pub enum $name {}

        impl Clock for $name {
            const ID: ClockId = ClockId::$name;
        }
    )*};
}

clock_types!(Realtime, Monotonic, Boottime, RealtimeAlarm, BoottimeAlarm);

/// Stands for a clock that is chosen at run time, by a [`ClockId`].
#[derive(Debug)]
pub enum AnyClock {}

/// What a timer's type says of its clock: a [`Clock`], or [`AnyClock`].
pub trait TimerClock: 'static {
    /// The clock, if the type fixes it.
    const FIXED: Option<ClockId>;
}

impl<C: Clock> TimerClock for C {
    const FIXED: Option<ClockId> = Some(C::ID);
}

impl TimerClock for AnyClock {
    const FIXED: Option<ClockId> = None;
}
