//! The functions of each kind of source.

mod child;
mod inotify;
mod io;
mod phases;
mod pressure;
mod signal;
mod time;
