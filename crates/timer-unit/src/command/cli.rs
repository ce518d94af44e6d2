//! Shows, checks and runs systemd's `.timer` units, without systemd.
#![forbid(unsafe_code)]

mod check;
mod next;
mod run;

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;
use sdevent_timer_unit::LoadError;

/// Shows, checks and runs systemd's .timer units, without systemd.
#[derive(Parser)]
#[command(
    name = "sdevent-timer",
    version,
    after_help = "Exit status: 0 on success, 1 for bad input or a failure, 2 for bad usage."
)]
enum Command {
    /// Show the coming times of a calendar expression or a unit
    Next(next::Next),
    /// Report problems in units, including triggers that can never fire
    Check(check::Check),
    /// Run a command each time one of the units elapses
    Run(run::Run),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Next(next) => next.execute(),
        Command::Check(check) => check.execute(),
        Command::Run(run) => run.execute(),
    };
    outcome.unwrap_or_else(|error| {
        match error.downcast_ref::<io::Error>() {
            // Whoever reads the output has seen enough.
            Some(error) if error.kind() == ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
            _ if error.is::<LoadError>() => say(error),
            _ => say(format_args!("error: {error:#}")),
        }
        ExitCode::FAILURE
    })
}

/// Writes a line to standard error in one piece, so that a job's output cannot split it.
fn say(line: impl Display) {
    // Jobs must go on when nobody reads the log.
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
