//! Descriptors.

mod access;
mod descriptor;
mod net;
mod readiness;
mod traits;
pub(crate) mod turns;

pub use self::descriptor::Async;
pub use self::net::{Incoming, connect, connect_unix, incoming};
