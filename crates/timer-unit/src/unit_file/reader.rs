//! Hands the lines of a unit's files to its kind, and reports those that nothing takes.

use std::borrow::Cow;
use std::iter;
use std::path::Path;

use super::diagnostic::Place;
use super::problems::Problems;
use super::search::UnitFiles;
use super::specifier::Specifiers;
use crate::hint;
use crate::parse_error::{ParseError, Quoted};
use crate::syntax::lines::{Statement, logical_lines};
use crate::syntax::text::{self, TextError};

/// A `Key=value` line.
pub(crate) struct Setting<'a> {
    pub(crate) key: &'a str,
    pub(crate) value: &'a str,
    pub(crate) place: &'a Place,
    pub(crate) specifiers: &'a Specifiers<'a>,
}

/// A unit in the making. The `assign` methods return whether they know the key.
pub(crate) trait Draft {
    /// The section that is particular to the kind, such as `Timer`.
    const SECTION: &'static str;

    /// The keys of that section.
    fn keys() -> impl Iterator<Item = &'static str>;

    fn assign(
        &mut self,
        setting: &Setting<'_>,
        problems: &mut Problems,
    ) -> Result<bool, ParseError>;

    fn assign_in_unit_section(
        &mut self,
        setting: &Setting<'_>,
        problems: &mut Problems,
    ) -> Result<bool, ParseError>;

    /// Whether the unit must not run without `key`, should that be misspelt or misplaced.
    fn is_vital(_key: &str) -> bool {
        false
    }
}

/// Keys of `[Unit]` and `[Install]` that ask nothing of whoever runs the unit.
const DESCRIPTIVE: &str = "Description Documentation SourcePath WantedBy RequiredBy UpheldBy Also";

/// The other keys of those sections, by why they do nothing unless the kind of unit takes them.
const WITHOUT_EFFECT: [(&str, &str); 4] = [
    ("After Before", "units are not ordered"),
    (
        "Requires Requisite Wants BindsTo BindTo Upholds Conflicts PartOf RequiresMountsFor \
         WantsMountsFor PropagatesReloadTo ReloadPropagatedFrom PropagatesStopTo \
         StopPropagatedFrom JoinsNamespaceOf DefaultDependencies StopWhenUnneeded",
        "units do not depend on each other",
    ),
    (
        "OnFailure OnSuccess OnFailureJobMode OnSuccessJobMode OnFailureIsolate RefuseManualStart \
         RefuseManualStop AllowIsolate IgnoreOnIsolate JobTimeoutSec JobRunningTimeoutSec \
         JobTimeoutAction JobTimeoutRebootArgument StartLimitIntervalSec StartLimitInterval \
         StartLimitBurst StartLimitAction FailureAction SuccessAction FailureActionExitStatus \
         SuccessActionExitStatus RebootArgument CollectMode SurviveFinalKillSignal",
        "it needs a service manager",
    ),
    ("Alias DefaultInstance", "units are not installed"),
];

/// Whether `key` is among the words of `list`.
pub(crate) fn is_listed(key: &str, list: &str) -> bool {
    list.split(' ').any(|known| known == key)
}

/// What `table` has beside the list that `key` is in.
pub(crate) fn reason_for(key: &str, table: &[(&str, &'static str)]) -> Option<&'static str> {
    table
        .iter()
        .find_map(|&(keys, reason)| is_listed(key, keys).then_some(reason))
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    NoneYet,
    /// The draft's `SECTION`.
    Own,
    Unit,
    Install,
    /// `[X-…]`, which is for other programs.
    Private,
    Unknown,
}

pub(crate) struct Reader<'a, D> {
    pub(crate) draft: D,
    pub(crate) problems: Problems,
    pub(crate) has_own_section: bool,
    specifiers: Specifiers<'a>,
}

impl<'a, D: Draft> Reader<'a, D> {
    pub(crate) fn new(draft: D, specifiers: Specifiers<'a>) -> Self {
        Self {
            draft,
            problems: Problems::default(),
            has_own_section: false,
            specifiers,
        }
    }

    pub(crate) fn read_files(&mut self, files: &UnitFiles) {
        for file in iter::once(&files.main).chain(&files.drop_ins) {
            self.read(file, text::read(file).map(Cow::Owned));
        }
    }

    /// Applies one file, on top of those before it.
    pub(crate) fn read(&mut self, path: &Path, text: Result<Cow<'_, str>, TextError>) {
        let mut place = Place::file(path);
        let text = match text {
            Ok(text) => text,
            Err(error) => return self.problems.error(&place, error.to_string()),
        };
        let mut section = Section::NoneYet;
        for (number, line) in logical_lines(&text) {
            place.line = Some(number);
            match (Statement::of(&line), section) {
                _ if self.problems.has_too_many_errors() => return,
                (Statement::Section(name), _) => section = self.enter(&place, name),
                (Statement::UnclosedSection, _) => section = self.enter_unclosed(&place, &line),
                (_, Section::Private) => {}
                (Statement::Assignment { key, value }, _) => {
                    self.assign(&place, section, key, value)
                }
                (Statement::Other, Section::Own) => self.refuse_line(&place, &line),
                (Statement::Other, _) => self.ignore_line(&place, section, &line),
            }
        }
    }

    fn enter(&mut self, place: &Place, name: &str) -> Section {
        match name {
            "Unit" => Section::Unit,
            "Install" => Section::Install,
            _ if name == D::SECTION => {
                self.has_own_section = true;
                Section::Own
            }
            _ if name.starts_with("X-") => Section::Private,
            _ => {
                self.problems.warn(place, || {
                    let meant = hint::closest(name, [D::SECTION, "Unit", "Install"]);
                    ParseError::new(format!("the section {} is ignored", Quoted(name)))
                        .with_hint(meant.map(|name| format!("write `[{name}]`")))
                        .to_string()
                });
                Section::Unknown
            }
        }
    }

    /// Reports a bad header, and goes on as was probably meant so that one slip is one error.
    fn enter_unclosed(&mut self, place: &Place, line: &str) -> Section {
        let name = line[1..].split([']', ' ']).next().unwrap_or_default();
        let header = format!("[{name}]");
        let (line, header) = (Quoted(line), Quoted(&header));
        let message = format!("{line} is no section header; write {header} alone on its line");
        self.problems.error(place, message);
        self.enter(place, name)
    }

    fn refuse_line(&mut self, place: &Place, line: &str) {
        let with_equals = line.split_once([':', ' ', '\t']).and_then(|(key, value)| {
            let setting = format!("{key}={}", value.trim());
            Self::is_own(key).then(|| format!("write {}", Quoted(&setting)))
        });
        let error = ParseError::new(format!("{} is not of the form `Key=value`", Quoted(line)));
        let hint = with_equals.or_else(|| hint::for_cron_line(line));
        self.problems
            .error(place, error.with_hint(hint).to_string());
    }

    fn ignore_line(&mut self, place: &Place, section: Section, line: &str) {
        let why = match section {
            Section::NoneYet => "outside a section",
            Section::Unknown => return,
            _ => "for want of a `=`",
        };
        self.problems.warn(place, || {
            let cause = format!("{} is ignored {why}", Quoted(line));
            ParseError::new(cause)
                .with_hint(hint::for_cron_line(line))
                .to_string()
        });
    }

    fn assign(&mut self, place: &Place, section: Section, key: &str, value: &str) {
        let (specifiers, problems) = (&self.specifiers, &mut self.problems);
        let setting = Setting {
            key,
            value,
            place,
            specifiers,
        };
        let taken = match section {
            _ if key.starts_with("X-") => return,
            Section::Unit | Section::Install if is_listed(key, DESCRIPTIVE) => return,
            Section::Own | Section::Unit if text::is_garbled(value) => {
                Err(ParseError::new("it is not UTF-8")
                    .with_hint("save the file as UTF-8".to_owned()))
            }
            Section::Own => self.draft.assign(&setting, problems),
            Section::Unit => self.draft.assign_in_unit_section(&setting, problems),
            _ => Ok(false),
        };
        match taken {
            Ok(true) => {}
            Ok(false) => self.report_unused(place, section, key, value),
            Err(_) if value.is_empty() => {
                problems.warn(place, || {
                    format!("the empty `{key}=` is ignored, and any earlier value stays")
                });
            }
            Err(error) => {
                let key = Quoted(&format!("{key}=")).to_string();
                problems.error(place, format!("bad {key} value {}: {error}", Quoted(value)));
            }
        }
    }

    fn report_unused(&mut self, place: &Place, section: Section, key: &str, value: &str) {
        let is_general = matches!(section, Section::Unit | Section::Install);
        let reason = reason_for(key, &WITHOUT_EFFECT);
        let is_condition = key.starts_with("Condition") || key.starts_with("Assert");
        let message = || match key {
            _ if Self::is_own(key) || D::is_vital(key) && section != Section::Own => {
                format!("`{key}=` is ignored outside `[{}]`", D::SECTION)
            }
            _ if reason.is_some() || is_condition => {
                format!("{} is ignored outside `[Unit]`", Quoted(&format!("{key}=")))
            }
            _ => {
                let general = WITHOUT_EFFECT
                    .iter()
                    .map(|&(keys, _)| keys)
                    .chain([DESCRIPTIVE]);
                let meant = match is_general {
                    true => hint::closest(key, general.flat_map(|keys| keys.split(' '))),
                    false => hint::closest(key, D::keys()),
                };
                ParseError::new(format!("the unknown key {} is ignored", Quoted(key)))
                    .with_hint(meant.map(|key| format!("did you mean `{key}=`?")))
                    .to_string()
            }
        };
        match (section, reason) {
            _ if D::is_vital(key) => self.problems.error(
                place,
                format!("the job would have too much power, since {}", message()),
            ),
            (_, Some(reason)) if is_general => {
                self.problems.no_effect(place, &format!("{key}="), reason)
            }
            (Section::Own, _) if hint::for_cron_line(key).is_some() => self.refuse_line(place, key),
            (Section::NoneYet | Section::Unknown, _) if !Self::is_own(key) => {
                self.ignore_line(place, section, &format!("{key}={value}"));
            }
            _ => self.problems.warn(place, message),
        }
    }

    fn is_own(key: &str) -> bool {
        D::keys().any(|known| known == key)
    }
}
