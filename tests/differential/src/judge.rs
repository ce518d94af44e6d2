//! Decides whether the library under test ran a program correctly.

use std::fmt;
use std::io;
use std::path::Path;
use std::time::Duration;

use sdevent_test_support::c_api::Api;
use sdevent_test_support::process::{Isolated, PATIENCE};
use sdevent_test_support::random::Program;

use crate::run;
use crate::world::stopwatch::OVERRUN;

/// The first length tried for "brief". Most programs need far less.
const BRIEF: Duration = Duration::from_millis(2);
/// Lines of a trace that are shown before the one that is wrong.
const CONTEXT: usize = 60;

pub(crate) struct Judge<'a> {
    pub(crate) reference: Option<&'static Api>,
    pub(crate) subject: &'static Api,
    /// Where runs make their files.
    pub(crate) scratch: &'a Path,
}

pub(crate) struct Verdict {
    pub(crate) trace: String,
    /// The reference's trace, if there is one and the program has no ties.
    pub(crate) expected: Option<String>,
}

impl Judge<'_> {
    pub(crate) fn verdict(&self, program: &Program) -> io::Result<Verdict> {
        let reference = self.reference.filter(|_| !program.tied);
        let trace = |library| self.trace(library, program, reference.is_some());
        Ok(Verdict {
            trace: trace(self.subject)?,
            expected: reference.map(trace).transpose()?,
        })
    }

    fn trace(
        &self,
        library: &'static Api,
        program: &Program,
        compared: bool,
    ) -> io::Result<String> {
        let mut brief = BRIEF;
        loop {
            let folder = tempfile::tempdir_in(self.scratch)?;
            let work =
                |trace| run::execute(library, program, compared, folder.path(), brief, trace);
            // SAFETY: this process has one thread.
            let output = unsafe { Isolated::fork(work) }?.finish(Some(PATIENCE))?;
            let status = output.status;
            let trace = String::from_utf8(output.stdout).map_err(io::Error::other)?;
            match status.code() {
                Some(0) => return Ok(trace),
                Some(OVERRUN) => brief *= 3,
                _ => {
                    return Ok(format!(
                        "{trace}{} the process ended with {status}\n",
                        run::BROKEN
                    ));
                }
            }
        }
    }
}

impl Verdict {
    /// The number of the first line that is unexpected or reports a broken promise.
    pub(crate) fn first_wrong_line(&self) -> Option<usize> {
        let expected = self.expected.as_ref().unwrap_or(&self.trace);
        // A trace ends with its last line or with a report, so neither is a prefix of the other.
        let mut pairs = self.trace.lines().zip(expected.lines());
        pairs.position(|(line, expected)| line != expected || line.starts_with(run::BROKEN))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some(wrong) = self.first_wrong_line() else {
            return f.write_str(&self.trace);
        };
        for line in self
            .trace
            .lines()
            .take(wrong)
            .skip(wrong.saturating_sub(CONTEXT))
        {
            writeln!(f, "            {line}")?;
        }
        for (name, trace) in [
            ("subject", Some(&self.trace)),
            ("reference", self.expected.as_ref()),
        ] {
            for line in trace
                .iter()
                .flat_map(|trace| trace.lines())
                .skip(wrong)
                .take(3)
            {
                writeln!(f, "{name:>10}: {line}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_wrong_line(trace: &str, expected: Option<&str>) -> Option<usize> {
        let (trace, expected) = (trace.into(), expected.map(Into::into));
        Verdict { trace, expected }.first_wrong_line()
    }

    #[test]
    fn a_line_that_differs_is_wrong() {
        assert_eq!(first_wrong_line("a\nb\nend", Some("a\nb\nend")), None);
        assert_eq!(first_wrong_line("a\nc\nend", Some("a\nb\nend")), Some(1));
    }

    #[test]
    fn a_broken_promise_is_wrong_even_if_the_reference_agrees() {
        let trace = format!("a\n{} idle", run::BROKEN);
        assert_eq!(first_wrong_line(&trace, Some(&trace)), Some(1));
        assert_eq!(first_wrong_line(&trace, None), Some(1));
    }
}
