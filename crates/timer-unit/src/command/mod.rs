//! The `sdevent-timer` command: a file for each of its subcommands.

mod check;
mod cli;
mod common;
mod list;
mod next;
mod run;
mod start;

pub use self::cli::command_main;
