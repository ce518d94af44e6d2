//! The random delays and offsets that keep machines from running a job together.

use std::hash::Hasher;

use siphasher::sip::SipHasher24;

use crate::span::TimeSpan;
use crate::timer::{Settings, TimerUnit};

/// A unit's random draws, as fractions of 2⁶⁴. Fractions outlast a change of the settings.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Jitter {
    lasting: u64,
    this_run: u64,
}

impl Jitter {
    /// Draws that always give zero.
    pub(super) const NONE: Self = Self {
        lasting: 0,
        this_run: 0,
    };

    /// The draws of `unit`. `identity` stands for the machine, and is asked only if it matters.
    pub(crate) fn new<'a>(unit: &TimerUnit, identity: impl FnOnce() -> &'a [u8]) -> Self {
        // The standard hasher may change between releases, which would move every fixed delay.
        let mut hasher = SipHasher24::new();
        if unit.settings.fixed_random_delay || unit.settings.randomized_offset != TimeSpan::ZERO {
            hasher.write(identity());
        }
        hasher.write(b"/");
        hasher.write(unit.name().as_bytes());
        Self {
            lasting: hasher.finish(),
            this_run: fastrand::u64(..),
        }
    }

    pub(super) fn take_lasting_draw(&mut self, other: Self) {
        self.lasting = other.lasting;
    }

    pub(super) fn redraw(&mut self) {
        self.this_run = fastrand::u64(..);
    }

    pub(super) fn delay(self, settings: &Settings) -> TimeSpan {
        match settings.fixed_random_delay {
            true => part_of(settings.randomized_delay, self.lasting),
            false => part_of(settings.randomized_delay, self.this_run),
        }
    }

    pub(super) fn offset(self, settings: &Settings) -> TimeSpan {
        part_of(settings.randomized_offset, self.lasting)
    }
}

fn part_of(span: TimeSpan, fraction: u64) -> TimeSpan {
    TimeSpan::from_micros(((u128::from(span.as_micros()) * u128::from(fraction)) >> 64) as u64)
}
