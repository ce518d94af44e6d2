//! How `list` and `start` reach the runners of a state folder, and how those keep apart.
//!
//! Each runner has two files in the folder `runners`: `ID.socket`, and `ID.timers`, which lists its
//! timers and is locked for as long as it lives.

pub(crate) mod client;
pub(crate) mod messages;
mod place;
pub(crate) mod registration;
pub(crate) mod server;
