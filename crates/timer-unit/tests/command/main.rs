//! The `sdevent-timer` command, run as its users run it.

mod check;
mod next;
mod run;
mod sandbox;
