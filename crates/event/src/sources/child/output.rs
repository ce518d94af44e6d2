//! Running a command for its output.

use std::cell::RefCell;
use std::fmt;
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use super::capture::Capture;
use super::process::Process;
use crate::kind::{Control, Kind, RunsOnce};
use crate::sources::real_wait::RealWait;
use crate::{Accuracy, Builder, ClockId, Enabled, EventLoop, Outcome, Result, SourceKind};

const DEFAULT_LIMIT: usize = 16 << 20;

/// Why a command gave no whole [output](EventLoop::output). Its process group has been killed.
#[derive(thiserror::Error)]
#[error("{program} {error}")]
#[non_exhaustive]
pub struct OutputError {
    program: String,
    error: io::Error,
    /// What it had written to its standard output.
    pub stdout: Vec<u8>,
    /// What it had written to its standard error.
    pub stderr: Vec<u8>,
}

impl OutputError {
    /// [`TimedOut`](ErrorKind::TimedOut) after the timeout, [`FileTooLarge`](ErrorKind::FileTooLarge)
    /// past the limit, or else that of a system call.
    pub fn kind(&self) -> ErrorKind {
        self.error.kind()
    }
}

impl fmt::Debug for OutputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<OutputError> for io::Error {
    fn from(error: OutputError) -> Self {
        Self::new(error.kind(), error)
    }
}

/// A source that collects a command's output. See [`EventLoop::output`].
pub struct CommandOutput {
    /// In quotes. The arguments are left out, as they may hold secrets.
    program: String,
    limit: usize,
    timeout: Duration,
    /// Until the handler has had the result.
    capture: RefCell<Option<Capture>>,
    real_wait: RealWait,
}

impl CommandOutput {
    /// A command that has finished counts as in time, however late the loop looks.
    fn go_on(&self, source: &Control<Self>) -> io::Result<Option<Output>> {
        let capture = &mut *self.capture.borrow_mut();
        let Some(capture) = capture else {
            return Ok(None);
        };
        let output = capture.go_on(source.as_any(), self.limit)?;
        if output.is_none() && source.take_expired_deadline().is_some() {
            let message = format!("did not finish in {:?}", self.timeout);
            return Err(io::Error::new(ErrorKind::TimedOut, message));
        }
        Ok(output)
    }
}

impl Kind for CommandOutput {
    type Event<'a> = Result<Output, OutputError>;
    const KIND: SourceKind = SourceKind::Other("output");
    const ALLOWS_RATELIMIT: bool = false;

    fn added(&self, source: &Control<Self>) -> Result<()> {
        if self.timeout < Duration::MAX {
            let end = source.ev().time_after(ClockId::Monotonic, self.timeout);
            source.set_deadline_on(ClockId::Monotonic, end, Accuracy::EXACT)?;
        }
        self.real_wait.begin(source, self.timeout);
        let capture = self.capture.borrow();
        capture.iter().try_for_each(|it| it.watch(source.as_any()))
    }

    fn started(&self, source: &Control<Self>) -> Result<()> {
        self.real_wait.check(source);
        Ok(())
    }

    fn stopped(&self, source: &Control<Self>) {
        self.real_wait.check(source);
    }

    fn flush(&self, source: &Control<Self>) -> Outcome {
        self.real_wait.check(source);
        Ok(())
    }

    fn dispatch(
        &self,
        source: &Control<Self>,
        handler: impl FnOnce(Self::Event<'_>) -> Outcome,
    ) -> Outcome {
        let Some(result) = self.go_on(source).transpose() else {
            return Ok(());
        };
        self.real_wait.end(source);
        source.clear_deadline();
        let captured = self.capture.take().map(|it| it.end(source.as_any()));
        let [stdout, stderr] = captured.unwrap_or_default();
        source.set_enabled(Enabled::Off)?;
        handler(result.map_err(|error| OutputError {
            program: self.program.clone(),
            error,
            stdout,
            stderr,
        }))
    }
}

impl RunsOnce for CommandOutput {}

impl fmt::Debug for CommandOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CommandOutput({})", self.program)
    }
}

/// `Command` has no getter for this, and only its `Debug` tells. What it quotes there has no line breaks.
fn has_stdin(command: &Command) -> bool {
    format!("{command:#?}").contains("\n    stdin: Some(")
}

impl<S: 'static> EventLoop<S> {
    /// Starts `command` in a process group of its own, and runs the handler with its status
    /// and all that it wrote, as [`Command::output`] gives them.
    ///
    /// ```
    /// use std::process::Command;
    /// use std::time::Duration;
    ///
    /// let ev = sdevent::EventLoop::<Vec<u8>>::new()?;
    /// ev.set_exit_on_idle(true);
    /// ev.output(Command::new("echo").arg("hello"))
    ///     .timeout(Duration::from_secs(60))
    ///     .once(|text, _, output| Ok(*text = output?.stdout))?;
    ///
    /// let mut text = Vec::new();
    /// ev.run(&mut text)?;
    /// assert_eq!(text, b"hello\n");
    /// # Ok::<(), sdevent::Error>(())
    /// ```
    ///
    /// Its standard output and error become pipes, and its input is empty unless `command` sets
    /// one. It has finished when it has exited and nothing holds the pipes open any more. The source then turns off.
    ///
    /// The whole group is killed with `SIGKILL` after the builder's `timeout`, past its
    /// [`limit`](Builder::limit), and when the source is dropped early. [Simulated time](Self::advance)
    /// stands still while the command runs, for at most its timeout in real time.
    ///
    /// # Errors
    /// From `attach`: those of [`spawn`](Self::spawn).
    pub fn output(&self, command: &mut Command) -> Builder<'_, S, CommandOutput> {
        if !has_stdin(command) {
            command.stdin(Stdio::null());
        }
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        let capture = Process::spawn(command, &self.stateless()).and_then(Capture::new);
        self.try_add(capture.map(|capture| CommandOutput {
            program: format!("{:?}", command.get_program()),
            limit: DEFAULT_LIMIT,
            timeout: Duration::MAX,
            capture: RefCell::new(Some(capture)),
            real_wait: RealWait::default(),
        }))
    }
}

impl<S: 'static> Builder<'_, S, CommandOutput> {
    /// Sets how long the command may take, which is otherwise for ever.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.configure(|output| output.timeout = timeout)
    }

    /// Sets how many bytes it may write to both streams together, which is otherwise 16 MiB.
    pub fn limit(self, bytes: usize) -> Self {
        self.configure(|output| output.limit = bytes)
    }
}
