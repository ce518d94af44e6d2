//! When a fixed-rate timer runs next.

use std::time::Duration;

use crate::NEVER;

/// The ticks of a fixed-rate timer, in nanoseconds, so that a period such as 1/3 s does not drift.
#[derive(Debug)]
pub struct Grid {
    period: u128,
    next: u128,
}

impl Grid {
    /// Ticks `period` apart, which must not be zero.
    pub fn new(period: Duration) -> Self {
        Self {
            period: period.as_nanos(),
            next: 0,
        }
    }

    /// Moves from the tick that was `due` to the first after `now`. Returns how many it skipped.
    #[inline]
    pub fn advance(&mut self, due: u64, now: u64) -> u64 {
        // Starting and rescheduling lay the grid anew.
        if self.deadline() != due {
            self.next = u128::from(due) * 1000;
        }
        let missed = (u128::from(now) * 1000).saturating_sub(self.next) / self.period;
        self.next += (missed + 1) * self.period;
        missed as u64
    }

    /// The next tick, rounded up to a microsecond.
    #[inline]
    pub fn deadline(&self) -> u64 {
        u64::try_from(self.next.div_ceil(1000)).unwrap_or(NEVER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_runs_and_an_uneven_period_cause_no_drift() {
        let mut grid = Grid::new(Duration::from_nanos(333_333));
        let mut due = 5;
        for _ in 0..3_000 {
            assert_eq!(grid.advance(due, due + 200), 0);
            due = grid.deadline();
        }
        assert_eq!(due, 5 + 999_999);
    }

    #[test]
    fn a_stall_skips_ticks_and_keeps_the_phase() {
        let mut grid = Grid::new(Duration::from_millis(1));
        assert_eq!(grid.advance(1_007, 4_500), 3);
        assert_eq!(grid.deadline(), 5_007);
    }

    #[test]
    fn ticks_follow_from_a_rescheduled_one() {
        let mut grid = Grid::new(Duration::from_millis(1));
        grid.advance(1_000, 1_000);
        assert_eq!(grid.advance(7_300, 7_310), 0);
        assert_eq!(grid.deadline(), 8_300);
    }

    #[test]
    fn a_tick_beyond_the_end_of_time_never_comes() {
        let mut grid = Grid::new(Duration::MAX);
        grid.advance(1, 1);
        assert_eq!(grid.deadline(), NEVER);
    }
}
