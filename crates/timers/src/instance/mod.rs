//! What an instance's handles, its thread and its expiries share.
//!
//! Invariants:
//! - No user code runs under the lock, destructors included.
//! - User code that the service starts is listed in `Calls` until it has
//!   returned and been dropped, and none starts once the instance is closed.
//! - A forked child never takes the lock, which a thread that it lacks may hold.

mod calls;
mod closing;
mod firing;
mod shared;

pub use shared::Stopped;
pub(crate) use shared::{Callback, Hooks, Instance, Repeating, Run, Schedule};
