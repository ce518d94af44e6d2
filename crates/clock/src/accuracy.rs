//! How late a timer may fire.

use std::num::NonZeroU64;
use std::time::Duration;

/// How late a timer may fire. The loop uses the slack to wake up less often,
/// and at the same moments as every other sd-event loop on the machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Accuracy(NonZeroU64);

impl Accuracy {
    /// One microsecond: as punctual as the kernel allows.
    pub const EXACT: Self = Self(NonZeroU64::MIN);

    /// 250 ms, which is what an accuracy of 0 means in C.
    pub const DEFAULT: Self = Self::from_micros(250_000);

    /// At most `slack` late. Anything under a microsecond is [`EXACT`](Self::EXACT).
    #[inline]
    pub const fn within(slack: Duration) -> Self {
        let micros = slack.as_micros();
        Self::from_micros(if micros > u64::MAX as u128 {
            u64::MAX
        } else {
            micros as u64
        })
    }

    /// At most this many microseconds late. Zero is [`EXACT`](Self::EXACT).
    #[inline]
    pub const fn from_micros(micros: u64) -> Self {
        match NonZeroU64::new(micros) {
            Some(micros) => Self(micros),
            None => Self::EXACT,
        }
    }

    /// The slack in microseconds, at least 1.
    #[inline]
    pub const fn as_micros(self) -> u64 {
        self.0.get()
    }

    /// The slack.
    pub const fn as_duration(self) -> Duration {
        Duration::from_micros(self.as_micros())
    }
}
