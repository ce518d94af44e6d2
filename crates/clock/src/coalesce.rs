//! Choosing wake-up times that coincide with those of other processes.

use std::fs;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::NEVER;

const MINUTE: u64 = 60_000_000;

/// The grids that wake-ups snap to, best first.
const GRIDS: [u64; 4] = [MINUTE, 10_000_000, 1_000_000, 250_000];

/// The span of time in which a clock must wake the loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    /// The smallest deadline.
    pub earliest: u64,
    /// The smallest sum of a deadline and its accuracy.
    pub latest: u64,
}

impl Window {
    /// The window of a clock without timers.
    pub const NEVER: Self = Self::exactly(NEVER);

    /// A window without slack.
    pub const fn exactly(time: u64) -> Self {
        Self {
            earliest: time,
            latest: time,
        }
    }

    /// The window of both sets of timers together.
    pub fn merge(self, other: Self) -> Self {
        Self {
            earliest: self.earliest.min(other.earliest),
            latest: self.latest.min(other.latest),
        }
    }
}

/// Where in each minute a machine prefers to wake up.
///
/// All sd-event loops of one boot agree on it, so they wake together, while
/// different machines do not hit shared services at the same moment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct BootOffset(u64);

impl BootOffset {
    /// This machine's offset: from its boot id, else its machine id, else zero.
    pub fn of_this_boot() -> Self {
        // It cannot change, and reading it costs as much as making a loop. It is kept without a
        // lock, which a forked child could inherit locked.
        static KNOWN: AtomicU32 = AtomicU32::new(u32::MAX);
        let read = |path| Self::from_id(&fs::read_to_string(path).ok()?);
        let keep = |offset: &Self| KNOWN.store(offset.0 as u32, Relaxed);
        let of_boot_id = || read("/proc/sys/kernel/random/boot_id").inspect(keep);
        Some(Self(KNOWN.load(Relaxed).into()))
            .filter(|known| known.0 < MINUTE)
            .or_else(of_boot_id)
            .or_else(|| read("/etc/machine-id"))
            .unwrap_or_default()
    }

    /// The offset for a 128-bit id in hexadecimal, with or without dashes.
    pub fn from_id(id: &str) -> Option<Self> {
        let id = u128::from_str_radix(&id.trim().replace('-', ""), 16).ok()?;
        let words = u128::from_ne_bytes(id.to_be_bytes());
        Some(Self(((words >> 64) as u64 ^ words as u64) % MINUTE))
    }

    /// A chosen offset, modulo one minute.
    pub const fn new(offset: Duration) -> Self {
        Self((offset.as_micros() % MINUTE as u128) as u64)
    }

    /// The time to wake up at: the last point of the coarsest grid that has one
    /// in the window, or else the window's end.
    pub fn sleep_between(self, Window { earliest, latest }: Window) -> u64 {
        if earliest == 0 || latest.saturating_sub(earliest) <= 1 {
            return earliest;
        }
        for grid in GRIDS {
            let Some(since_first_point) = (latest - 1).checked_sub(self.0 % grid) else {
                return latest;
            };
            let point = latest - 1 - since_first_point % grid;
            if point >= earliest {
                return point;
            }
        }
        latest
    }
}
