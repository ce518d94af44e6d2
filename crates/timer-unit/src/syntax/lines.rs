//! Splits a unit file into lines, as in `systemd.syntax(7)`.

use std::borrow::Cow;
use std::iter;

/// What a line says.
pub(super) enum Statement<'a> {
    Section(&'a str),
    UnclosedSection,
    Assignment { key: &'a str, value: &'a str },
    Other,
}

impl<'a> Statement<'a> {
    pub(super) fn of(line: &'a str) -> Self {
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
pub(super) fn logical_lines(text: &str) -> impl Iterator<Item = (usize, Cow<'_, str>)> {
    // Files joined with `cat` have a byte order mark in the middle.
    let is_blank = |char: char| char.is_whitespace() || char == '\u{feff}';
    let mut lines = (1..)
        .zip(text.lines().flat_map(|line| line.split('\r')))
        .map(move |(number, line)| (number, line.trim_matches(is_blank)))
        .filter(|(_, line)| !line.starts_with(['#', ';']));
    iter::from_fn(move || {
        let (number, mut line) = lines.find(|(_, line)| !line.is_empty())?;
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
