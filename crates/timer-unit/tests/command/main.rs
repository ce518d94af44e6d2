//! The `sdevent-timer` command, run as its users run it.

mod check;
mod logging;
mod next;
mod operating;
mod reloading;
mod run;
mod sandbox;
mod services;
