//! Problems in unit files, with their file and line.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// How much a problem matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The unit works, though perhaps not as meant.
    Warning,
    /// The unit does not work as written.
    Error,
}

/// A file, and perhaps a line in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) path: Arc<Path>,
    pub(super) line: Option<usize>,
}

impl Place {
    pub(super) fn file(path: &Path) -> Self {
        let path = path.into();
        Self { path, line: None }
    }

    pub(super) fn whole_file(&self) -> Self {
        Self::file(&self.path)
    }

    pub(super) fn report(&self, severity: Severity, message: String) -> Diagnostic {
        Diagnostic {
            place: self.clone(),
            severity,
            message,
        }
    }
}

/// One problem. It prints as `FILE:LINE: error: CAUSE; HINT`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    place: Place,
    severity: Severity,
    message: String,
}

impl Diagnostic {
    /// The file with the problem.
    pub fn path(&self) -> &Path {
        &self.place.path
    }

    /// The line, counted from 1, unless the problem is with the whole file.
    pub fn line(&self) -> Option<usize> {
        self.place.line
    }

    /// How much it matters.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// The cause and, where one is known, the cure.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path().display())?;
        self.line().map_or(Ok(()), |line| write!(f, ":{line}"))?;
        match self.severity {
            Severity::Warning => write!(f, ": warning: {}", self.message),
            Severity::Error => write!(f, ": error: {}", self.message),
        }
    }
}

/// Why a unit did not load. It prints one problem a line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoadError(pub(super) Vec<Diagnostic>);

impl LoadError {
    /// The problems in the order found, warnings included. At least one is an error.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.0.iter().map(Diagnostic::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for LoadError {}
