//! Tasks: sources whose handler polls a future.

mod body;
pub(crate) mod current;
mod handle;
mod kind;
mod progress;
mod set;
mod waiter;

pub use self::current::{event_loop, with_state};
pub use self::handle::{Task, TaskBuilderExt, spawn};
pub use self::kind::TaskKind;
pub use self::progress::Cancelled;
pub(crate) use self::progress::copy_of;
pub use self::set::TaskSet;
pub(crate) use self::waiter::{Waiter, WaiterSlot};
