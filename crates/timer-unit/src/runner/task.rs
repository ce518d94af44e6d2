//! What a timer starts: a service that may run here, and those that follow its runs.

use std::ffi::OsString;
use std::rc::Rc;

use crate::launch::credentials::Credentials;
use crate::launch::{environment, program};
use crate::service::unit::{Service, Step};
use crate::unit_file::diagnostic::{Absence, Diagnostic, LoadError, Severity};
use crate::unit_file::name::Name;
use crate::unit_file::search::SearchPath;

/// How many `OnFailure=` and `OnSuccess=` services one timer may lead to.
const MOST_HANDLERS: usize = 64;

/// What to make of a service that asks for less power than this process can confine it to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Strictness {
    /// For `run`: it is refused.
    Run,
    /// For `run --without-sandbox`: only a user that cannot be had is.
    RunWithoutSandbox,
    /// For `check`, which may be on another machine or run by another user: it gets a warning.
    Check { without_sandbox: bool },
}

#[derive(PartialEq)]
pub(crate) struct Task {
    pub(crate) service: Rc<Service>,
    pub(super) on_failure: Vec<Rc<Task>>,
    pub(super) on_success: Vec<Rc<Task>>,
    /// Those of the service and of the ones that follow it.
    pub(crate) problems: Vec<Diagnostic>,
}

impl Task {
    pub(super) fn of_plain_command(name: &str, words: &[OsString]) -> Self {
        Self::alone(Service::of_plain_command(name, words), Vec::new())
    }

    fn alone(service: Service, problems: Vec<Diagnostic>) -> Self {
        Self {
            service: service.into(),
            on_failure: Vec::new(),
            on_success: Vec::new(),
            problems,
        }
    }

    pub(crate) fn find(
        name: &str,
        search_path: &SearchPath,
        strictness: Strictness,
    ) -> Result<Self, LoadError> {
        Loader {
            search_path,
            strictness,
            chain: Vec::new(),
            handlers: 0,
        }
        .load(name)
    }
}

struct Loader<'a> {
    search_path: &'a SearchPath,
    strictness: Strictness,
    /// The services that lead to the one being loaded, by their templates' names.
    chain: Vec<String>,
    handlers: usize,
}

impl Loader<'_> {
    fn load(&mut self, name: &str) -> Result<Task, LoadError> {
        let mut service = Service::find(name, self.search_path)?;
        let mut problems = std::mem::take(&mut service.warnings);
        problems.extend(self.excess_power(&service));
        if problems
            .iter()
            .any(|problem| problem.severity() == Severity::Error)
        {
            return Err(LoadError::new(problems).because(Absence::Refused));
        }
        problems.extend(missing_files(&service));

        let mut task = Task::alone(service, problems);
        let service = task.service.clone();
        self.chain.push(family(name));
        for (names, list) in [
            (&service.on_failure, &mut task.on_failure),
            (&service.on_success, &mut task.on_success),
        ] {
            for name in names {
                match self.load_handler(name) {
                    Ok(None) => {}
                    Ok(Some(mut handler)) => {
                        task.problems.append(&mut handler.problems);
                        list.push(handler.into());
                    }
                    // The job matters more than the news of how it went.
                    Err(error) => {
                        let message = format!(
                            "`{name}` does not load, and will not follow this service's runs"
                        );
                        task.problems
                            .push(service.file.report(Severity::Warning, message));
                        task.problems.extend_from_slice(error.diagnostics());
                    }
                }
            }
        }
        self.chain.pop();
        Ok(task)
    }

    /// A drop-in for all services gives a handler itself for a handler, and there the chain ends.
    fn load_handler(&mut self, name: &str) -> Result<Option<Task>, LoadError> {
        if self.chain.len() > 1 && self.chain[1..].contains(&family(name)) || self.chain[0] == name
        {
            return Ok(None);
        }
        self.handlers += 1;
        if self.handlers > MOST_HANDLERS {
            return Err(LoadError::of(
                name.as_ref(),
                format!("one timer may lead to {MOST_HANDLERS} other services at most"),
            ));
        }
        self.load(name).map(Some)
    }

    fn excess_power(&self, service: &Service) -> Vec<Diagnostic> {
        let (of_sandbox, of_user, is_waived) = match self.strictness {
            Strictness::Run => (Severity::Error, Severity::Error, false),
            Strictness::RunWithoutSandbox => (Severity::Warning, Severity::Error, true),
            Strictness::Check { without_sandbox } => {
                (Severity::Warning, Severity::Warning, without_sandbox)
            }
        };
        let sandbox = service.sandbox.iter().map(|(key, place)| {
            let message = match is_waived {
                true => format!("`{key}=` has no effect here: there is no sandbox"),
                false => format!("`{key}=` cannot be enforced here, so the service starts only under `--without-sandbox`"),
            };
            place.report(of_sandbox, message)
        });
        let user = Credentials::find(&service.process).err();
        sandbox
            .chain(user.map(|failure| service.file.report(of_user, failure.cause)))
            .collect()
    }
}

fn family(name: &str) -> String {
    Name::service(name)
        .template()
        .unwrap_or_else(|| name.to_owned())
}

/// Says now what would otherwise show at three in the morning. The files may yet appear.
fn missing_files(service: &Service) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for command in Step::ALL.iter().flat_map(|&step| service.commands(step)) {
        if !command.may_fail && !program::exists(&command.program, Some(&service.process)) {
            found.push(format!(
                "cannot find the command {}",
                command.program.display()
            ));
        }
    }
    for file in &service.process.environment_files {
        let outcome = environment::preview_files(file, &mut |warning| found.push(warning));
        found.extend(outcome.err().map(|failure| failure.cause));
    }
    found
        .into_iter()
        .map(|message| service.file.report(Severity::Warning, message))
        .collect()
}
