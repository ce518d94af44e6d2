//! The keys of the `[Timer]` section.

use super::trigger::Origin;
use crate::span::{MINUTE, TimeSpan};

pub(super) const DEFAULT_ACCURACY: TimeSpan = TimeSpan::from_micros(MINUTE);

/// The settings of a `[Timer]` section other than its triggers.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// `AccuracySec=`: how late the timer may elapse, to share a wake-up. One minute by default.
    pub accuracy: TimeSpan,
    /// `RandomizedDelaySec=`: each elapse is put off by up to this much.
    pub randomized_delay: TimeSpan,
    /// `RandomizedOffsetSec=`: calendar times are shifted by a lasting amount up to this much.
    pub randomized_offset: TimeSpan,
    /// `FixedRandomDelay=`: the delay is always the same for this machine, user and unit.
    pub fixed_random_delay: bool,
    /// `Persistent=`: a calendar time missed while the program was down is made up for.
    pub persistent: bool,
    /// `WakeSystem=`: the timer wakes a suspended system, and counts time spent suspended.
    pub wake_system: bool,
    /// `OnClockChange=`: the timer elapses when the wall clock is set.
    pub on_clock_change: bool,
    /// `OnTimezoneChange=`: the timer elapses when the local zone changes.
    pub on_timezone_change: bool,
    /// `DeferReactivation=`: calendar times that pass while the job runs are skipped.
    pub defer_reactivation: bool,
    /// `RemainAfterElapse=`: the unit stays loaded when it can elapse no more. On by default.
    pub remain_after_elapse: bool,
    /// `Unit=`: the job's name. Timers with the same one share a job, unless it is empty.
    pub unit: String,
}

impl Settings {
    pub(super) fn new(unit: String) -> Self {
        Self {
            accuracy: DEFAULT_ACCURACY,
            randomized_delay: TimeSpan::ZERO,
            randomized_offset: TimeSpan::ZERO,
            fixed_random_delay: false,
            persistent: false,
            wake_system: false,
            on_clock_change: false,
            on_timezone_change: false,
            defer_reactivation: false,
            remain_after_elapse: true,
            unit,
        }
    }

    /// The keys in use that act on calendar triggers only.
    pub(super) fn needing_a_calendar(&self) -> impl Iterator<Item = &'static str> {
        let keys = [
            ("Persistent", self.persistent),
            ("DeferReactivation", self.defer_reactivation),
            (
                "RandomizedOffsetSec",
                self.randomized_offset != TimeSpan::ZERO,
            ),
        ];
        keys.into_iter()
            .filter_map(|(key, used)| used.then_some(key))
    }
}

/// What kind of value a key takes, and where it goes.
#[derive(Clone, Copy)]
pub(super) enum Key {
    Calendar,
    Monotonic(Origin),
    Accuracy,
    Span(fn(&mut Settings) -> &mut TimeSpan),
    Boolean(fn(&mut Settings) -> &mut bool),
    Unit,
}

const fn monotonic(origin: Origin) -> (&'static str, Key) {
    (origin.key(), Key::Monotonic(origin))
}

const KEYS: [(&str, Key); 17] = [
    ("OnCalendar", Key::Calendar),
    monotonic(Origin::Active),
    monotonic(Origin::Boot),
    monotonic(Origin::Startup),
    monotonic(Origin::UnitActive),
    monotonic(Origin::UnitInactive),
    ("AccuracySec", Key::Accuracy),
    ("RandomizedDelaySec", Key::Span(|s| &mut s.randomized_delay)),
    (
        "RandomizedOffsetSec",
        Key::Span(|s| &mut s.randomized_offset),
    ),
    (
        "FixedRandomDelay",
        Key::Boolean(|s| &mut s.fixed_random_delay),
    ),
    ("Persistent", Key::Boolean(|s| &mut s.persistent)),
    ("WakeSystem", Key::Boolean(|s| &mut s.wake_system)),
    ("OnClockChange", Key::Boolean(|s| &mut s.on_clock_change)),
    (
        "OnTimezoneChange",
        Key::Boolean(|s| &mut s.on_timezone_change),
    ),
    (
        "DeferReactivation",
        Key::Boolean(|s| &mut s.defer_reactivation),
    ),
    (
        "RemainAfterElapse",
        Key::Boolean(|s| &mut s.remain_after_elapse),
    ),
    ("Unit", Key::Unit),
];

impl Key {
    pub(super) fn named(name: &str) -> Option<Self> {
        KEYS.iter()
            .find(|(known, _)| *known == name)
            .map(|&(_, key)| key)
    }

    pub(super) fn names() -> impl Iterator<Item = &'static str> {
        KEYS.iter().map(|&(name, _)| name)
    }
}
