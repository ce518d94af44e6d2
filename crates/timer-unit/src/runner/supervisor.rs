//! The runner from its start to its end.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Termination};

use anyhow::{Context as _, Result, ensure};
use nix::sys::signal::SigSet;
use sdevent::{EventLoop, Priority, Received, Signal, Source};

use super::catalog::Catalog;
use super::context::Context;
use super::event::{self, Event, Listener};
use super::groups;
use super::history::History;
use super::reload::{self, Occasion};
use super::run::Run;
use super::runs::Runs;
use super::timers::Timers;
use super::watch::Watch;
use crate::control::messages::{Reply, Request};
use crate::control::registration::Registration;
use crate::control::server::{self, Client};
use crate::launch::program;
use crate::log::{Log, RUNNER};
use crate::source::Scheduler;
use crate::span::TimeSpan;

pub(crate) struct Options {
    pub(crate) catalog: Catalog,
    /// What every timer runs in place of its service, if it has any words.
    pub(crate) command: Vec<OsString>,
    pub(crate) state_folder: Option<PathBuf>,
    pub(crate) watch: bool,
    pub(crate) grace: Option<TimeSpan>,
    pub(crate) labels_output: bool,
}

struct Supervisor {
    options: Options,
    runs: Runs<Self>,
    watch: Watch,
    /// The signal that asked the runner to stop, and the timer for the end of the grace.
    stop: Option<(Signal, Option<Source>)>,
    /// It goes last, so that a successor finds every stamp written.
    registration: Option<Registration>,
}

pub(crate) fn run(options: Options, log: &Log) -> Result<ExitCode> {
    // Whoever started the runner may have blocked signals, and jobs would inherit that.
    SigSet::empty().thread_set_mask()?;
    let ev = EventLoop::new()?;
    // Signals come first: process 1 loses those that it has no handler for.
    listen(&ev, log)?;
    groups::adopt_orphans();

    let scheduler = Scheduler::new(&ev)?;
    let warning_log = log.clone();
    scheduler
        .warnings()
        .set_hook(move |subject, message| warning_log.warn(subject, message));
    options
        .state_folder
        .as_ref()
        .inspect(|folder| scheduler.set_state_dir(folder));
    let cx = Context::new(ev.handle(), log.clone(), options.labels_output);
    let runs = Runs::new(cx, Timers::new(scheduler, log.clone()));
    let mut supervisor = Supervisor {
        options,
        runs,
        watch: Watch::default(),
        stop: None,
        registration: None,
    };
    supervisor.register(&ev)?;
    supervisor.load(Occasion::Start)?;
    // It may yet be installed, so go on.
    if let Some(program) = supervisor
        .options
        .command
        .first()
        .filter(|program| !program::exists(program, None))
    {
        log.warn(RUNNER, format_args!("cannot find the command {program:?}"));
    }
    // A shell that became this program may have left children that have ended already.
    supervisor.runs.reap();
    supervisor.exit_if_done()?;
    Ok(ev.run(&mut supervisor)?.report())
}

fn listen(ev: &EventLoop<Supervisor>, log: &Log) -> sdevent::Result<()> {
    for signal in [
        Signal::CHLD,
        Signal::HUP,
        Signal::USR1,
        Signal::USR2,
        Signal::TERM,
        Signal::INT,
        Signal::QUIT,
    ] {
        let builder = ev.signal(signal).priority(Priority::IMPORTANT);
        builder
            .attach(move |supervisor, _, _| Ok(supervisor.hear_signal(signal)?))?
            .float();
    }
    ev.woken_by(log.waker())
        .attach(|supervisor, _, _| {
            supervisor.log_has_room();
            Ok(())
        })?
        .float();
    ev.post()
        .attach(|supervisor, _, _| Ok(supervisor.exit_if_done()?))?
        .float();
    let log = log.clone();
    ev.set_error_hook(move |failure| log.error(RUNNER, failure));
    Ok(())
}

impl Listener for Supervisor {
    fn hear(&mut self, event: Event) {
        let runs = &mut self.runs;
        match event {
            Event::Elapsed { timer, job } => runs.timer_elapsed(&timer, job),
            Event::Overrun { timer } => runs.timers.log_overrun(&timer),
            Event::SetUpReport { pid } => runs.read_reports_of(pid),
            Event::Deadline { service } => runs.change(&service, Run::deadline_passed),
            Event::FilesChanged => self.watch.changed(&runs.cx.ev, &runs.cx.log),
            Event::FilesSettled => self.reload(Occasion::Watch),
            Event::GraceOver => self.stop_jobs(),
        }
    }
}

impl Supervisor {
    /// Without a state folder the timers still run, as they must on a read-only root.
    fn register(&mut self, ev: &EventLoop<Self>) -> Result<()> {
        let log = self.runs.cx.log.clone();
        let folder = self.options.state_folder.clone();
        if let Some(folder) = &folder {
            let shown = folder.display();
            ensure!(
                !Registration::is_barred(folder),
                "another user's runner has the state folder {shown}, and might run the same timers; \
                 if it has ended, remove `runners` from that folder"
            );
        }
        let registered = folder
            .context("there is no state folder; give --state-dir")
            .and_then(|folder| {
                self.register_in(ev, &folder)
                    .with_context(|| format!("cannot use the state folder {}", folder.display()))
            });
        if let Err(error) = registered {
            let lost = match self.registration {
                Some(_) => "`list` and `start` will not work",
                None => "`list` and `start` will not work, and a second runner will go unnoticed",
            };
            log.warn(RUNNER, format_args!("{lost}: {error:#}"));
        }
        Ok(())
    }

    fn register_in(&mut self, ev: &EventLoop<Self>, folder: &Path) -> Result<()> {
        let registration = self.registration.insert(Registration::new(folder)?);
        self.runs.timers.history = Some(History::new(folder.to_owned())?);
        let (sender, receiver) = sdevent::unbounded_channel()?;
        server::serve(registration.listen()?, sender)?;
        let requests = ev.channel(receiver).attach(|supervisor, _, received| {
            if let Received::Messages(requests) = received {
                requests.for_each(|(request, client)| supervisor.answer(request, client));
            }
            Ok(())
        })?;
        requests.float();
        Ok(())
    }

    fn answer(&mut self, request: Request, client: Client) {
        let runs = &mut self.runs;
        match request {
            Request::List => client.reply(Reply::Timers(
                runs.timers.rows(|service| runs.is_running(service)),
            )),
            Request::Start { name, wait } => runs.start_now(&name, wait, client),
        }
    }

    fn load(&mut self, occasion: Occasion) -> Result<()> {
        let (reading, cx) = (
            self.options.catalog.read(&self.options.command),
            &self.runs.cx,
        );
        if occasion == Occasion::Start {
            reload::vet_start(&reading, &cx.log, self.options.watch)?;
        }
        if self.options.watch {
            self.watch.follow(&cx.ev, &reading.folders, &cx.log);
        }
        reload::apply(
            &mut self.runs,
            reading,
            self.registration.as_ref(),
            occasion,
        )
    }

    fn reload(&mut self, occasion: Occasion) {
        if self.stop.is_none()
            && let Err(error) = self.load(occasion)
        {
            self.runs
                .cx
                .log
                .error(RUNNER, format_args!("cannot reload: {error:#}"));
        }
    }

    fn hear_signal(&mut self, signal: Signal) -> sdevent::Result<()> {
        let log = self.runs.cx.log.clone();
        match signal {
            Signal::CHLD => self.runs.reap(),
            Signal::HUP | Signal::USR2 => self.reload(Occasion::Signal),
            // Log rotation sends it to daemons, and its default action would orphan the jobs.
            Signal::USR1 => log.info(RUNNER, "ignoring SIGUSR1"),
            _ if self.stop.is_some() => {
                log.info(
                    RUNNER,
                    format_args!("stopping on SIG{signal} again, so all jobs are killed"),
                );
                self.begin_ending_jobs();
                self.runs.change_all(Run::kill);
            }
            _ => {
                log.info(RUNNER, format_args!("stopping on SIG{signal}"));
                (self.stop, self.runs.is_stopping) = (Some((signal, None)), true);
                self.runs.timers.stop();

                self.runs.change_all(|run, _| run.forbid_restart());
                match self.options.grace.filter(|_| !self.runs.is_empty()) {
                    Some(grace) => {
                        log.info(RUNNER, format_args!("running jobs have {grace} to finish"));
                        self.stop = Some((
                            signal,
                            event::after(&self.runs.cx.ev, grace, Event::GraceOver)?,
                        ));
                    }
                    None => self.stop_jobs(),
                }
            }
        }
        Ok(())
    }

    fn stop_jobs(&mut self) {
        if let Some((signal, _)) = self.stop {
            self.begin_ending_jobs();
            self.runs.change_all(|run, cx| run.stop(cx, signal));
        }
    }

    fn begin_ending_jobs(&mut self) {
        self.runs.is_ending_jobs = true;
        self.runs
            .cx
            .outputs
            .as_ref()
            .inspect(|outputs| outputs.hurry());
    }

    fn log_has_room(&mut self) {
        self.runs.cx.log.report_dropped();
        self.runs.change_all(|_, _| ());
        self.runs
            .cx
            .outputs
            .as_ref()
            .inspect(|outputs| outputs.resume());
    }

    fn exit_if_done(&self) -> sdevent::Result<()> {
        let Runs {
            cx,
            timers,
            has_failed,
            ..
        } = &self.runs;
        match self.stop {
            _ if !self.runs.is_empty() => Ok(()),
            Some(_) => cx.ev.exit(0),
            None if !self.options.watch && timers.are_all_done() && cx.log.is_written() => {
                cx.ev.exit((*has_failed || timers.has_failed).into())
            }
            None => Ok(()),
        }
    }
}
