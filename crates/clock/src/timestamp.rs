//! Points in time that carry their clock in the type.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::{Add, AddAssign, Sub};
use std::time::{Duration, SystemTime};

use crate::{Boottime, BoottimeAlarm, Monotonic, Realtime, RealtimeAlarm};

/// The raw time that never comes.
pub const NEVER: u64 = u64::MAX;

/// A duration in microseconds, at most [`NEVER`]. It is rounded up so that
/// nothing timed by it happens early.
#[inline]
pub const fn micros_rounded_up(duration: Duration) -> u64 {
    let fraction = duration.subsec_nanos().div_ceil(1000) as u64;
    duration
        .as_secs()
        .saturating_mul(1_000_000)
        .saturating_add(fraction)
}

/// A point in time on clock `C`, to the microsecond.
///
/// Arithmetic saturates at [`ZERO`](Self::ZERO) and [`NEVER`](Self::NEVER).
pub struct Timestamp<C = Monotonic>(u64, PhantomData<fn() -> C>);

impl<C> Timestamp<C> {
    /// The clock's epoch. A timer set to it is due at once.
    pub const ZERO: Self = Self::from_micros(0);

    /// The time that does not come. A timer set to it never fires.
    pub const NEVER: Self = Self::from_micros(NEVER);

    /// The time this many microseconds after the clock's epoch.
    pub const fn from_micros(micros: u64) -> Self {
        Self(micros, PhantomData)
    }

    /// Microseconds since the clock's epoch.
    pub const fn as_micros(self) -> u64 {
        self.0
    }

    /// `self + duration`, or `None` if that reaches [`NEVER`](Self::NEVER).
    pub fn checked_add(self, duration: Duration) -> Option<Self> {
        Some(self + duration).filter(|sum| sum.0 != NEVER)
    }
}

impl Timestamp<Realtime> {
    /// The same moment on the clock that wakes a suspended system.
    pub const fn alarm(self) -> Timestamp<RealtimeAlarm> {
        Timestamp::from_micros(self.0)
    }
}

impl Timestamp<Boottime> {
    /// The same moment on the clock that wakes a suspended system.
    pub const fn alarm(self) -> Timestamp<BoottimeAlarm> {
        Timestamp::from_micros(self.0)
    }
}

/// Times before 1970 become [`Timestamp::ZERO`].
impl From<SystemTime> for Timestamp<Realtime> {
    fn from(time: SystemTime) -> Self {
        Self::ZERO
            + time
                .duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default()
    }
}

impl From<Timestamp<Realtime>> for SystemTime {
    fn from(time: Timestamp<Realtime>) -> Self {
        Self::UNIX_EPOCH + Duration::from_micros(time.0)
    }
}

impl<C> Add<Duration> for Timestamp<C> {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self::from_micros(self.0.saturating_add(micros_rounded_up(duration)))
    }
}

impl<C> AddAssign<Duration> for Timestamp<C> {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl<C> Sub<Duration> for Timestamp<C> {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from_micros(self.0.saturating_sub(micros_rounded_up(duration)))
    }
}

impl<C> Sub for Timestamp<C> {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }
}

impl<C> fmt::Debug for Timestamp<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            NEVER => f.write_str("never"),
            micros => write!(f, "{}.{:06}s", micros / 1_000_000, micros % 1_000_000),
        }
    }
}

// Derives would demand these traits of `C`, which generic callers cannot know.
impl<C> Copy for Timestamp<C> {}

impl<C> Clone for Timestamp<C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C> Eq for Timestamp<C> {}

impl<C> PartialEq for Timestamp<C> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<C> Ord for Timestamp<C> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl<C> PartialOrd for Timestamp<C> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<C> Hash for Timestamp<C> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}
