//! The typed API over the engine: loops, handles and contexts.

mod context;
mod event_loop;
mod handle;
mod inspect;
mod run;
mod simulation;

pub use self::context::Context;
pub(crate) use self::context::{failure_hook, hook};
pub use self::event_loop::{EventLoop, LoopHandle};
pub use self::handle::{Any, Handle, Source};
pub use self::inspect::{Snapshot, SourceStatus};
pub use self::run::Exit;
pub(crate) use self::simulation::ClockWatchers;
