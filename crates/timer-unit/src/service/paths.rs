//! The values of the keys that name a job's files and folders.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::parse_error::ParseError;
use crate::syntax::values::parse_absolute_path;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct OptionalPath {
    pub(crate) path: PathBuf,
    /// Written with `-`.
    pub(crate) may_be_missing: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Output {
    Log,
    Null,
    /// Wherever the stream before it goes.
    Inherit,
    File(PathBuf),
    Append(PathBuf),
    Truncate(PathBuf),
}

pub(super) fn parse_own_folder(text: &str) -> Result<PathBuf, ParseError> {
    let parts = || Path::new(text).components();
    if text.contains(':') {
        return Err(ParseError::new("a link after `:` is not supported"));
    }
    match !text.is_empty() && parts().all(|part| matches!(part, Component::Normal(_))) {
        true => Ok(parts().collect()),
        false => Err(ParseError::new("the path must be relative, without `..`")),
    }
}

pub(super) fn parse_input(text: &str) -> Result<Option<PathBuf>, ParseError> {
    match text.strip_prefix("file:") {
        Some(path) => parse_absolute_path(path).map(Some),
        None if text == "null" => Ok(None),
        None => Err(ParseError::new("a job here reads `null` or `file:PATH`")),
    }
}

impl OptionalPath {
    pub(super) fn parse(text: &str, may_be_home: bool) -> Result<Self, ParseError> {
        let path = text.strip_prefix('-');
        let may_be_missing = path.is_some();
        let path = match path.unwrap_or(text) {
            "~" if may_be_home => "~".into(),
            path => parse_absolute_path(path)?,
        };
        Ok(Self {
            path,
            may_be_missing,
        })
    }
}

impl Output {
    pub(super) fn parse(text: &str) -> Result<Self, ParseError> {
        Ok(match text.split_once(':') {
            Some(("file", path)) => Self::File(parse_absolute_path(path)?),
            Some(("append", path)) => Self::Append(parse_absolute_path(path)?),
            Some(("truncate", path)) => Self::Truncate(parse_absolute_path(path)?),
            _ => match text.trim_end_matches("+console") {
                "journal" | "syslog" | "kmsg" | "tty" => Self::Log,
                "null" => Self::Null,
                "inherit" => Self::Inherit,
                _ => {
                    return Err(ParseError::new(
                        "a job here writes to `journal`, `null`, `inherit`, `file:PATH`, `append:PATH` or `truncate:PATH`",
                    ));
                }
            },
        })
    }
}
