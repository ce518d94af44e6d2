//! Clocks, coalesced wake-ups and the timer queue of the `sdevent` loop.
//!
//! Programs use these through the `sdevent` crate, which re-exports what they
//! need. All raw times are microseconds since their clock's epoch, and
//! [`NEVER`] is the time that does not come.
#![forbid(unsafe_code)]

mod accuracy;
mod clocks;
mod coalesce;
mod grid;
mod queue;
mod reading;
mod simulated;
mod timekeeper;
mod timerfd;
mod timestamp;

pub use accuracy::Accuracy;
pub use clocks::{
    AnyClock, Boottime, BoottimeAlarm, Clock, ClockId, Monotonic, Realtime, RealtimeAlarm,
    TimerClock,
};
pub use coalesce::{BootOffset, Window};
pub use grid::Grid;
pub use queue::{Due, Timer, TimerQueue, TimerStore, Unfinished};
pub use reading::{ProgramClocks, Reading};
pub use simulated::SimulatedTime;
pub use timekeeper::Timekeeper;
pub use timerfd::Timerfd;
pub use timestamp::{NEVER, Timestamp, micros_rounded_up};
