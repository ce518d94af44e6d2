//! The service manager's notification protocol, as `sd_notify(3)` describes it.
//!
//! The loop's watchdog and the `sdevent-daemon` C library share this. Errors are those
//! of libsystemd.
//!
//! A setuid or file-capability program reads these variables too. It may well be a service, which
//! would be killed for its silence, and its caller chooses no byte of a message.

mod address;
mod number;
mod send;
mod variables;

pub use address::Address;
pub use send::Message;
pub(crate) use send::Pinger;
pub use variables::{BadVariable, names_this_process, number_in, watchdog_timeout};
