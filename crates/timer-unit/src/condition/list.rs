//! A unit's conditions and assertions, and how they combine.

use std::fmt;
use std::path::Path;

use super::{machine, paths};
use crate::hint;
use crate::parse_error::{ParseError, Quoted};
use crate::syntax::values::parse_absolute_path;
use crate::unit_file::specifier::Specifiers;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Conditions(Vec<Condition>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Condition {
    is_assertion: bool,
    /// The key without `Condition` or `Assert`.
    test: String,
    /// Written with `|`: one of these is enough.
    is_alternative: bool,
    is_negated: bool,
    argument: String,
}

/// Why a unit does not start.
#[derive(Debug)]
pub(crate) struct Unmet {
    /// An unmet assertion is a failure, and an unmet condition is not.
    pub(crate) is_assertion: bool,
    settings: Vec<String>,
}

impl Conditions {
    /// Takes a line of `[Unit]`, and returns whether it was a condition or an assertion.
    pub(crate) fn assign(
        &mut self,
        key: &str,
        value: &str,
        specifiers: &Specifiers<'_>,
    ) -> Result<bool, ParseError> {
        let Some((is_assertion, test)) = split_key(key) else {
            return Ok(false);
        };
        if value.is_empty() {
            self.0.retain(|other| other.is_assertion != is_assertion);
            return Ok(true);
        }
        let (is_alternative, value) = take_mark(value, '|');
        let (is_negated, value) = take_mark(value, '!');
        let condition = Condition {
            is_assertion,
            test: test.to_owned(),
            is_alternative,
            is_negated,
            argument: specifiers.expand(value)?.into_owned(),
        };
        if paths::test_named(test).is_some() {
            parse_absolute_path(&condition.argument)?;
        } else {
            // Trying it shows a bad argument now, rather than at the first run.
            condition.try_on_machine()?;
        }
        self.0.push(condition);
        Ok(true)
    }

    /// Tests them now, the conditions first.
    pub(crate) fn test(&self) -> Result<(), Unmet> {
        for is_assertion in [false, true] {
            let group = |is_alternative| {
                let is_member = move |it: &&Condition| {
                    (it.is_assertion, it.is_alternative) == (is_assertion, is_alternative)
                };
                self.0.iter().filter(is_member)
            };
            let settings: Vec<_> = match group(false).find(|it| !it.holds()) {
                Some(unmet) => vec![unmet.to_string()],
                None if group(true).any(Condition::holds) => continue,
                None => group(true).map(Condition::to_string).collect(),
            };
            if !settings.is_empty() {
                return Err(Unmet {
                    is_assertion,
                    settings,
                });
            }
        }
        Ok(())
    }
}

fn split_key(key: &str) -> Option<(bool, &str)> {
    let assertion = || Some((true, key.strip_prefix("Assert")?));
    key.strip_prefix("Condition")
        .map(|test| (false, test))
        .or_else(assertion)
}

fn take_mark(value: &str, mark: char) -> (bool, &str) {
    value
        .strip_prefix(mark)
        .map_or((false, value), |rest| (true, rest.trim_start()))
}

impl Condition {
    fn holds(&self) -> bool {
        let outcome = match paths::test_named(&self.test) {
            Some(test) => Ok(test(Path::new(&self.argument))),
            None => self.try_on_machine(),
        };
        outcome == Ok(!self.is_negated)
    }

    fn try_on_machine(&self) -> Result<bool, ParseError> {
        if let Some((_, test)) = machine::TESTS.iter().find(|(name, _)| *name == self.test) {
            return test(&self.argument);
        }
        // Ignoring it would run a job that its file holds back.
        let known = paths::TESTS
            .map(|(name, _)| name)
            .into_iter()
            .chain(machine::TESTS.map(|(name, _)| name));
        let hint = hint::closest(&self.test, known)
            .map(|test| format!("did you mean `{}{test}=`?", self.kind()));
        Err(ParseError::new("there is no such test here").with_hint(hint))
    }

    fn kind(&self) -> &'static str {
        if self.is_assertion {
            "Assert"
        } else {
            "Condition"
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let not = if self.is_negated { "!" } else { "" };
        Quoted(&format!(
            "{}{}={not}{}",
            self.kind(),
            self.test,
            self.argument
        ))
        .fmt(f)
    }
}

impl fmt::Display for Unmet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.settings[..] {
            [setting] => write!(f, "{setting} is not met"),
            settings => write!(f, "none of {} is met", settings.join(", ")),
        }
    }
}
