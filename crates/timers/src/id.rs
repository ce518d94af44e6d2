//! The names of timers.

use std::fmt;

/// Names one timer of one instance. No two timers in a process ever share an id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimerId {
    pub(crate) instance: u64,
    pub(crate) serial: Serial,
}

impl TimerId {
    /// A short form for C and for wire formats: a positive number that no other
    /// live timer of the instance has. It recurs only after all 2³¹ − 1 have had their turn.
    #[inline]
    pub fn number(self) -> i32 {
        self.serial.number() as i32
    }
}

impl fmt::Display for TimerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.instance, self.serial.0)
    }
}

/// Counts the timers of one instance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Serial(pub(crate) u64);

impl Serial {
    pub(crate) const LAST_NUMBER: u32 = i32::MAX as u32;

    #[inline]
    pub(crate) fn number(self) -> u32 {
        self.0 as u32 & Self::LAST_NUMBER
    }
}

/// Either way of naming a timer within its instance.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Name {
    Serial(Serial),
    Number(u32),
}

impl Name {
    #[inline]
    pub(crate) fn number(self) -> u32 {
        match self {
            Self::Serial(serial) => serial.number(),
            Self::Number(number) => number,
        }
    }

    #[inline]
    pub(crate) fn fits(self, serial: Serial) -> bool {
        match self {
            Self::Serial(own) => own == serial,
            Self::Number(number) => number == serial.number(),
        }
    }
}
