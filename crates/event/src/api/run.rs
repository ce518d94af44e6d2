//! Running a loop, whole or phase by phase, and ending it.

use std::any::TypeId;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::process::{ExitCode, Termination};
use std::time::Duration;

use super::event_loop::EventLoop;
use crate::node::ErasedState;
use crate::types::{Error, Result, State};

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
    /// [`Error::Failed`] if a source failed under [`OnError::Exit`](crate::OnError::Exit), once the
    /// exit sources have run. No other failure of a handler is the loop's.
    ///
    /// # Panics
    /// If a handler does. Its source turns off, and the loop can be run again.
    #[doc(alias = "sd_event_loop")]
    pub fn run(&self, state: &mut S) -> Result<Exit> {
        self.check_state_type()?;
        self.core.run(&mut ErasedState::new(state)).map(Exit)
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
        self.core.run_once(&mut ErasedState::new(state), timeout)
    }

    /// Starts an iteration, for a program that embeds this loop in another.
    ///
    /// If it returns `true`, call [`dispatch`](Self::dispatch). Otherwise let the
    /// host poll [`fd`](Self::fd), then call [`wait`](Self::wait). Adding or changing a
    /// source meanwhile wakes the host. A host may also call it twice in a row.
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
        self.core.prepare(&mut ErasedState::new(state))
    }

    /// Polls for up to `timeout`. Returns whether [`dispatch`](Self::dispatch)
    /// comes next; otherwise the iteration is over.
    ///
    /// # Errors
    /// [`Error::WrongPhase`] unless [`prepare`](Self::prepare) has just returned `false`.
    #[doc(alias = "sd_event_wait")]
    pub fn wait(&self, state: &mut S, timeout: Option<Duration>) -> Result<bool> {
        self.check_state_type()?;
        self.core.wait(&mut ErasedState::new(state), timeout)
    }

    /// Runs the most urgent pending handler, if there still is one. Returns
    /// `false` when the loop has finished.
    ///
    /// # Errors
    /// [`Error::WrongPhase`] unless `prepare` or `wait` has just returned `true`.
    #[doc(alias = "sd_event_dispatch")]
    pub fn dispatch(&self, state: &mut S) -> Result<bool> {
        self.check_state_type()?;
        self.core.dispatch(&mut ErasedState::new(state))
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
        self.core.lend_host_fd()
    }

    /// The number of [`fd`](Self::fd), for a host written in C. Unless that has been
    /// borrowed, it is closed with the loop, whatever handles are left.
    ///
    /// # Errors
    /// As [`fd`](Self::fd).
    pub fn raw_fd(&self) -> Result<RawFd> {
        self.core.host_fd().map(|fd| fd.as_raw_fd())
    }

    /// Whether a host has asked for [`fd`](Self::fd).
    pub fn is_embedded(&self) -> bool {
        self.core.is_embedded()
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
        self.core.iteration.get()
    }

    /// Asks the loop to run its [exit sources](Self::on_exit) and finish with
    /// `code`. The current handler completes first, and the last code wins.
    ///
    /// # Errors
    /// [`Error::Finished`] if it already has.
    #[doc(alias = "sd_event_exit")]
    pub fn exit(&self, code: i32) -> Result<()> {
        self.core.check_open()?;
        self.core.exit(code);
        self.core.wake_host();
        Ok(())
    }

    /// The code that the loop exits with, once an exit has been asked for.
    #[doc(alias = "sd_event_get_exit_code")]
    pub fn exit_code(&self) -> Option<i32> {
        self.core.exit_code.get()
    }

    /// Makes the loop exit with 0 when no source can run any more.
    #[doc(alias = "sd_event_set_exit_on_idle")]
    pub fn set_exit_on_idle(&self, enable: bool) {
        self.core.exit_on_idle.set(enable);
        self.core.wake_host();
    }

    /// Whether the loop exits when no source can run any more.
    #[doc(alias = "sd_event_get_exit_on_idle")]
    pub fn exit_on_idle(&self) -> bool {
        self.core.exit_on_idle.get()
    }

    #[inline]
    fn check_state_type(&self) -> Result<()> {
        // Only a stateless view can differ from its loop.
        let fits = TypeId::of::<S>() != TypeId::of::<()>() || self.core.is_stateless;
        if fits { Ok(()) } else { Err(Error::WrongState) }
    }
}
