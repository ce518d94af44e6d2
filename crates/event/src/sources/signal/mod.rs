//! Sources that wait for a signal.

mod blocked;
mod exit;
mod registry;
mod source;
mod subscribed;

pub(crate) use self::registry::Registry;
pub use self::source::{Delivery, Signals};
