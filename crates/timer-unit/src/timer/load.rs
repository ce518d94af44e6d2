//! Reads a timer from its files.

use std::path::Path;

use super::settings::Key;
use super::trigger::Trigger;
use super::unit::TimerUnit;
use crate::hint;
use crate::parse_error::ParseError;
use crate::syntax::text;
use crate::syntax::values::parse_boolean;
use crate::unit_file::diagnostic::{LoadError, Place};
use crate::unit_file::name::Name;
use crate::unit_file::problems::Problems;
use crate::unit_file::reader::{Draft, Reader, Setting};
use crate::unit_file::search::{SearchPath, unit_name};
use crate::unit_file::specifier::Specifiers;

impl TimerUnit {
    /// Reads the unit at `path`, with the drop-ins beside it and beside any file that it links to.
    ///
    /// If `NAME@INSTANCE.timer` does not exist, its template `NAME@.timer` is read. The template
    /// itself loads too, but may not be [runnable](Self::runnable).
    ///
    /// # Errors
    ///
    /// The unit is masked, a file cannot be read or is over 1 MiB, a value is bad, or there is no
    /// trigger.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        let path = path.as_ref();
        Self::find(path, &SearchPath::default().around(path))
    }

    pub(crate) fn find(path: &Path, search_path: &SearchPath) -> Result<Self, LoadError> {
        let name = Name::timer(unit_name(path)?);
        let files = search_path.find(name, Some(path))?;
        let mut reader = new_reader(name, &files.main);
        reader.read_files(&files);
        finish(reader, &files.main)
    }

    /// Reads a unit called `name`, such as `backup.timer`, from `text`.
    ///
    /// # Errors
    ///
    /// The text is over 1 MiB, a value is bad, or there is no trigger.
    pub fn parse(name: &str, text: &str) -> Result<Self, LoadError> {
        let path = Path::new(name);
        let mut reader = new_reader(Name::timer(unit_name(path)?), path);
        reader.read(path, text::decode(text.as_bytes()));
        finish(reader, path)
    }
}

struct TimerDraft {
    unit: TimerUnit,
    has_named_job: bool,
    /// What `Requires=` and its like name. Whether that is the job shows only at the end.
    wanted: Vec<(Place, String, String)>,
}

fn new_reader<'a>(name: Name<'a>, file: &'a Path) -> Reader<'a, TimerDraft> {
    let draft = TimerDraft {
        unit: TimerUnit::without_triggers(name.whole.to_owned(), [name.stem, ".service"].concat()),
        has_named_job: false,
        wanted: Vec::new(),
    };
    Reader::new(draft, Specifiers { name, file })
}

fn finish(reader: Reader<'_, TimerDraft>, file: &Path) -> Result<TimerUnit, LoadError> {
    let (
        TimerDraft {
            mut unit, wanted, ..
        },
        mut problems,
    ) = (reader.draft, reader.problems);
    for (place, key, other) in wanted {
        if other == unit.settings.unit {
            unit.starts_job = true;
        } else {
            let reason = "a timer starts no unit but its own service";
            problems.no_effect(&place, &format!("{key}={}", other.escape_debug()), reason);
        }
    }
    let has_trigger = !unit.triggers.is_empty()
        || unit.unfilled.is_some()
        || unit.settings.on_clock_change
        || unit.settings.on_timezone_change;
    if !problems.has_errors() && !has_trigger {
        let missing = match reader.has_own_section {
            true => "a line such as `OnCalendar=daily` to `[Timer]`",
            false => "a `[Timer]` section with a line such as `OnCalendar=daily`",
        };
        problems.error(
            &Place::file(file),
            format!("the unit has no trigger; add {missing}"),
        );
    }
    unit.warnings = problems.finish()?;
    Ok(unit)
}

impl Draft for TimerDraft {
    const SECTION: &'static str = "Timer";

    fn keys() -> impl Iterator<Item = &'static str> {
        Key::names()
    }

    fn assign(
        &mut self,
        setting: &Setting<'_>,
        problems: &mut Problems,
    ) -> Result<bool, ParseError> {
        let &Setting {
            value,
            place,
            specifiers,
            ..
        } = setting;
        let Some(key) = Key::named(setting.key) else {
            return Ok(false);
        };
        let unit = &mut self.unit;
        match key {
            Key::Calendar | Key::Monotonic(_) if value.is_empty() => {
                unit.triggers.clear();
                unit.places.clear();
            }
            Key::Unit if self.has_named_job => {
                problems.warn(place, || {
                    "only the first `Unit=` counts, so this one is ignored".into()
                });
            }
            Key::Calendar | Key::Monotonic(_) | Key::Unit
                if specifiers.lack_instance_for(value) =>
            {
                unit.unfilled = Some(place.clone());
            }
            // A `%` may be in a trailing comment, or in a cron line's command.
            Key::Calendar => {
                let value = specifiers
                    .expand(value)
                    .map_err(|error| error.with_hint(hint::for_calendar(value)))?;
                unit.add_trigger(Trigger::Calendar(value.parse()?), place.clone());
            }
            Key::Monotonic(origin) => {
                let value = specifiers
                    .expand(value)
                    .map_err(|error| error.with_hint(hint::for_span(value)))?;
                unit.add_trigger(Trigger::Monotonic(origin, value.parse()?), place.clone());
            }
            Key::Accuracy => (unit.settings.accuracy, unit.names_accuracy) = (value.parse()?, true),
            Key::Span(field) => *field(&mut unit.settings) = value.parse()?,
            Key::Boolean(field) => *field(&mut unit.settings) = parse_boolean(value)?,
            Key::Unit if value.ends_with(".timer") => {
                return Err(ParseError::new("a timer cannot activate a timer"));
            }
            Key::Unit => {
                unit.settings.unit = specifiers.name.parse_other(&specifiers.expand(value)?)?;
                self.has_named_job = true;
            }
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
            place,
            specifiers,
        } = setting;
        if !matches!(key, "Requires" | "Wants" | "BindsTo") {
            return self.unit.conditions.assign(key, value, specifiers);
        }
        for word in value.split_whitespace() {
            // What is no unit's name is not the job's either, and is reported as such.
            let other = specifiers
                .expand(word)
                .and_then(|word| specifiers.name.parse_other(&word));
            self.wanted.push((
                place.clone(),
                key.to_owned(),
                other.unwrap_or_else(|_| word.to_owned()),
            ));
        }
        Ok(true)
    }
}
