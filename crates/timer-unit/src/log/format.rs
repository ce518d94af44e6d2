//! What a line of the log looks like.

use std::io::Write;

use jiff::Timestamp;
use serde::Serialize;

use super::queue::Stream;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Level {
    #[default]
    Info,
    Warning,
    Error,
}

/// Whose output a line is.
#[derive(Clone, Serialize)]
pub(crate) struct Label {
    #[serde(skip)]
    pub(crate) unit: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) identifier: Option<String>,
    pub(crate) pid: u32,
    pub(crate) stream: Stream,
}

/// How a run went, on the line that says so.
#[derive(Serialize)]
pub(super) struct RunEnd<'a> {
    pub(super) result: &'a str,
    pub(super) duration: f64,
}

/// All of a line but its time and message.
#[derive(Default, Serialize)]
pub(super) struct Heading<'a> {
    pub(super) level: Level,
    pub(super) unit: &'a str,
    /// The file and line of a problem, which stand in for the unit in text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) file: Option<String>,
    #[serde(flatten)]
    pub(super) output_of: Option<&'a Label>,
    #[serde(flatten)]
    pub(super) end: Option<RunEnd<'a>>,
}

impl Format {
    pub(super) fn lines<'a>(
        self,
        heading: &Heading<'_>,
        messages: impl Iterator<Item = &'a [u8]>,
    ) -> Vec<u8> {
        let (start, mut lines) = (self.start_of_line(heading), Vec::new());
        for message in messages {
            lines.extend(start.as_bytes());
            match self {
                Self::Text => lines.extend(message),
                Self::Json => {
                    _ = write!(
                        lines,
                        "{}}}",
                        serde_json::json!(String::from_utf8_lossy(message))
                    )
                }
            }
            lines.push(b'\n');
        }
        lines
    }

    /// A burst of output shares this, so it is made once.
    fn start_of_line(self, heading: &Heading<'_>) -> String {
        let (time, unit) = (Timestamp::now(), heading.unit);
        if self == Self::Json {
            let object = serde_json::to_string(heading).unwrap_or_default();
            let fields = object.trim_matches(['{', '}']);
            return format!(r#"{{"time":"{time:.3}",{fields},"message":"#);
        }
        let subject = heading.file.as_deref().unwrap_or(unit);
        match (heading.output_of, heading.level) {
            (
                Some(Label {
                    identifier: Some(name),
                    pid,
                    ..
                }),
                _,
            ) => format!("{time:.3} {unit} {name}[{pid}]: "),
            (Some(Label { pid, .. }), _) => format!("{time:.3} {unit}[{pid}]: "),
            (None, Level::Warning) => format!("{time:.3} {subject}: warning: "),
            (None, Level::Error) if heading.end.is_none() => {
                format!("{time:.3} {subject}: error: ")
            }
            (None, _) => format!("{time:.3} {subject}: "),
        }
    }
}
