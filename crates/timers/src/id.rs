//! The names of timers and instances.

use std::fmt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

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
pub(crate) enum Key {
    Serial(Serial),
    Number(u32),
}

impl Key {
    #[inline]
    pub(crate) fn number(self) -> u32 {
        match self {
            Self::Serial(serial) => serial.number(),
            Self::Number(number) => number,
        }
    }

    #[inline]
    pub(crate) fn matches(self, serial: Serial) -> bool {
        match self {
            Self::Serial(own) => own == serial,
            Self::Number(number) => number == serial.number(),
        }
    }
}

/// Counts to 2⁶³ with 32-bit atomics, which are all that some processors have. A lock would not
/// do, since a forked child could inherit it locked.
pub(crate) struct Counter {
    low: AtomicU32,
    /// The bits from 31 up. Its lowest repeats the top bit of `low`, so a reader sees that it lags.
    high: AtomicU32,
}

impl Counter {
    pub(crate) const fn starting_at(first: u32) -> Self {
        Self {
            low: AtomicU32::new(first),
            high: AtomicU32::new(0),
        }
    }

    pub(crate) fn next(&self) -> u64 {
        let (high, low) = (self.high.load(SeqCst), self.low.fetch_add(1, SeqCst));
        let high = high + ((high ^ (low >> 31)) & 1);
        self.high.fetch_max(high, SeqCst);
        u64::from(high) << 31 | u64::from(low)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counter_goes_on_past_each_carry() {
        let counter = Counter::starting_at(1);
        for carry in (1..6).map(|count| count << 31) {
            counter.low.store((carry - 2_u64) as u32, SeqCst);
            assert!((carry - 2..carry + 2).all(|number| counter.next() == number));
        }
    }
}
