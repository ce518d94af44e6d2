//! `sdevent-timer run`: a small init whose only services are timers.

mod jobs;
mod log;
mod units;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{ExitCode, Termination};

use anyhow::Result;
use rustix::process;
use sdevent::{EventLoop, Priority, Signal};
use sdevent_timer_unit::Scheduler;

use self::jobs::Jobs;
use self::log::{log, log_line};
use self::units::Units;

#[derive(clap::Args)]
#[command(after_help = "\
The command gets the timer's name in TRIGGER_TIMER, and its Unit= in TRIGGER_TARGET. \
No .service file is read.

SIGHUP reads the files again. SIGTERM, SIGINT and SIGQUIT are passed on to running jobs, \
and end this program once those have ended.")]
pub(crate) struct Run {
    /// Where units with Persistent= keep their stamps [default: $XDG_STATE_HOME/sdevent-timer]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// The units; drop-ins in FILE.timer.d/ are read too
    #[arg(required = true, value_name = "FILE.timer")]
    files: Vec<PathBuf>,
    /// The command and its arguments, run without a shell
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

struct Supervisor {
    units: Units,
    jobs: Jobs,
}

impl Run {
    pub(crate) fn execute(self) -> Result<ExitCode> {
        // Signals come first: process 1 loses those it has no handler for.
        let ev = EventLoop::new()?;
        watch_signals(&ev)?;
        // Adopting a job's orphans lets it wait for them. Where that is refused, as under
        // emulators, it can still wait for the job itself.
        let _ = process::set_child_subreaper(Some(process::getpid()));
        ev.set_error_hook(|failure| log_line(format_args!("{failure}")));

        let scheduler = Scheduler::new(&ev)?;
        scheduler.set_warning_hook(|warning| log_line(format_args!("{warning}")));
        if let Some(folder) = self.state_dir {
            scheduler.set_state_dir(folder);
        }
        let supervisor = &mut Supervisor {
            units: Units::start(scheduler, self.files)?,
            jobs: Jobs::new(self.command),
        };

        // A shell that became this program may have left children that have ended already.
        supervisor.reap();
        supervisor.exit_if_done(&ev)?;
        ev.post()
            .attach(|supervisor, ev, _| Ok(supervisor.exit_if_done(ev)?))?
            .float();
        Ok(ev.run(supervisor)?.report())
    }
}

fn watch_signals(ev: &EventLoop<Supervisor>) -> sdevent::Result<()> {
    for signal in [
        Signal::CHLD,
        Signal::HUP,
        Signal::TERM,
        Signal::INT,
        Signal::QUIT,
    ] {
        let builder = ev.signal(signal).priority(Priority::IMPORTANT);
        builder
            .attach(move |supervisor, _, _| {
                supervisor.handle(signal);
                Ok(())
            })?
            .float();
    }
    Ok(())
}

impl Supervisor {
    fn handle(&mut self, signal: Signal) {
        match signal {
            Signal::CHLD => self.reap(),
            Signal::HUP => self.units.reload(),
            _ => {
                log("sdevent-timer", format_args!("stopping on SIG{signal}"));
                self.units.stop();
                self.jobs.pass_on(signal);
            }
        }
    }

    fn reap(&mut self) {
        for timer in self.jobs.reap() {
            self.units.log_next_elapse(&timer);
        }
    }

    fn exit_if_done(&self, ev: &EventLoop<Self>) -> sdevent::Result<()> {
        if self.jobs.is_empty() && self.units.are_all_unloaded() {
            return ev.exit(0);
        }
        Ok(())
    }
}
