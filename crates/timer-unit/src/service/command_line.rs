//! The value of `ExecStart=` and its like. No shell ever sees it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;

use serde::{Deserialize, Serialize};

use crate::parse_error::{ParseError, Quoted};
use crate::syntax::environment_file::is_variable_name;
use crate::syntax::words::{self, Word};
use crate::unit_file::specifier::Specifiers;

pub(crate) type Environment = BTreeMap<OsString, OsString>;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CommandLine {
    pub(crate) program: OsString,
    /// The first is the name that the program runs under.
    words: Vec<OsString>,
    /// `-`
    pub(crate) may_fail: bool,
    /// `+` or `!`
    pub(crate) keeps_user: bool,
    /// `+`
    pub(crate) is_unrestricted: bool,
    /// `:`
    is_literal: bool,
}

impl CommandLine {
    /// A program and its arguments, in which nothing is replaced.
    pub(crate) fn literal(words: &[OsString]) -> Self {
        Self {
            program: words.first().cloned().unwrap_or_default(),
            words: words.to_vec(),
            is_literal: true,
            ..Self::default()
        }
    }

    /// The commands in `value`, and a warning for each habit of the shell that will not work.
    pub(crate) fn parse(
        value: &str,
        specifiers: &Specifiers<'_>,
    ) -> Result<(Vec<Self>, Vec<String>), ParseError> {
        let words = words::split(value)?;
        let (mut commands, mut warnings) = (Vec::new(), Vec::new());
        for words in words.split(|word| word.written == ";") {
            if let Some((first, arguments)) = words.split_first() {
                let command = Self::of(first, arguments, specifiers)?;
                warnings.extend(arguments.iter().find_map(|word| command.shell_habit(word)));
                commands.push(command);
            }
        }
        if has_bare_date_format(value) {
            warnings.push(
                "each `%` in the format for `date` is replaced as a specifier; write `%%`".into(),
            );
        }
        Ok((commands, warnings))
    }

    fn of(
        first: &Word<'_>,
        arguments: &[Word<'_>],
        specifiers: &Specifiers<'_>,
    ) -> Result<Self, ParseError> {
        let program = first.text.trim_start_matches(['-', '+', '!', '@', ':']);
        let prefixes = &first.text[..first.text.len() - program.len()];
        let program = specifiers.expand(program)?;
        check_program(&program)?;
        let mut words = Vec::new();
        if !prefixes.contains('@') {
            words.push(OsString::from(&*program));
        }
        for word in arguments {
            let text = if word.written == "\\;" {
                ";"
            } else {
                &word.text
            };
            words.push(specifiers.expand(text)?.into_owned().into());
        }
        if words.is_empty() {
            return Err(ParseError::new(
                "`@` needs a name for the program to run under",
            ));
        }
        Ok(Self {
            program: program.into_owned().into(),
            words,
            may_fail: prefixes.contains('-'),
            // `!!` is only for kernels older than any that we run on.
            keeps_user: prefixes.contains('+') || prefixes.matches('!').count() == 1,
            is_unrestricted: prefixes.contains('+'),
            is_literal: prefixes.contains(':'),
        })
    }

    fn shell_habit(&self, word: &Word<'_>) -> Option<String> {
        let shown = Quoted(word.written);
        if matches!(
            word.written,
            "|" | "&&" | "||" | "&" | ">" | ">>" | "2>" | "2>&1" | ">/dev/null" | "#"
        ) {
            return Some(format!(
                "{shown} is passed as an argument, since no shell reads the line; for that, write `sh -c '…'`"
            ));
        }
        let name = whole_word_variable(&word.text).filter(|_| !self.is_literal)?;
        (!is_variable_name(name)).then(|| {
            format!("{shown} is left out, as a variable that is not set; write `${{NAME}}` inside a word, or `$$` for a dollar sign")
        })
    }

    /// The program's name and arguments, with variables replaced.
    pub(crate) fn expand(&self, environment: &Environment) -> Vec<OsString> {
        let value_of = |name: &str| {
            environment
                .get(OsStr::new(name))
                .map_or(OsStr::new(""), OsString::as_os_str)
        };
        let mut expanded = Vec::new();
        for word in &self.words {
            match word.to_str().filter(|_| !self.is_literal) {
                None => expanded.push(word.clone()),
                Some(text) => match whole_word_variable(text) {
                    Some(name) => {
                        let words = words::split_variable(value_of(name).as_encoded_bytes());
                        expanded.extend(words.into_iter().map(OsString::from_vec));
                    }
                    None => expanded.push(replace_braces(text, value_of)),
                },
            }
        }
        expanded
    }
}

/// `%Y`, `%m`, `%d` and `%H` are all specifiers, so such a format would be spoilt without an error.
fn has_bare_date_format(value: &str) -> bool {
    let is_word = |&(at, _): &(usize, &str)| !value[..at].ends_with(char::is_alphanumeric);
    let call = value.match_indices("date ").find(is_word);
    call.and_then(|(at, _)| value[at..].split_once('+'))
        .map(|(_, format)| format.trim_start_matches(['"', '\'', '\\']))
        .is_some_and(|format| format.starts_with('%') && !format.starts_with("%%"))
}

fn check_program(program: &str) -> Result<(), ParseError> {
    let (cause, hint) = match program {
        "" => ("it names no program", "write it right after any prefix"),
        _ if program.starts_with('|') => ("the prefix `|` needs a shell", "write `sh -c '…'`"),
        _ if program.starts_with('$') => ("the program cannot be a variable", "write its path"),
        _ if program.contains(char::is_control) => {
            ("the program's name has a control character", "remove it")
        }
        _ if program.starts_with('~') => ("only a shell knows `~`", "`%h` is the home folder"),
        _ if program.contains('/') && !program.starts_with('/') => (
            "the program's path is relative",
            "write it from `/`, or as a bare name",
        ),
        _ => return Ok(()),
    };
    Err(ParseError::new(cause).with_hint(hint.to_owned()))
}

/// The `NAME` of a word `$NAME`.
fn whole_word_variable(word: &str) -> Option<&str> {
    word.strip_prefix('$')
        .filter(|name| !name.starts_with(['{', '$']))
}

/// Replaces `${NAME}` and `$$`. A shell's `${NAME:-default}` stays, for a shell that may follow.
fn replace_braces<'a>(mut text: &str, value_of: impl Fn(&str) -> &'a OsStr) -> OsString {
    let mut replaced = OsString::new();
    while let Some((before, after)) = text.split_once('$') {
        replaced.push(before);
        let Some(inside) = after.strip_prefix('{') else {
            replaced.push("$");
            text = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        let (name, rest) = inside.split_at(inside.find(['}', ':']).unwrap_or(inside.len()));
        match rest.strip_prefix('}') {
            Some(_) => replaced.push(value_of(name)),
            None => replaced.push(format!("${{{name}")),
        }
        text = rest.strip_prefix('}').unwrap_or(rest);
    }
    replaced.push(text);
    replaced
}
