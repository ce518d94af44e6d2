//! Sources that wait for a child process.

mod process;
mod status;
mod watching;

use std::os::fd::{AsFd, RawFd};
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use std::rc::Rc;

use self::process::Process;
pub use self::status::{ChildEvents, ChildInfo, ChildStatus};
pub(crate) use self::watching::{ChildDriver, Children};
use crate::builder::once;
use crate::engine::{Call, Data};
use crate::kind::stands_for;
use crate::{
    Builder, Context, Enabled, Error, EventLoop, Events, Handle, Outcome, Result, Signal, Source,
    SourceKind, sys,
};

/// A source that waits for a child process. See [`EventLoop::spawn`] and [`EventLoop::child`].
pub struct Child {
    process: Opener,
    events: ChildEvents,
    kill_on_drop: bool,
}
stands_for!(Child, Child);

enum Opener {
    Pid(u32),
    Pidfd(Box<dyn AsFd>),
    Spawned(Result<Box<Process>>),
}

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
    pub fn spawn(&self, command: &mut Command) -> Builder<'_, S, Child> {
        let usable = ChildEvents::EXITED.check(&self.core);
        self.watch_process(Opener::Spawned(
            usable
                .and_then(|()| Process::spawn(command, &self.core))
                .map(Box::new),
        ))
    }

    /// A source that runs once, when the child `pid` exits. The child is reaped after the handler.
    #[doc(alias = "sd_event_add_child")]
    pub fn child(&self, pid: u32) -> Builder<'_, S, Child> {
        self.watch_process(Opener::Pid(pid))
    }

    /// Like [`child`](Self::child), given an owned or borrowed pidfd.
    #[doc(
        alias = "sd_event_add_child_pidfd",
        alias = "sd_event_source_get_child_pidfd_own"
    )]
    pub fn child_by_pidfd(&self, pidfd: impl AsFd + 'static) -> Builder<'_, S, Child> {
        self.watch_process(Opener::Pidfd(Box::new(pidfd)))
    }

    fn watch_process(&self, process: Opener) -> Builder<'_, S, Child> {
        Builder::new(
            self,
            Enabled::Oneshot,
            Child {
                process,
                events: ChildEvents::EXITED,
                kill_on_drop: false,
            },
        )
    }
}

impl<S: 'static> Builder<'_, S, Child> {
    /// Chooses what to wait for, which is otherwise the exit. To hear of more
    /// than one change, also turn the source [on](Enabled::On).
    ///
    /// Only `SIGCHLD` announces stops and continuations. So that signal must be neither ignored
    /// nor set to `SA_NOCLDSTOP`, and only one loop in a process can wait for them.
    pub fn events(mut self, events: ChildEvents) -> Self {
        self.kind.events = events;
        self
    }

    /// Kills and reaps the process when the source is removed.
    pub fn kill_on_drop(mut self, kill: bool) -> Self {
        self.kind.kill_on_drop = kill;
        self
    }

    /// Adds the source. It turns off when the process is gone. If something else reaps it first,
    /// the handler never runs and the error hook hears [`Error::ChildGone`].
    ///
    /// # Errors
    /// [`Error::Spawn`], [`Error::ChildGone`], [`Error::ChildTaken`], [`Error::ChildrenAutoReaped`] or [`Error::Os`].
    /// Stops and continuations need `SIGCHLD` blocked in every thread, or it is [`Error::SignalNotBlocked`].
    pub fn attach(
        self,
        handler: impl FnMut(&mut S, &Context<S, Child>, &ChildInfo) -> Outcome + 'static,
    ) -> Result<Source<Child>> {
        let Child {
            process,
            events,
            kill_on_drop,
        } = self.kind;
        let core = &self.options.ev.core;
        if let Opener::Pid(pid) = process
            && !(2..=i32::MAX as u32).contains(&pid)
        {
            return Err(Error::InvalidArgument("a child's process id is at least 2"));
        }
        events.check(core)?;
        let mut process = match process {
            Opener::Pid(pid) => Process::open(pid, core)
                .map_err(|error| core.inner().blame_source_of(pid, error))?,
            Opener::Pidfd(pidfd) => Process::adopt(pidfd, core)?,
            Opener::Spawned(process) => *process?,
        };
        process.events = events;
        let process = Rc::new(process);
        // The process goes before the handler, whose destructor may free what it uses.
        let mut parts = (Rc::clone(&process), handler);
        let callback = move |call: Call<'_>| {
            let (process, handler) = { &mut parts };
            Context::enter(call, |state, cx| {
                let Some(info) = process.event.take() else {
                    return Ok(());
                };
                let _reaper = Reaper {
                    process,
                    info,
                    source: cx.source(),
                };
                handler(state, cx, &info)
            })
        };
        let source = self.options.add(
            SourceKind::Child,
            Data::watch(process.fd),
            callback,
            |inner, index| {
                inner.table.set_detail(index, &process);
                inner.set_events(index, Events::IN)?;
                inner.add_child(index)
            },
        )?;
        process.kill_on_drop.set(kill_on_drop);
        Ok(source)
    }

    /// Adds a source that the loop owns, and removes when it runs.
    ///
    /// # Errors
    /// As [`attach`](Self::attach).
    pub fn once(
        self,
        handler: impl FnOnce(&mut S, &Context<S, Child>, ChildInfo) -> Outcome + 'static,
    ) -> Result<Handle<Child>> {
        let mut handler = once(handler);
        self.attach(move |state, cx, info| handler(state, cx, *info))
            .map(Source::float)
    }
}

/// Finishes a dispatch when the handler has returned or panicked.
struct Reaper<'a> {
    process: &'a Process,
    info: ChildInfo,
    source: Handle<Child>,
}

impl Drop for Reaper<'_> {
    fn drop(&mut self) {
        let reap =
            self.info.status().is_final() && !self.process.events.contains(ChildEvents::NO_REAP);
        if reap {
            self.process.reap();
        }
        // It fails only if the handler has removed the source.
        _ = self.source.access(|inner, index| {
            if reap {
                inner.turn_off(index);
            }
            if self.process.missed_sigchld.take() {
                inner.catch_up_on_child(index);
            }
            Ok(())
        });
    }
}

impl Handle<Child> {
    /// The process id.
    #[doc(alias = "sd_event_source_get_child_pid")]
    pub fn pid(&self) -> Result<u32> {
        Ok(self.detail::<Process>()?.pid)
    }

    /// The process's pidfd, which is open for as long as the source exists.
    #[doc(alias = "sd_event_source_get_child_pidfd")]
    pub fn pidfd(&self) -> Result<RawFd> {
        Ok(self.detail::<Process>()?.fd)
    }

    /// Leaves the pidfd open when the source is removed, for the caller to close then.
    #[doc(alias = "sd_event_source_set_child_pidfd_own")]
    pub fn leak_pidfd(&self) -> Result<RawFd> {
        let process = self.detail::<Process>()?;
        process.leaks_pidfd.set(true);
        Ok(process.fd)
    }

    /// Whether the process is killed when the source is removed.
    #[doc(alias = "sd_event_source_get_child_process_own")]
    pub fn kills_on_drop(&self) -> Result<bool> {
        Ok(self.detail::<Process>()?.kill_on_drop.get())
    }

    /// Sets whether the process is killed and reaped when the source is removed. A forked copy never kills.
    #[doc(alias = "sd_event_source_set_child_process_own")]
    pub fn set_kill_on_drop(&self, kill: bool) -> Result<()> {
        self.detail::<Process>()
            .map(|process| process.kill_on_drop.set(kill))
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
        let process = self.detail::<Process>()?;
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
        let process = self.detail::<Process>()?;
        let pipe = process.spawned.borrow_mut().as_mut().and_then(take);
        if let Some(pipe) = &pipe {
            rustix::io::ioctl_fionbio(pipe, true).map_err(Error::os("ioctl"))?;
        }
        Ok(pipe)
    }
}
