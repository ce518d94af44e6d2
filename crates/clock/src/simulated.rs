//! Clocks that move only when told to.

use crate::{ClockId, NEVER};

/// The readings of a simulated machine's clocks.
#[derive(Debug, Clone)]
pub struct SimulatedTime {
    realtime: u64,
    monotonic: u64,
    boottime: u64,
}

/// A machine that booted an hour before 2025-01-01T00:00:00Z.
impl Default for SimulatedTime {
    fn default() -> Self {
        const HOUR: u64 = 3_600_000_000;
        Self {
            realtime: 1_735_689_600_000_000,
            monotonic: HOUR,
            boottime: HOUR,
        }
    }
}

impl SimulatedTime {
    /// What `clock` shows.
    pub fn read(&self, clock: ClockId) -> u64 {
        match clock {
            ClockId::Realtime | ClockId::RealtimeAlarm => self.realtime,
            ClockId::Monotonic => self.monotonic,
            ClockId::Boottime | ClockId::BoottimeAlarm => self.boottime,
        }
    }

    /// Moves every clock forward.
    pub fn advance(&mut self, micros: u64) {
        self.monotonic = later(self.monotonic, micros);
        self.suspend(micros);
    }

    /// Moves forward the clocks that keep running while a machine sleeps.
    pub fn suspend(&mut self, micros: u64) {
        self.realtime = later(self.realtime, micros);
        self.boottime = later(self.boottime, micros);
    }

    /// Sets the wall clock and no other.
    pub fn set_realtime(&mut self, time: u64) {
        self.realtime = later(time, 0);
    }
}

fn later(time: u64, micros: u64) -> u64 {
    time.saturating_add(micros).min(NEVER - 1)
}
