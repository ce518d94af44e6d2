//! Units as sources on the loop.
//!
//! Each is a source of the `kind` here. The `registry` of a scheduler holds an `entry` for each, and
//! the `shared_jobs` that they activate. An entry's `alarm` makes its source ready. That source alone
//! keeps the entry, so removing it, or dropping the loop, frees all.
//! No user code runs while a `RefCell` here is borrowed.

mod alarm;
mod clocks;
mod entry;
mod job;
pub(crate) mod kind;
mod registry;
mod scheduler;
mod shared_jobs;
mod watch;

pub use self::entry::UnitState;
pub use self::job::Job;
pub use self::kind::{Unit, UnitBuilder, UnitHandle, UnitSource};
pub use self::scheduler::{Scheduler, SchedulerError};
