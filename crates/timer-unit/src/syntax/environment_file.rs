//! Files of `NAME=value` lines, as `EnvironmentFile=` in `systemd.exec(5)` has them.

use super::text::{is_blank, is_garbled};
use crate::parse_error::Quoted;

/// Messages never show a value, which may be a secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub(crate) struct LineProblem {
    line: usize,
    cause: String,
}

#[derive(Debug, Default)]
pub(crate) struct EnvironmentFile {
    pub(crate) variables: Vec<(String, String)>,
    /// Lines that probably do not do what was meant.
    pub(crate) warnings: Vec<LineProblem>,
}

impl EnvironmentFile {
    pub(crate) fn parse(text: &str) -> Result<Self, LineProblem> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let (mut file, mut rest, mut line) = (Self::default(), text.as_str(), 1);
        while !rest.is_empty() {
            let after = file.take_line(rest, line)?;
            line += rest[..rest.len() - after.len()].matches('\n').count();
            rest = after;
        }
        Ok(file)
    }

    /// Reads the comment or assignment that starts `text`, and returns what follows it.
    fn take_line<'a>(&mut self, text: &'a str, line: usize) -> Result<&'a str, LineProblem> {
        let problem = |cause: String| LineProblem { line, cause };
        let (first_line, next_lines) = text.split_once('\n').unwrap_or((text, ""));
        let said = first_line.trim_matches(is_blank);
        if said.is_empty() || said.starts_with(['#', ';']) {
            return Ok(next_lines);
        }
        let Some(equals) = first_line.find('=') else {
            self.warnings
                .push(problem("it has no `=`, and is ignored".into()));
            return Ok(next_lines);
        };
        let name = first_line[..equals].trim_matches(is_blank);
        let shown = Quoted(name);
        let (value, rest) = take_value(&text[equals + 1..])
            .ok_or_else(|| problem(format!("the quote after {shown} is not closed")))?;
        if !is_variable_name(name) {
            let hint = match name.starts_with("export") {
                true => "; leave out `export`",
                false => "",
            };
            let cause = format!("{shown} is no variable name, and is ignored{hint}");
            self.warnings.push(problem(cause));
        } else if is_garbled(&value) {
            return Err(problem(format!(
                "the value of {shown} is not UTF-8; save the file as UTF-8"
            )));
        } else {
            if said.contains(" #") && !said.ends_with(['"', '\'']) {
                let cause = format!(
                    "what follows `#` is part of {shown}; a comment needs a line of its own"
                );
                self.warnings.push(problem(cause));
            }
            self.variables.push((name.to_owned(), value));
        }
        Ok(rest)
    }
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    let is_allowed = |char: char| char.is_ascii_alphanumeric() || char == '_';
    name.starts_with(|char: char| !char.is_ascii_digit()) && name.chars().all(is_allowed)
}

/// The value that starts `text`, and the lines after it. `None` if a quote is not closed.
fn take_value(mut text: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    loop {
        text = text.trim_start_matches([' ', '\t']);
        if let Some(quoted) = text.strip_prefix('\'') {
            let (inside, after) = quoted.split_once('\'')?;
            value += inside;
            text = after;
        } else if let Some(quoted) = text.strip_prefix('"') {
            text = take_double_quoted(quoted, &mut value)?;
        } else {
            let rest = take_unquoted(text, &mut value);
            return Some((value, rest));
        }
    }
}

fn take_double_quoted<'a>(text: &'a str, value: &mut String) -> Option<&'a str> {
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            '"' => return Some(chars.as_str()),
            '\\' => match chars.next()? {
                '\n' => {}
                char @ ('"' | '\\' | '`' | '$') => value.push(char),
                char => value.extend(['\\', char]),
            },
            char => value.push(char),
        }
    }
}

fn take_unquoted<'a>(text: &'a str, value: &mut String) -> &'a str {
    let (mut chars, mut without_padding) = (text.chars(), value.len());
    while let Some(char) = chars.next().filter(|&char| char != '\n') {
        match char {
            '\\' => value.extend(chars.next().filter(|&char| char != '\n')),
            _ => value.push(char),
        }
        if !matches!(char, ' ' | '\t') {
            without_padding = value.len();
        }
    }
    value.truncate(without_padding);
    chars.as_str()
}
