//! Reads the command line, and turns a failure into a message and a status.

use std::env;
use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::Parser;

use super::common::say;
use super::{check, list, next, run, start};
use crate::launch::order::SET_UP_ARGUMENT;
use crate::launch::set_up;
use crate::unit_file::diagnostic::LoadError;

/// Shows, checks and runs systemd's timers and their services, without systemd.
#[derive(Parser)]
#[command(
    name = "sdevent-timer",
    version,
    after_help = "Exit status: 0 on success, 1 for bad input or a failure, 2 for bad usage."
)]
enum Command {
    /// Start each timer's service, or one command, whenever it elapses
    Run(run::Run),
    /// Show a runner's timers, with their next and last runs
    List(list::List),
    /// Have a runner start a job now
    Start(start::Start),
    /// Report problems in timers and services, and keys that have no effect here
    Check(check::Check),
    /// Show the coming times of a calendar expression or a timer
    Next(next::Next),
}

/// The whole of the `sdevent-timer` program.
pub fn command_main() -> ExitCode {
    let outcome = match env::args_os().nth(1) {
        Some(first) if first == SET_UP_ARGUMENT => set_up::main().map_err(Into::into),
        _ => match Command::parse() {
            Command::Run(run) => run.execute(),
            Command::List(list) => list.execute(),
            Command::Start(start) => start.execute(),
            Command::Check(check) => check.execute(),
            Command::Next(next) => next.execute(),
        },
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
