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
pub(crate) struct Place {
    pub(crate) path: Arc<Path>,
    pub(crate) line: Option<usize>,
}

impl Place {
    pub(crate) fn file(path: &Path) -> Self {
        let path = path.into();
        Self { path, line: None }
    }

    pub(crate) fn whole_file(&self) -> Self {
        Self::file(&self.path)
    }

    pub(crate) fn report(&self, severity: Severity, message: String) -> Diagnostic {
        Diagnostic {
            place: self.clone(),
            severity,
            message,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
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
    pub(crate) fn place(&self) -> &Place {
        &self.place
    }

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
        write!(f, "{}", self.place)?;
        match self.severity {
            Severity::Warning => write!(f, ": warning: {}", self.message),
            Severity::Error => write!(f, ": error: {}", self.message),
        }
    }
}

/// Why a unit did not load. It prints one problem a line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoadError {
    problems: Vec<Diagnostic>,
    pub(crate) absence: Option<Absence>,
}

/// How a unit can be gone, as opposed to badly written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Absence {
    Missing,
    Masked,
    /// It cannot run within what its file allows.
    Refused,
}

impl LoadError {
    pub(crate) fn new(problems: Vec<Diagnostic>) -> Self {
        let absence = None;
        Self { problems, absence }
    }

    /// One error about a whole file.
    pub(crate) fn of(path: &Path, cause: impl Into<String>) -> Self {
        Self::new(vec![
            Place::file(path).report(Severity::Error, cause.into()),
        ])
    }

    pub(crate) fn because(mut self, absence: Absence) -> Self {
        self.absence = Some(absence);
        self
    }

    /// The problems in the order found, warnings included. At least one is an error.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.problems
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.problems.iter().map(Diagnostic::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for LoadError {}
