//! Unit names, `PREFIX[@INSTANCE].timer`, and the `%` specifiers that stand for their parts.

use std::borrow::Cow;

use crate::parse_error::{ParseError, Quoted};

/// A timer's name in its parts.
pub(super) struct Name<'a> {
    whole: &'a str,
    stem: &'a str,
    prefix: &'a str,
    /// Empty for a template.
    instance: Option<&'a str>,
}

impl<'a> Name<'a> {
    pub(super) fn new(whole: &'a str) -> Self {
        let stem = whole.strip_suffix(".timer").unwrap_or(whole);
        let parts = stem.split_once('@');
        Self {
            whole,
            stem,
            prefix: parts.map_or(stem, |(prefix, _)| prefix),
            instance: parts.map(|(_, instance)| instance),
        }
    }

    /// What the timer activates unless `Unit=` says otherwise.
    pub(super) fn service(&self) -> String {
        [self.stem, ".service"].concat()
    }

    /// The template that this is an instance of.
    pub(super) fn template(&self) -> Option<String> {
        let is_instance = self.instance.is_some_and(|instance| !instance.is_empty());
        is_instance.then(|| format!("{}@.timer", self.prefix))
    }

    /// The folders that hold this unit's drop-ins, the most general first.
    pub(super) fn drop_in_folders(&self) -> impl Iterator<Item = String> {
        let families = self.prefix.match_indices('-');
        let families = families.map(|(at, _)| format!("{}.timer", &self.prefix[..=at]));
        (["timer".to_owned()].into_iter())
            .chain(families)
            .chain(self.template())
            .chain([self.whole.to_owned()])
            .map(|name| name + ".d")
    }

    /// Replaces `%n`, `%N`, `%p`, `%i`, `%I` and `%%` in a setting's value.
    pub(super) fn expand<'v>(&self, value: &'v str) -> Result<Cow<'v, str>, ParseError> {
        const LONGEST: usize = 1 << 20;
        if !value.contains('%') {
            return Ok(value.into());
        }
        let instance = self.instance.unwrap_or_default();
        let (mut expanded, mut rest) = (String::new(), value);
        while let Some((before, after)) = rest.split_once('%') {
            let mut after = after.chars();
            expanded += before;
            expanded += &match after.next() {
                Some('n') => self.whole.into(),
                Some('N') => self.stem.into(),
                Some('p') => self.prefix.into(),
                Some('i') => instance.into(),
                Some('I') => unescaped(instance),
                Some('%') | None => "%".to_owned(),
                Some(other) => {
                    let cause = format!("{} is not supported", Quoted(&format!("%{other}")));
                    let known = "the specifiers are %n, %N, %p, %i, %I and %%".to_owned();
                    return Err(ParseError::new(cause).with_hint(known));
                }
            };
            if expanded.len() > LONGEST {
                return Err(ParseError::new("the value expands to over 1 MiB"));
            }
            rest = after.as_str();
        }
        Ok((expanded + rest).into())
    }

    /// Whether this is a template, and `value` has a place for its instance.
    pub(super) fn lacks_instance_for(&self, value: &str) -> bool {
        self.instance == Some("") && (value.contains("%i") || value.contains("%I"))
    }
}

/// Undoes `systemd-escape`: `-` is a slash, and `\xHH` a byte.
fn unescaped(instance: &str) -> String {
    let instance = instance.replace('-', "/");
    let mut parts = instance.split("\\x");
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part
            .get(..2)
            .and_then(|hex| u8::from_str_radix(hex, 16).ok())
        {
            Some(byte) => bytes.extend([byte].into_iter().chain(part.bytes().skip(2))),
            None => bytes.extend("\\x".bytes().chain(part.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
