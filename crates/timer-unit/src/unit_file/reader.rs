//! Applies a unit's files line by line, and gathers their problems.

use std::path::Path;

use super::diagnostic::Place;
use super::name::Name;
use super::settings::{Key, parse_boolean, parse_unit_name};
use super::syntax::{Statement, logical_lines};
use super::{Diagnostic, LoadError, Settings, Severity, TimerUnit, Trigger};
use crate::hint;
use crate::parse_error::{ParseError, Quoted};

/// The largest file read, in bytes.
pub(super) const LARGEST_FILE: usize = 1 << 20;

/// How many problems of each severity are listed. A wrong file would have one on every line.
const MOST_PROBLEMS: usize = 50;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    NoneYet,
    Timer,
    /// `[X-…]`, which is for other programs.
    Private,
    Other,
}

/// A unit in the making.
pub(super) struct Reader<'a> {
    path: &'a Path,
    name: Name<'a>,
    unit: TimerUnit,
    has_timer_section: bool,
    problems: Vec<Diagnostic>,
    warnings: usize,
    errors: usize,
}

impl<'a> Reader<'a> {
    /// Starts on the unit that `path` names.
    pub(super) fn new(path: &'a Path) -> Result<Self, LoadError> {
        let whole = path
            .file_name()
            .and_then(|name| name.to_str())
            .ok_or_else(|| {
                let message = "a unit needs a file name, in UTF-8".to_owned();
                LoadError(vec![Place::file(path).report(Severity::Error, message)])
            })?;
        let name = Name::new(whole);
        let unit = TimerUnit {
            name: whole.to_owned(),
            triggers: Vec::with_capacity(1),
            places: Vec::with_capacity(1),
            warnings: Vec::new(),
            unfilled: None,
            settings: Settings::new(name.service()),
        };
        Ok(Self {
            path,
            name,
            unit,
            has_timer_section: false,
            problems: Vec::new(),
            warnings: 0,
            errors: 0,
        })
    }

    pub(super) fn name(&self) -> &Name<'a> {
        &self.name
    }

    /// Applies one file, on top of those before it.
    pub(super) fn read(&mut self, path: &Path, bytes: &[u8]) {
        let mut place = Place::file(path);
        if bytes.len() > LARGEST_FILE {
            return self.error(&place, "the file is over 1 MiB".to_owned());
        }
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        if text.contains('\0') {
            return self.error(
                &place,
                "the file is not UTF-8 text: it has NUL bytes".to_owned(),
            );
        }
        let mut section = Section::NoneYet;
        for (number, line) in logical_lines(&text) {
            place.line = Some(number);
            match (Statement::of(&line), section) {
                _ if self.errors > MOST_PROBLEMS => return,
                (Statement::Section(name), _) => section = self.enter(&place, name),
                (Statement::UnclosedSection, _) => section = self.enter_unclosed(&place, &line),
                (Statement::Assignment { key, value }, Section::Timer) => {
                    self.assign(&place, key, value);
                }
                (Statement::Assignment { key, .. }, Section::NoneYet | Section::Other)
                    if Key::named(key).is_some() =>
                {
                    self.warn(&place, || format!("`{key}=` is ignored outside `[Timer]`"));
                }
                (Statement::Other, Section::Timer) => self.refuse_line(&place, &line),
                (_, Section::NoneYet) => self.warn(&place, || {
                    let cause = format!("{} is ignored outside a section", Quoted(&line));
                    ParseError::new(cause)
                        .with_hint(hint::for_cron_line(&line))
                        .to_string()
                }),
                _ => {}
            }
        }
    }

    fn enter(&mut self, place: &Place, name: &str) -> Section {
        match name {
            "Timer" => {
                self.has_timer_section = true;
                return Section::Timer;
            }
            "Unit" | "Install" => {}
            _ if name.starts_with("X-") => return Section::Private,
            _ if hint::closest(name, ["Timer"]).is_some() => self.warn(place, || {
                format!("the section {} is ignored; write `[Timer]`", Quoted(name))
            }),
            _ => {}
        }
        Section::Other
    }

    /// Reports a bad header, and goes on as was probably meant so that one slip is one error.
    fn enter_unclosed(&mut self, place: &Place, line: &str) -> Section {
        let name = line[1..].split([']', ' ']).next().unwrap_or_default();
        let header = format!("[{name}]");
        let (line, header) = (Quoted(line), Quoted(&header));
        self.error(
            place,
            format!("{line} is no section header; write {header} alone on its line"),
        );
        self.enter(place, name)
    }

    fn refuse_line(&mut self, place: &Place, line: &str) {
        let with_equals = line.split_once([':', ' ', '\t']).and_then(|(key, value)| {
            let setting = format!("{key}={}", value.trim());
            Key::named(key).map(|_| format!("write {}", Quoted(&setting)))
        });
        let error = ParseError::new(format!("{} is not of the form `Key=value`", Quoted(line)));
        let hint = with_equals.or_else(|| hint::for_cron_line(line));
        self.error(place, error.with_hint(hint).to_string());
    }

    fn assign(&mut self, place: &Place, name: &str, value: &str) {
        match Key::named(name) {
            Some(key) => {
                if let Err(error) = self.set(place, key, value) {
                    self.error(
                        place,
                        format!("bad `{name}=` value {}: {error}", Quoted(value)),
                    );
                }
            }
            None if name.starts_with("X-") => {}
            None if hint::for_cron_line(name).is_some() => self.refuse_line(place, name),
            None => self.warn(place, || {
                let cause = format!("the unknown key {} is ignored", Quoted(name));
                let hint = Key::resembling(name).map(|key| format!("did you mean `{key}=`?"));
                ParseError::new(cause).with_hint(hint).to_string()
            }),
        }
    }

    /// An empty value clears all triggers, or restores any other setting's default.
    fn set(&mut self, place: &Place, key: Key, value: &str) -> Result<(), ParseError> {
        let (unit, name) = (&mut self.unit, &self.name);
        let (settings, is_empty) = (&mut unit.settings, value.is_empty());
        let defaults = &mut Settings::new(String::new());
        match key {
            Key::Calendar | Key::Monotonic(_) if is_empty => {
                unit.triggers.clear();
                unit.places.clear();
            }
            Key::Calendar | Key::Monotonic(_) | Key::Unit if name.lacks_instance_for(value) => {
                unit.unfilled = Some(place.clone());
            }
            Key::Calendar | Key::Monotonic(_) => {
                // The `%` may be in a trailing comment, or in a cron line's command.
                let habit = || match key {
                    Key::Calendar => hint::for_calendar(value),
                    _ => hint::for_span(value),
                };
                let value = name
                    .expand(value)
                    .map_err(|error| error.with_hint(habit()))?;
                unit.triggers.push(match key {
                    Key::Monotonic(origin) => Trigger::Monotonic(origin, value.parse()?),
                    _ => Trigger::Calendar(value.parse()?),
                });
                unit.places.push(place.clone());
            }
            Key::Span(field) if is_empty => *field(settings) = *field(defaults),
            Key::Span(field) => *field(settings) = value.parse()?,
            Key::Boolean(field) if is_empty => *field(settings) = *field(defaults),
            Key::Boolean(field) => *field(settings) = parse_boolean(value)?,
            Key::Unit if is_empty => settings.unit = name.service(),
            Key::Unit => settings.unit = parse_unit_name(&name.expand(value)?)?,
        }
        Ok(())
    }

    pub(super) fn error(&mut self, place: &Place, message: String) {
        self.errors += 1;
        self.record(place, Severity::Error, self.errors, || message);
    }

    fn warn(&mut self, place: &Place, message: impl FnOnce() -> String) {
        self.warnings += 1;
        self.record(place, Severity::Warning, self.warnings, message);
    }

    fn record(
        &mut self,
        place: &Place,
        severity: Severity,
        count: usize,
        message: impl FnOnce() -> String,
    ) {
        let message = match count.checked_sub(MOST_PROBLEMS + 1) {
            None => message(),
            Some(0) => "too many to list; the rest are left out".to_owned(),
            Some(_) => return,
        };
        self.problems.push(place.report(severity, message));
    }

    pub(super) fn finish(mut self) -> Result<TimerUnit, LoadError> {
        let settings = &self.unit.settings;
        let has_trigger = !self.unit.triggers.is_empty()
            || self.unit.unfilled.is_some()
            || settings.on_clock_change
            || settings.on_timezone_change;
        if self.errors == 0 && !has_trigger {
            let missing = match self.has_timer_section {
                true => "a line such as `OnCalendar=daily` to `[Timer]`",
                false => "a `[Timer]` section with a line such as `OnCalendar=daily`",
            };
            self.error(
                &Place::file(self.path),
                format!("the unit has no trigger; add {missing}"),
            );
        }
        if self.errors > 0 {
            return Err(LoadError(self.problems));
        }
        self.unit.warnings = self.problems;
        Ok(self.unit)
    }
}
