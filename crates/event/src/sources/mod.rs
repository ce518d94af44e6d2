//! One module for each kind of source: its constructor, its settings, and what it keeps in the loop.

pub(crate) mod channel;
pub(crate) mod child;
pub(crate) mod clock_change;
pub(crate) mod inotify;
pub(crate) mod io;
pub(crate) mod periodic;
pub(crate) mod pressure;
pub(crate) mod signal;
pub(crate) mod task;
pub(crate) mod timer;
pub(crate) mod waker;
