//! Units as sources on the loop.
//!
//! The `registry` of a scheduler holds an `entry` for each unit, and the `shared_jobs` that they
//! activate. An entry's one or two `alarm`s make the unit's source ready. That source alone keeps
//! the entry, so removing it, or dropping the loop, frees all.
//! No user code runs while a `RefCell` here is borrowed.

mod alarm;
mod clocks;
mod entry;
mod job;
mod registry;
mod scheduler;
mod shared_jobs;
mod unit_source;
mod watch;

pub use self::entry::UnitState;
pub use self::job::Job;
pub use self::scheduler::{Scheduler, SchedulerError};
pub use self::unit_source::{UnitBuilder, UnitSource};
