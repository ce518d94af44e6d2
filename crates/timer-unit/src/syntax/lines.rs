//! Splits a unit file into lines, as in `systemd.syntax(7)`.

use std::borrow::Cow;
use std::iter;

use super::text::is_blank;

/// What a line says.
pub(crate) enum Statement<'a> {
    Section(&'a str),
    UnclosedSection,
    Assignment { key: &'a str, value: &'a str },
    Other,
}

impl<'a> Statement<'a> {
    pub(crate) fn of(line: &'a str) -> Self {
        if let Some(header) = line.strip_prefix('[') {
            let name = header.strip_suffix(']');
            return name.map_or(Self::UnclosedSection, |name| Self::Section(name.trim()));
        }
        line.split_once('=')
            .map_or(Self::Other, |(key, value)| Self::Assignment {
                key: key.trim_end(),
                value: value.trim_start(),
            })
    }
}

/// The lines that say something, trimmed and with continuations joined, and where each starts.
pub(crate) fn logical_lines(text: &str) -> impl Iterator<Item = (usize, Cow<'_, str>)> {
    // The indentation of a continued line stays, since it may be inside quotes.
    let mut lines = (1..)
        .zip(text.lines().flat_map(|line| line.split('\r')))
        .map(|(number, line)| (number, line.trim_end_matches(is_blank)))
        .filter(|(_, line)| !line.trim_start_matches(is_blank).starts_with(['#', ';']));
    iter::from_fn(move || {
        let (number, line) = lines.find(|(_, line)| !line.is_empty())?;
        let mut line = line.trim_start_matches(is_blank);
        if continued(line).is_none() {
            return Some((number, line.into()));
        }
        let mut joined = String::new();
        while let Some(head) = continued(line) {
            joined.extend([head, " "]);
            line = lines.next().map_or("", |(_, line)| line);
        }
        joined.push_str(line);
        Some((number, joined.trim().to_owned().into()))
    })
    .filter(|(_, line): &(_, Cow<'_, str>)| !line.is_empty())
}

/// The line without its last backslash, if that one is not itself escaped.
fn continued(line: &str) -> Option<&str> {
    let backslashes = line.bytes().rev().take_while(|&byte| byte == b'\\').count();
    (backslashes % 2 == 1).then(|| &line[..line.len() - 1])
}
