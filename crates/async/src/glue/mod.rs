//! What other libraries need of a runtime, each behind a feature.

#[cfg(feature = "dbus")]
pub mod dbus;
#[cfg(feature = "http")]
pub mod http;
