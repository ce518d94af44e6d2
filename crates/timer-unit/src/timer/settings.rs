//! The keys of the `[Timer]` section.

use super::Origin;
use crate::parse_error::ParseError;
use crate::span::MINUTE;
use crate::{TimeSpan, hint};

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
            accuracy: TimeSpan::from_micros(MINUTE),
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
    ("AccuracySec", Key::Span(|s| &mut s.accuracy)),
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

    /// The key that the unknown `name` is probably a slip for.
    pub(super) fn resembling(name: &str) -> Option<&'static str> {
        hint::closest(name, KEYS.map(|(known, _)| known))
    }
}

pub(super) fn parse_boolean(text: &str) -> Result<bool, ParseError> {
    boolean(text).ok_or_else(|| {
        ParseError::new("it is no boolean")
            .with_hint("write `yes` or `no`".to_owned())
            .with_hint(hint::for_decoration(text, |bare| boolean(bare).is_some()))
    })
}

fn boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 6]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    let is_true = is_among(["yes", "true", "on", "1", "y", "t"]);
    (is_true || is_among(["no", "false", "off", "0", "n", "f"])).then_some(is_true)
}

pub(super) fn parse_unit_name(text: &str) -> Result<String, ParseError> {
    if text.ends_with(".timer") {
        return Err(ParseError::new("a timer cannot activate a timer"));
    }
    if is_unit_name(text) {
        return Ok(text.to_owned());
    }
    let example = Some(format!("{text}.service")).filter(|name| is_unit_name(name));
    let example = example.as_deref().unwrap_or("backup.service");
    Err(ParseError::new("it is no unit name")
        .with_hint(format!("write a name such as `{example}`"))
        .with_hint(hint::for_decoration(text, is_unit_name)))
}

fn is_unit_name(text: &str) -> bool {
    const KINDS: [&str; 10] = [
        "service",
        "target",
        "socket",
        "path",
        "mount",
        "automount",
        "swap",
        "slice",
        "scope",
        "device",
    ];
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b":-_.@\\".contains(&byte);
    let parts = text.rsplit_once('.');
    text.len() <= 255
        && text.bytes().all(is_allowed)
        && parts.is_some_and(|(stem, kind)| !stem.is_empty() && KINDS.contains(&kind))
}
