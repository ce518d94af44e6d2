//! Reads a service from its files.

use std::path::Path;

use super::command_line::CommandLine;
use super::ending::{Ending, parse_signal};
use super::limits::Limit;
use super::process;
use super::unenforced;
use super::unit::{KeepRuntimeFolders, KillMode, Kind, RestartWhen, Service, Step};
use crate::host::account::Account;
use crate::parse_error::ParseError;
use crate::span::TimeSpan;
use crate::syntax::values::{parse_boolean, parse_choice, parse_number};
use crate::unit_file::diagnostic::{Absence, LoadError};
use crate::unit_file::name::Name;
use crate::unit_file::problems::Problems;
use crate::unit_file::reader::{Draft, Reader, Setting};
use crate::unit_file::search::SearchPath;
use crate::unit_file::specifier::Specifiers;

const KEYS: &str = "Type SuccessExitStatus TimeoutSec TimeoutStartSec TimeoutStopSec RuntimeMaxSec \
    KillMode KillSignal Restart RestartSec RestartPreventExitStatus RestartForceExitStatus \
    PermissionsStartOnly RuntimeDirectoryPreserve";

impl Service {
    pub(crate) fn find(name: &str, search_path: &SearchPath) -> Result<Self, LoadError> {
        if !name.ends_with(".service") {
            return Err(
                LoadError::of(Path::new(name), "only a service can be started here")
                    .because(Absence::Missing),
            );
        }
        let name = Name::service(name);
        let files = search_path.find(name, None)?;
        let mut reader = new_reader(name, &files.main);
        reader.read_files(&files);
        finish(reader)
    }

    #[cfg(test)]
    pub(super) fn parse(name: &str, bytes: &[u8]) -> Result<Self, LoadError> {
        let mut reader = new_reader(Name::service(name), Path::new(name));
        reader.read(Path::new(name), crate::syntax::text::decode(bytes));
        finish(reader)
    }
}

struct ServiceDraft {
    service: Service,
    /// `PermissionsStartOnly=`, the old way to put `+` before all commands but `ExecStart=`.
    restricts_only_start: bool,
}

fn new_reader<'a>(name: Name<'a>, file: &'a Path) -> Reader<'a, ServiceDraft> {
    let draft = ServiceDraft {
        service: Service::new(name.whole, file),
        restricts_only_start: false,
    };
    Reader::new(draft, Specifiers { name, file })
}

fn finish(reader: Reader<'_, ServiceDraft>) -> Result<Service, LoadError> {
    let (mut service, mut problems) = (reader.draft.service, reader.problems);
    let fault = match service.commands(Step::Start).len() {
        _ if problems.has_errors() => None,
        0 if !reader.has_own_section => {
            Some("the unit has no command; add a `[Service]` section with `ExecStart=`")
        }
        0 => Some("the unit has no command; add `ExecStart=` to `[Service]`"),
        2.. if service.kind != Kind::Oneshot => Some(
            "several `ExecStart=` commands need `Type=oneshot`; to replace one, put an empty `ExecStart=` first",
        ),
        _ => None,
    };
    fault.inspect(|&fault| problems.error(&service.file, fault.to_owned()));
    if service.kind == Kind::Oneshot && service.longest_run != TimeSpan::INFINITY {
        problems.no_effect(
            &service.file,
            "RuntimeMaxSec=",
            "`Type=oneshot` takes `TimeoutStartSec=`",
        );
    }
    if reader.draft.restricts_only_start {
        let others = service
            .commands
            .iter_mut()
            .filter(|(step, _)| **step != Step::Start);
        for command in others.flat_map(|(_, commands)| commands) {
            (command.keeps_user, command.is_unrestricted) = (true, true);
        }
    }
    // Even without its sandbox, a job that asks for a throwaway user must not get the runner's.
    if service.sandbox.contains_key("DynamicUser") && Account::own().uid.is_root() {
        const NOBODY: &str = "65534";
        let process = &mut service.process;
        if process.user.as_deref().and_then(Account::find).is_none() {
            (process.user, process.group) = (Some(NOBODY.to_owned()), None);
        }
    }
    service.warnings = problems.finish()?;
    Ok(service)
}

impl Draft for ServiceDraft {
    const SECTION: &'static str = "Service";

    fn keys() -> impl Iterator<Item = &'static str> {
        let lists = [KEYS, process::KEYS]
            .into_iter()
            .flat_map(|keys| keys.split(' '));
        lists
            .chain(Step::ALL.map(Step::key))
            .chain(Limit::keys())
            .chain(unenforced::sandbox_keys())
    }

    fn is_vital(key: &str) -> bool {
        let slips = ["User", "Group", "NoNewPrivileges"]
            .iter()
            .any(|vital| vital.eq_ignore_ascii_case(key));
        slips || unenforced::is_sandbox_key(key)
    }

    fn assign(
        &mut self,
        setting: &Setting<'_>,
        problems: &mut Problems,
    ) -> Result<bool, ParseError> {
        let (
            &Setting {
                key,
                value,
                place,
                specifiers,
            },
            service,
        ) = (setting, &mut self.service);
        if let Some(step) = Step::ALL.into_iter().find(|step| step.key() == key) {
            let (new, warnings) = CommandLine::parse(value, specifiers)?;
            warnings
                .into_iter()
                .for_each(|warning| problems.warn(place, || warning));
            let commands = service.commands.entry(step).or_default();
            if value.is_empty() {
                commands.clear();
            }
            commands.extend(new);
            return Ok(true);
        }
        let mut no_effect = |reason| problems.no_effect(place, &format!("{key}={value}"), reason);
        match (key, value) {
            ("Type", "notify" | "notify-reload" | "dbus") => {
                no_effect("nothing waits for a job to be ready, so it runs as `exec`");
                service.kind = Kind::Exec;
            }
            ("Type", "forking") => {
                return Err(ParseError::new(
                    "what a job leaves in the background is ended with it",
                )
                .with_hint("run it in the foreground, with `Type=oneshot`".to_owned()));
            }
            ("Type", _) => {
                let kinds = [
                    ("oneshot", Kind::Oneshot),
                    ("simple", Kind::Simple),
                    ("exec", Kind::Exec),
                    ("idle", Kind::Simple),
                ];
                service.kind = parse_choice(value, &kinds)?;
            }
            ("SuccessExitStatus", _) => Ending::extend_list(&mut service.successes, value)?,
            ("TimeoutSec", _) => {
                service.stop_timeout = parse_timeout(value)?;
                service.start_timeout = Some(service.stop_timeout);
            }
            ("TimeoutStartSec", _) => service.start_timeout = Some(parse_timeout(value)?),
            ("TimeoutStopSec", _) => service.stop_timeout = parse_timeout(value)?,
            ("RuntimeMaxSec", _) => service.longest_run = parse_timeout(value)?,
            ("KillMode", _) => {
                let modes = [
                    ("control-group", KillMode::Group),
                    ("mixed", KillMode::Mixed),
                    ("process", KillMode::Process),
                    ("none", KillMode::Process),
                ];
                service.kill_mode = parse_choice(value, &modes)?;
            }
            ("KillSignal", _) => service.kill_signal = parse_signal(value)?,
            ("Restart", "always") => {
                no_effect("a job that succeeds waits for its timer, so it acts as `on-failure`");
                service.restart.when = RestartWhen::Failure;
            }
            ("Restart", "on-success" | "on-watchdog") => {
                no_effect("a job is restarted only if it fails by itself");
                service.restart.when = RestartWhen::Never;
            }
            ("Restart", _) => {
                use RestartWhen::{Failure, Never, Signal, SignalOrTimeout};
                let cases = [
                    ("no", Never),
                    ("on-failure", Failure),
                    ("on-abnormal", SignalOrTimeout),
                    ("on-abort", Signal),
                ];
                service.restart.when = parse_choice(value, &cases)?;
            }
            ("RestartSec", _) => service.restart.delay = value.parse()?,
            ("RestartPreventExitStatus", _) => {
                Ending::extend_list(&mut service.restart.never_after, value)?
            }
            ("RestartForceExitStatus", _) => {
                Ending::extend_list(&mut service.restart.always_after, value)?
            }
            ("PermissionsStartOnly", _) => self.restricts_only_start = parse_boolean(value)?,
            ("RuntimeDirectoryPreserve", _) => {
                service.keeps_runtime_folders = match value {
                    "restart" => KeepRuntimeFolders::ForRestart,
                    _ if parse_boolean(value)? => KeepRuntimeFolders::Always,
                    _ => KeepRuntimeFolders::Never,
                };
            }
            // This is what happens here anyway.
            ("RemainAfterExit", _) if !parse_boolean(value)? => {}
            _ if service.process.assign(setting)? => {}
            _ if unenforced::assign_sandbox(&mut service.sandbox, setting) => {}
            _ => match unenforced::why_without_effect(key) {
                Some(reason) => problems.no_effect(place, &format!("{key}="), reason),
                None => return self.assign_start_limit(key, value),
            },
        }
        Ok(true)
    }

    fn assign_in_unit_section(
        &mut self,
        setting: &Setting<'_>,
        _: &mut Problems,
    ) -> Result<bool, ParseError> {
        let &Setting {
            key,
            value,
            specifiers,
            ..
        } = setting;
        let list = match key {
            "OnFailure" => &mut self.service.on_failure,
            "OnSuccess" => &mut self.service.on_success,
            _ => {
                return Ok(self.assign_start_limit(key, value)?
                    || self.service.conditions.assign(key, value, specifiers)?);
            }
        };
        // Backslashes belong to unit names, so these words have no escapes.
        for word in value.split_whitespace() {
            let name = specifiers.name.parse_other(&specifiers.expand(word)?)?;
            list.extend((!list.contains(&name)).then_some(name));
        }
        Ok(true)
    }
}

impl ServiceDraft {
    /// These have moved from `[Service]` to `[Unit]`, and are found in both.
    fn assign_start_limit(&mut self, key: &str, value: &str) -> Result<bool, ParseError> {
        let restart = &mut self.service.restart;
        match key {
            "StartLimitIntervalSec" | "StartLimitInterval" => restart.interval = value.parse()?,
            "StartLimitBurst" => restart.burst = parse_number(value, 0..=u32::MAX as usize)?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// Zero is the old way to write `infinity`.
fn parse_timeout(value: &str) -> Result<TimeSpan, ParseError> {
    let span = value.parse()?;
    Ok(if span == TimeSpan::ZERO {
        TimeSpan::INFINITY
    } else {
        span
    })
}
