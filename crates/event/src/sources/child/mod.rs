//! Sources that wait for a child process.

mod capture;
mod output;
mod process;
mod reaper;
mod source;
mod status;
mod watching;

use std::os::fd::{AsFd, RawFd};
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use std::rc::Rc;

pub use self::output::{CommandOutput, OutputError};
use self::process::Process;
pub use self::source::Child;
use self::source::Opener;
pub use self::status::{ChildEvents, ChildInfo, ChildStatus};
use self::watching::Children;
use crate::interface::once;
use crate::{Builder, Context, Error, EventLoop, Handle, Outcome, Result, Signal, Source, sys};

impl<S: 'static> EventLoop<S> {
    /// Starts `command` with no signal blocked, and watches it until it exits.
    ///
    /// It leaves no zombie while the loop runs, even if the source is dropped first.
    /// If attaching fails or never happens, the process is killed.
    ///
    /// ```
    /// use std::process::Command;
    /// use sdevent::{ChildStatus, EventLoop};
    ///
    /// let ev = EventLoop::<Option<ChildStatus>>::new()?;
    /// ev.set_exit_on_idle(true);
    /// ev.spawn(Command::new("sh").args(["-c", "exit 3"])).once(|status, _, child| {
    ///     *status = Some(child.status());
    ///     Ok(())
    /// })?;
    ///
    /// let mut status = None;
    /// ev.run(&mut status)?;
    /// assert_eq!(status, Some(ChildStatus::Exited(3)));
    /// # Ok::<(), sdevent::Error>(())
    /// ```
    ///
    /// # Errors
    /// From `attach`: [`Error::Spawn`], and those of [`child`](Self::child).
    pub fn spawn(&self, command: &mut Command) -> Builder<'_, S, Child> {
        let process = Process::spawn(command, &self.stateless());
        self.watch_process(process.map(|process| Opener::Spawned(Box::new(process))))
    }

    /// A source that runs once, when the child `pid` exits. The child is reaped after the handler.
    ///
    /// The source turns off when the process is gone. If something else reaps it first, the
    /// handler never runs and the source fails with [`Error::ChildGone`].
    ///
    /// # Errors
    /// From `attach`: [`Error::ChildGone`], [`Error::ChildTaken`], [`Error::ChildrenAutoReaped`] or
    /// [`Error::Os`]. Stops and continuations need `SIGCHLD` blocked in every thread, or it is
    /// [`Error::SignalNotBlocked`].
    #[doc(alias = "sd_event_add_child")]
    pub fn child(&self, pid: u32) -> Builder<'_, S, Child> {
        let too_low = Error::InvalidArgument("a child's process id is at least 2");
        self.watch_process(
            (2..=i32::MAX as u32)
                .contains(&pid)
                .then_some(Opener::Pid(pid))
                .ok_or(too_low),
        )
    }

    /// Like [`child`](Self::child), given an owned or borrowed pidfd.
    #[doc(
        alias = "sd_event_add_child_pidfd",
        alias = "sd_event_source_get_child_pidfd_own"
    )]
    pub fn child_by_pidfd(&self, pidfd: impl AsFd + 'static) -> Builder<'_, S, Child> {
        self.watch_process(Ok(Opener::Pidfd(Box::new(pidfd))))
    }

    fn watch_process(&self, opener: Result<Opener>) -> Builder<'_, S, Child> {
        self.try_add(opener.map(|opener| Child::new(opener, self.shared(Children::default))))
    }
}

impl<S: 'static> Builder<'_, S, Child> {
    /// Chooses what to wait for, which is otherwise the exit. To hear of more
    /// than one change, also turn the source [on](crate::Enabled::On).
    ///
    /// Only `SIGCHLD` announces stops and continuations. So that signal must be neither ignored
    /// nor set to `SA_NOCLDSTOP`, and only one loop in a process can wait for them.
    pub fn events(self, events: ChildEvents) -> Self {
        self.configure(|child| child.events = events)
    }

    /// Kills the process when the source is removed. The loop goes on, and reaps it when it has
    /// died; a loop that has finished or is dropped waits for that.
    pub fn kill_on_drop(self, kill: bool) -> Self {
        self.configure(|child| child.kill_on_drop = kill)
    }

    /// Adds a source that the loop owns, and removes when it runs.
    ///
    /// # Errors
    /// As [`attach`](Self::attach).
    pub fn once(
        self,
        handler: impl FnOnce(&mut S, &Context<S, Child>, ChildInfo) -> Outcome + 'static,
    ) -> Result<Handle<Child>> {
        self.attach(once::<S, Child>(|state, cx, info| {
            handler(state, cx, *info)
        }))
        .map(Source::float)
    }
}

impl Handle<Child> {
    fn process(&self) -> Result<Rc<Process>> {
        self.with_kind(|child, _| Rc::clone(child.process()))
    }

    /// The process id.
    #[doc(alias = "sd_event_source_get_child_pid")]
    pub fn pid(&self) -> Result<u32> {
        Ok(self.process()?.pid)
    }

    /// The process's pidfd, which is open for as long as the source exists.
    #[doc(alias = "sd_event_source_get_child_pidfd")]
    pub fn pidfd(&self) -> Result<RawFd> {
        Ok(self.process()?.fd)
    }

    /// Leaves the pidfd open when the source is removed, for the caller to close then.
    #[doc(alias = "sd_event_source_set_child_pidfd_own")]
    pub fn leak_pidfd(&self) -> Result<RawFd> {
        let process = self.process()?;
        process.leaks_pidfd.set(true);
        Ok(process.fd)
    }

    /// Whether the process is killed when the source is removed.
    #[doc(alias = "sd_event_source_get_child_process_own")]
    pub fn kills_on_drop(&self) -> Result<bool> {
        Ok(self.process()?.kill_on_drop.get())
    }

    /// Sets whether the process is killed and reaped when the source is removed. A forked copy never kills.
    #[doc(alias = "sd_event_source_set_child_process_own")]
    pub fn set_kill_on_drop(&self, kill: bool) -> Result<()> {
        self.process().map(|process| process.kill_on_drop.set(kill))
    }

    /// Sends `signal` to the process, and never to another that has taken its id.
    ///
    /// A process can end at any moment, so it is no error if it has.
    ///
    /// # Errors
    /// [`Error::Os`], as for a process that has become another user's.
    #[doc(alias = "sd_event_source_send_child_signal")]
    pub fn kill(&self, signal: Signal) -> Result<()> {
        match self.kill_with(signal, None) {
            Err(Error::ChildGone(_)) => Ok(()),
            sent => sent,
        }
    }

    /// Like [`kill`](Self::kill), with the record that `pidfd_send_signal` takes.
    ///
    /// # Errors
    /// [`Error::ChildGone`] once its exit has been seen, and those of [`kill`](Self::kill).
    pub fn kill_with(&self, signal: Signal, info: Option<&libc::siginfo_t>) -> Result<()> {
        let process = self.process()?;
        if process.ended.get() {
            return Err(Error::ChildGone(process.pid));
        }
        sys::process::send_signal(process.fd, signal.as_raw(), info)
            .map_err(process::explain(process.pid, "pidfd_send_signal"))
    }

    /// Takes the pipe to the standard input of a [spawned](EventLoop::spawn) process.
    ///
    /// Like the other two it is non-blocking, ready for [`io`](EventLoop::io). To
    /// join two children, or for a thread to block on, use [`std::io::pipe`].
    pub fn take_stdin(&self) -> Result<Option<ChildStdin>> {
        self.take_pipe(|child| child.stdin.take())
    }

    /// Takes the non-blocking pipe from its standard output.
    pub fn take_stdout(&self) -> Result<Option<ChildStdout>> {
        self.take_pipe(|child| child.stdout.take())
    }

    /// Takes the non-blocking pipe from its standard error.
    pub fn take_stderr(&self) -> Result<Option<ChildStderr>> {
        self.take_pipe(|child| child.stderr.take())
    }

    fn take_pipe<P: AsFd>(
        &self,
        take: impl FnOnce(&mut std::process::Child) -> Option<P>,
    ) -> Result<Option<P>> {
        let process = self.process()?;
        let pipe = process.spawned.borrow_mut().as_mut().and_then(take);
        if let Some(pipe) = &pipe {
            rustix::io::ioctl_fionbio(pipe, true).map_err(Error::os("ioctl"))?;
        }
        Ok(pipe)
    }
}
