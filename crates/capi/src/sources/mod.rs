//! The functions of each kind of source.

mod child;
mod inotify;
mod io;
mod pressure;
mod signal;
mod task;
mod time;
