//! Running a loop, whole or phase by phase, and ending it.

use std::any::TypeId;
use std::fmt;
use std::os::fd::BorrowedFd;
use std::process::{ExitCode, Termination};
use std::time::Duration;

use crate::{Error, EventLoop, Result};

/// Where a loop is in its cycle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum State {
    /// Between iterations.
    Initial,
    /// Running prepare callbacks.
    Preparing,
    /// Prepared; [`wait`](EventLoop::wait) comes next.
    Armed,
    /// [`dispatch`](EventLoop::dispatch) comes next.
    Pending,
    /// Running a handler.
    Running,
    /// Running an exit handler.
    Exiting,
    /// It has exited and cannot run again.
    Finished,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Initial => "between iterations",
            Self::Preparing => "running prepare callbacks",
            Self::Armed => "armed for a wait",
            Self::Pending => "about to dispatch",
            Self::Running => "running a handler",
            Self::Exiting => "running an exit handler",
            Self::Finished => "finished",
        })
    }
}

/// The code that a loop exited with. Returned from `main` it becomes the
/// process's status, or 1 if it is not between 0 and 255.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Exit(pub i32);

impl Termination for Exit {
    fn report(self) -> ExitCode {
        u8::try_from(self.0).map_or(ExitCode::FAILURE, ExitCode::from)
    }
}

impl<S: 'static> EventLoop<S> {
    /// Runs the loop until it has exited.
    ///
    /// # Errors
    /// [`Error::WrongPhase`] from inside a handler; [`Error::Os`] if polling fails.
    /// A handler's error is not the loop's: see [`OnError`](crate::OnError).
    ///
    /// # Panics
    /// If a handler does. Its source turns off, and the loop can be run again.
    #[doc(alias = "sd_event_loop")]
    pub fn run(&self, state: &mut S) -> Result<Exit> {
        self.check_state_type()?;
        self.core.run(state).map(Exit)
    }

    /// Runs one iteration, and so at most one handler, waiting up to `timeout`
    /// for an event. Returns whether it got as far as dispatching.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    #[doc(alias = "sd_event_run")]
    #[inline]
    pub fn run_once(&self, state: &mut S, timeout: Option<Duration>) -> Result<bool> {
        self.check_state_type()?;
        self.core.run_once(state, timeout)
    }

    /// Starts an iteration, for a program that embeds this loop in another.
    ///
    /// If it returns `true`, call [`dispatch`](Self::dispatch). Otherwise let the
    /// host poll [`fd`](Self::fd), then call [`wait`](Self::wait). Call it again after
    /// changing sources from outside a handler; a host may also call it twice in a row.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let ev = sdevent::EventLoop::new()?;
    /// # let mut state = ();
    /// # ev.after(Duration::from_millis(1), sdevent::Accuracy::EXACT).once(|_, cx, _| Ok(cx.exit(0)?))?;
    /// # let host_polls = |_| std::thread::sleep(Duration::from_millis(1));
    /// while ev.state() != sdevent::State::Finished {
    ///     let ready = ev.prepare(&mut state)? || {
    ///         host_polls(ev.fd()?);
    ///         ev.wait(&mut state, Some(Duration::ZERO))?
    ///     };
    ///     if ready {
    ///         ev.dispatch(&mut state)?;
    ///     }
    /// }
    /// # Ok::<(), sdevent::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`run`](Self::run).
    #[doc(alias = "sd_event_prepare")]
    pub fn prepare(&self, state: &mut S) -> Result<bool> {
        self.check_state_type()?;
        self.core.prepare(state)
    }

    /// Polls for up to `timeout`. Returns whether [`dispatch`](Self::dispatch)
    /// comes next; otherwise the iteration is over.
    ///
    /// # Errors
    /// [`Error::WrongPhase`] unless [`prepare`](Self::prepare) has just returned `false`.
    #[doc(alias = "sd_event_wait")]
    pub fn wait(&self, state: &mut S, timeout: Option<Duration>) -> Result<bool> {
        self.check_state_type()?;
        self.core.wait(state, timeout)
    }

    /// Runs the most urgent pending handler, if there still is one. Returns
    /// `false` when the loop has finished.
    ///
    /// # Errors
    /// [`Error::WrongPhase`] unless `prepare` or `wait` has just returned `true`.
    #[doc(alias = "sd_event_dispatch")]
    pub fn dispatch(&self, state: &mut S) -> Result<bool> {
        self.check_state_type()?;
        self.core.dispatch(state)
    }

    /// A descriptor that becomes readable when a [prepared](Self::prepare) loop
    /// has work. It stays the same for the life of the loop.
    ///
    /// A few files, such as `/proc/self/mountinfo`, tell only one poll of each event, and polling
    /// this descriptor is one. Let the host watch those itself. Pressure sources are not affected.
    ///
    /// # Errors
    /// [`Error::Os`] if it cannot be made, which happens at the first call.
    #[doc(alias = "sd_event_get_fd")]
    pub fn fd(&self) -> Result<BorrowedFd<'_>> {
        self.core.host_fd()
    }

    /// Where the loop is in its cycle.
    #[doc(alias = "sd_event_get_state")]
    #[inline]
    pub fn state(&self) -> State {
        self.core.state()
    }

    /// How many iterations have begun.
    #[doc(alias = "sd_event_get_iteration")]
    pub fn iteration(&self) -> u64 {
        self.core.inner().iteration
    }

    /// Asks the loop to run its [exit sources](Self::on_exit) and finish with
    /// `code`. The current handler completes first, and the last code wins.
    ///
    /// # Errors
    /// [`Error::Finished`] if it already has.
    #[doc(alias = "sd_event_exit")]
    pub fn exit(&self, code: i32) -> Result<()> {
        self.core.edit()?.exit_code = Some(code);
        Ok(())
    }

    /// The code that the loop exits with, once an exit has been asked for.
    #[doc(alias = "sd_event_get_exit_code")]
    pub fn exit_code(&self) -> Option<i32> {
        self.core.inner().exit_code
    }

    /// Makes the loop exit with 0 when no source can run any more.
    #[doc(alias = "sd_event_set_exit_on_idle")]
    pub fn set_exit_on_idle(&self, enable: bool) {
        self.core.inner().exit_on_idle = enable;
    }

    /// Whether the loop exits when no source can run any more.
    #[doc(alias = "sd_event_get_exit_on_idle")]
    pub fn exit_on_idle(&self) -> bool {
        self.core.inner().exit_on_idle
    }

    #[inline]
    pub(crate) fn check_state_type(&self) -> Result<()> {
        // Only a stateless view can differ from its loop.
        let fits = TypeId::of::<S>() != TypeId::of::<()>() || self.core.is_stateless;
        fits.then_some(()).ok_or(Error::WrongState)
    }
}
