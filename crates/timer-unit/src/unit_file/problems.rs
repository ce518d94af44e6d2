//! Gathers the problems of one unit.

use super::diagnostic::{Diagnostic, LoadError, Place, Severity};

/// How many problems of each kind are listed. A wrong file would have one on every line.
const MOST_LISTED: usize = 50;

#[derive(Default)]
pub(crate) struct Problems {
    listed: Vec<Diagnostic>,
    warnings: usize,
    errors: usize,
}

impl Problems {
    pub(crate) fn error(&mut self, place: &Place, message: String) {
        self.errors += 1;
        self.record(place, Severity::Error, self.errors, || message);
    }

    pub(crate) fn warn(&mut self, place: &Place, message: impl FnOnce() -> String) {
        self.warnings += 1;
        self.record(place, Severity::Warning, self.warnings, message);
    }

    /// Names a setting that systemd would act on.
    pub(crate) fn no_effect(&mut self, place: &Place, setting: &str, reason: &str) {
        self.warn(place, || {
            format!("`{setting}` has no effect here: {reason}")
        });
    }

    fn record(
        &mut self,
        place: &Place,
        severity: Severity,
        count: usize,
        message: impl FnOnce() -> String,
    ) {
        let message = match count.checked_sub(MOST_LISTED + 1) {
            None => message(),
            Some(0) => "too many to list; the rest are left out".to_owned(),
            Some(_) => return,
        };
        self.listed.push(place.report(severity, message));
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.errors > 0
    }

    pub(crate) fn has_too_many_errors(&self) -> bool {
        self.errors > MOST_LISTED
    }

    /// The warnings, if there is no error.
    pub(crate) fn finish(self) -> Result<Vec<Diagnostic>, LoadError> {
        match self.has_errors() {
            true => Err(LoadError::new(self.listed)),
            false => Ok(self.listed),
        }
    }
}
