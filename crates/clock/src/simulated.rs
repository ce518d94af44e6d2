//! Clocks that move only when told to.

use std::cell::Cell;

use crate::{ClockId, NEVER};

/// The readings of a simulated machine's clocks.
#[derive(Debug, Clone)]
pub struct SimulatedTime {
    realtime: Cell<u64>,
    monotonic: Cell<u64>,
    boottime: Cell<u64>,
}

/// A machine that booted an hour before 2025-01-01T00:00:00Z.
impl Default for SimulatedTime {
    fn default() -> Self {
        const HOUR: u64 = 3_600_000_000;
        Self {
            realtime: Cell::new(1_735_689_600_000_000),
            monotonic: Cell::new(HOUR),
            boottime: Cell::new(HOUR),
        }
    }
}

impl SimulatedTime {
    /// What `clock` shows.
    pub fn read(&self, clock: ClockId) -> u64 {
        match clock {
            ClockId::Realtime | ClockId::RealtimeAlarm => self.realtime.get(),
            ClockId::Monotonic => self.monotonic.get(),
            ClockId::Boottime | ClockId::BoottimeAlarm => self.boottime.get(),
        }
    }

    /// Moves every clock forward.
    pub fn advance(&self, micros: u64) {
        self.monotonic.update(|time| later(time, micros));
        self.suspend(micros);
    }

    /// Moves forward the clocks that keep running while a machine sleeps.
    pub fn suspend(&self, micros: u64) {
        self.realtime.update(|time| later(time, micros));
        self.boottime.update(|time| later(time, micros));
    }

    /// Sets the wall clock and no other.
    pub fn set_realtime(&self, time: u64) {
        self.realtime.set(later(time, 0));
    }
}

fn later(time: u64, micros: u64) -> u64 {
    time.saturating_add(micros).min(NEVER - 1)
}
