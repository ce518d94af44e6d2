//! The life of a job's process until it executes its command, from top to bottom.

use std::convert::Infallible;
use std::env;
use std::ffi::{CString, OsStr, OsString};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::ExitCode;

use rustix::fs::Mode;
use rustix::process;
use sdevent::Signal;

use super::credentials::Credentials;
use super::order::{Failure, Order, Report, Stage};
use super::{environment, folders, program, resources, streams};
use crate::host::account::Account;
use crate::service::process::ProcessSettings;
use crate::unit_file::search::is_absent;

const DEFAULT_UMASK: u32 = 0o022;

/// Reads an order from standard input and carries it out. It returns only on failure.
pub(crate) fn main() -> io::Result<ExitCode> {
    let order: Order<'_> = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    let runner = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let report = |report: Report| {
        let line = serde_json::to_string(&report).unwrap_or_default() + "\n";
        // If the runner has gone, nobody is there to tell.
        let _ = (&runner).write_all(line.as_bytes());
    };
    if order.settings.is_some() {
        streams::close_inherited(&runner);
    }
    let Err(failure) = execute(&order, &mut |warning| report(Report::Warning(warning)));
    let status = failure.stage as u8;
    report(Report::Failure(failure));
    Ok(status.into())
}

fn execute(order: &Order<'_>, warn: &mut impl FnMut(String)) -> Result<Infallible, Failure> {
    let (command, of_service, defaults) = (
        &order.command,
        order.settings.as_deref(),
        ProcessSettings::default(),
    );
    let settings = of_service.unwrap_or(&defaults);
    // A session is also a process group, and cuts the job off from the runner's terminal.
    process::setsid().map_err(Stage::Session.cannot("start a session"))?;

    let credentials = Credentials::find(settings)?;
    let environment = match of_service {
        Some(_) => environment::of_service(settings, credentials.as_ref(), &order.variables, warn)?,
        None => environment::inherited(&order.variables),
    };
    let name = command.program.display();
    let path = program::find(&command.program, of_service)
        .ok_or_else(|| Stage::Execute.failed(format_args!("cannot find the command {name}")))?;
    // These are made first, since the job's limits may leave no memory for them.
    let path = c_string(path.into())?;
    let arguments = command
        .expand(&environment)
        .into_iter()
        .map(c_string)
        .collect::<Result<Vec<_>, _>>()?;
    let variables = environment
        .into_iter()
        .map(|(name, value)| c_string([name, value].join(OsStr::new("="))));
    let variables = variables.collect::<Result<Vec<_>, _>>()?;

    if of_service.is_some() {
        process::umask(Mode::from_raw_mode(DEFAULT_UMASK));
        folders::create(settings, credentials.as_ref())?;
        process::umask(Mode::from_raw_mode(settings.umask.unwrap_or(DEFAULT_UMASK)));
    }
    streams::redirect(settings)?;
    resources::set_priorities(settings, warn)?;
    resources::set_limits(settings, order.open_files, warn)?;
    if let Some(credentials) = &credentials {
        credentials.assume(command.keeps_user)?;
    }
    if of_service.is_some() {
        enter_working_folder(settings, credentials.as_ref())?;
        // The successor of a runner that was killed would start the job a second time.
        // A change of user clears this, so it comes after that.
        let _ = process::set_parent_process_death_signal(Some(process::Signal::TERM));
    }
    if settings.no_new_privileges && !command.is_unrestricted {
        nix::sys::prctl::set_no_new_privs()
            .map_err(Stage::NoNewPrivileges.cannot("apply `NoNewPrivileges=`"))?;
    }
    // Rust's start-up has SIGPIPE ignored already.
    let ignored = settings.ignores_sigpipe.then_some(Signal::PIPE.as_raw());
    sdevent::launch::stop_ignoring_signals(ignored.as_slice());
    // Unlike `execvp`, this never hands a file without `#!` to a shell.
    nix::unistd::execve(&path, &arguments, &variables)
        .map_err(Stage::Execute.cannot(format_args!("execute {name}")))
}

fn c_string(text: OsString) -> Result<CString, Failure> {
    CString::new(text.into_vec()).map_err(Stage::Execute.cannot("pass an argument or a variable"))
}

fn enter_working_folder(
    settings: &ProcessSettings,
    credentials: Option<&Credentials>,
) -> Result<(), Failure> {
    if let Some(folder) = &settings.working_folder {
        let path = match folder.path == Path::new("~") {
            true => {
                &credentials
                    .map_or(Account::own(), |credentials| &credentials.account)
                    .home
            }
            false => &folder.path,
        };
        match env::set_current_dir(path) {
            Err(error) if folder.may_be_missing && is_absent(&error) => {}
            entered => {
                return entered.map_err(
                    Stage::WorkingFolder.cannot(format_args!("enter {}", path.display())),
                );
            }
        }
    } else if !Account::own().uid.is_root() && env::set_current_dir(&Account::own().home).is_ok() {
        return Ok(());
    }
    env::set_current_dir("/").map_err(Stage::WorkingFolder.cannot("enter /"))
}
