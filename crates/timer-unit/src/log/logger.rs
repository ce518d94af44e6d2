//! What may be logged, and how much of it may wait for a slow reader.

use std::cell::Cell;
use std::fmt::Display;
use std::iter;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use sdevent::Waker;

use super::format::{Format, Heading, Label, Level, RunEnd};
use super::queue::{Queue, Stream};
use crate::unit_file::diagnostic::{Diagnostic, Severity};

/// The subject of lines that are about no unit.
pub(crate) const RUNNER: &str = "sdevent-timer";

/// With more bytes than this waiting, the output of running jobs is left in their pipes.
const BUSY: usize = 256 << 10;
/// With more than this, so is the last output of a process that has ended.
const FULL: usize = 4 << 20;
/// With more than this, lines are dropped and counted.
const OVERFLOWING: usize = 32 << 20;

#[derive(Clone)]
pub(crate) struct Log {
    queue: Arc<Queue>,
    format: Format,
    dropped: Rc<Cell<usize>>,
}

impl Log {
    pub(crate) fn start(format: Format) -> anyhow::Result<Self> {
        Ok(Self {
            queue: Queue::start()?,
            format,
            dropped: Rc::default(),
        })
    }

    pub(crate) fn info(&self, unit: &str, message: impl Display) {
        self.say(Level::Info, unit, message);
    }

    pub(crate) fn warn(&self, unit: &str, message: impl Display) {
        self.say(Level::Warning, unit, message);
    }

    pub(crate) fn error(&self, unit: &str, message: impl Display) {
        self.say(Level::Error, unit, message);
    }

    fn say(&self, level: Level, unit: &str, message: impl Display) {
        self.write_one(
            &Heading {
                level,
                unit,
                ..Heading::default()
            },
            message,
        );
    }

    /// Problems in the files of `unit`.
    pub(crate) fn problems<'a>(
        &self,
        unit: &str,
        problems: impl IntoIterator<Item = &'a Diagnostic>,
    ) {
        for problem in problems {
            let level = match problem.severity() {
                Severity::Warning => Level::Warning,
                Severity::Error => Level::Error,
            };
            let file = Some(problem.place().to_string());
            self.write_one(
                &Heading {
                    level,
                    unit,
                    file,
                    ..Heading::default()
                },
                problem.message(),
            );
        }
    }

    pub(crate) fn end_of_run(
        &self,
        level: Level,
        unit: &str,
        result: &str,
        duration: f64,
        message: impl Display,
    ) {
        let end = Some(RunEnd { result, duration });
        self.write_one(
            &Heading {
                level,
                unit,
                end,
                ..Heading::default()
            },
            message,
        );
    }

    pub(crate) fn output<'a>(&self, label: &Label, lines: impl Iterator<Item = &'a [u8]>) {
        let heading = Heading {
            unit: &label.unit,
            output_of: Some(label),
            ..Heading::default()
        };
        self.write(label.stream, &heading, lines);
    }

    fn write_one(&self, heading: &Heading<'_>, message: impl Display) {
        self.write(
            Stream::Stderr,
            heading,
            iter::once(message.to_string().as_bytes()),
        );
    }

    fn write<'a>(
        &self,
        stream: Stream,
        heading: &Heading<'_>,
        messages: impl Iterator<Item = &'a [u8]>,
    ) {
        if self.queue.exceeds(OVERFLOWING) {
            return self.dropped.update(|count| count + messages.count());
        }
        self.report_dropped();
        self.queue
            .push(stream, self.format.lines(heading, messages));
    }

    pub(crate) fn report_dropped(&self) {
        if let count @ 1.. = self.dropped.take() {
            let heading = Heading {
                level: Level::Warning,
                unit: RUNNER,
                ..Heading::default()
            };
            let message = format!("{count} lines were dropped, since the log was not being read");
            self.queue.push(
                Stream::Stderr,
                self.format.lines(&heading, iter::once(message.as_bytes())),
            );
        }
    }

    /// Wakes when it is worth asking one of the next three questions again.
    pub(crate) fn waker(&self) -> &Waker {
        &self.queue.waker
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.queue.exceeds(BUSY)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.queue.exceeds(FULL)
    }

    pub(crate) fn is_written(&self) -> bool {
        !self.queue.exceeds(0)
    }

    /// Waits up to five seconds for a reader that reads, and one for a reader that does not.
    pub(crate) fn flush(&self) {
        self.report_dropped();
        let _ = (0..5).all(|_| self.queue.flush(Duration::from_secs(1)));
    }
}
