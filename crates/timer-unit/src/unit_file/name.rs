//! Unit names: `PREFIX[@INSTANCE].KIND`.

use crate::hint;
use crate::parse_error::ParseError;

/// A unit's name in its parts.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Name<'a> {
    pub(crate) whole: &'a str,
    /// Without the kind.
    pub(crate) stem: &'a str,
    pub(crate) prefix: &'a str,
    /// Empty for a template.
    pub(crate) instance: Option<&'a str>,
    kind: &'static str,
}

impl<'a> Name<'a> {
    pub(crate) fn timer(whole: &'a str) -> Self {
        Self::new(whole, "timer")
    }

    pub(crate) fn service(whole: &'a str) -> Self {
        Self::new(whole, "service")
    }

    fn new(whole: &'a str, kind: &'static str) -> Self {
        let stem = whole
            .strip_suffix(kind)
            .and_then(|rest| rest.strip_suffix('.'));
        let stem = stem.unwrap_or(whole);
        let parts = stem.split_once('@');
        Self {
            whole,
            stem,
            prefix: parts.map_or(stem, |(prefix, _)| prefix),
            instance: parts.map(|(_, instance)| instance),
            kind,
        }
    }

    pub(crate) fn is_template(self) -> bool {
        self.instance == Some("")
    }

    /// The template that this is an instance of.
    pub(crate) fn template(self) -> Option<String> {
        let is_instance = self.instance.is_some() && !self.is_template();
        is_instance.then(|| format!("{}@.{}", self.prefix, self.kind))
    }

    /// The folders for drop-ins that go by this name or its family, the most specific first.
    pub(crate) fn drop_in_folders(self) -> Vec<String> {
        let kind = self.kind;
        let mut folders = vec![format!("{}.d", self.whole)];
        folders.extend(self.template().map(|template| template + ".d"));
        for (dash, _) in self.prefix.rmatch_indices('-') {
            let family = &self.prefix[..=dash];
            if let Some(instance) = self.instance {
                folders.push(format!("{family}@{instance}.{kind}.d"));
                folders.push(format!("{family}@.{kind}.d"));
            }
            folders.push(format!("{family}.{kind}.d"));
        }
        folders
    }

    /// The folder for drop-ins that apply to all units of this kind.
    pub(crate) fn folder_of_kind(self) -> String {
        format!("{}.d", self.kind)
    }

    /// Reads the name of a unit that this one refers to. A template gets this one's instance.
    pub(crate) fn parse_other(self, text: &str) -> Result<String, ParseError> {
        if is_unit_name(text) {
            let instance = self.instance.unwrap_or(self.prefix);
            return Ok(match text.rsplit_once('.') {
                Some((stem, kind)) if stem.find('@') == Some(stem.len() - 1) => {
                    format!("{stem}{instance}.{kind}")
                }
                _ => text.to_owned(),
            });
        }
        let example = Some(format!("{text}.service")).filter(|name| is_unit_name(name));
        let example = example.as_deref().unwrap_or("backup.service");
        Err(ParseError::new("it is no unit name")
            .with_hint(format!("write a name such as `{example}`"))
            .with_hint(hint::for_decoration(text, is_unit_name)))
    }
}

fn is_unit_name(text: &str) -> bool {
    const KINDS: &str = "service target socket path mount automount swap slice scope device timer";
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b":-_.@\\".contains(&byte);
    let parts = text.rsplit_once('.');
    text.len() <= 255
        && text.bytes().all(is_allowed)
        && parts.is_some_and(|(stem, kind)| {
            !stem.is_empty() && KINDS.split(' ').any(|known| known == kind)
        })
}
