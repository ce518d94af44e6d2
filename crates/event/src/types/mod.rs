//! The plain values that every layer speaks in. They know nothing of a loop.

mod error;
mod events;
mod names;
mod number_map;
mod settings;
mod signal;
mod statistics;

pub(crate) use self::error::BoxedError;
pub use self::error::{Error, Failure, Outcome, Result};
pub use self::events::{Cause, Events, Resource};
pub use self::names::{SourceId, SourceKind, SourceName};
pub(crate) use self::number_map::{NumberMap, NumberSet};
pub use self::settings::{Enabled, OnError, Priority, RateLimit, State};
pub use self::signal::{Signal, SignalInfo};
pub use self::statistics::{HandlerTimes, SlowHandler, Statistics};
