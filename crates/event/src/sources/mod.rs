//! One module for each kind of source.
//!
//! `timer`, `io` and `phases` are the faces of what the engine serves itself. All others stand
//! on the public interface for kinds.

pub(crate) mod accept;
mod bell;
pub(crate) mod blocking;
pub(crate) mod channel;
pub(crate) mod child;
pub(crate) mod clock_change;
pub(crate) mod connect;
mod group;
pub(crate) mod inotify;
pub(crate) mod io;
pub(crate) mod periodic;
pub(crate) mod phases;
pub(crate) mod pressure;
mod real_wait;
pub(crate) mod signal;
pub(crate) mod timer;
pub(crate) mod waker;
pub(crate) mod watch_path;
