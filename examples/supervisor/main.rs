//! Keeps a command running: `supervisor COMMAND [ARGUMENT]...`
//!
//! It restarts the command whenever it ends, but at most three times in half a minute. On `SIGINT`
//! or `SIGTERM` it asks the command to end, and kills it if five seconds are not enough.

#[cfg(test)]
mod tests;

use std::env;
use std::process::Command;
use std::time::Duration;

use sdevent::kind::{Child, Defer};
use sdevent::{Accuracy, Enabled, EventLoop, Exit, OnError, Outcome, Priority, Signal, Source};

const START_WINDOW: Duration = Duration::from_secs(30);
const STARTS_PER_WINDOW: u32 = 3;
const GRACE: Duration = Duration::from_secs(5);

struct Supervisor {
    /// Starts the command when enabled. It is paused once the supervisor is stopping.
    starter: Source<Defer>,
    child: Option<Source<Child>>,
    starts: u32,
}

fn main() -> Outcome<Exit> {
    let mut arguments = env::args_os().skip(1);
    let program = arguments.next();
    let mut command = Command::new(program.ok_or("usage: supervisor COMMAND [ARGUMENT]...")?);
    command.args(arguments);

    let ev = EventLoop::<Supervisor>::new()?;
    for signal in [Signal::INT, Signal::TERM] {
        // Ctrl-C reaches the command too, which must not be restarted first.
        ev.signal(signal)
            .priority(Priority::IMPORTANT)
            .attach(|supervisor, cx, _| supervisor.stop(cx))?
            .float();
    }
    Ok(ev.run(&mut Supervisor::new(&ev, command)?)?)
}

impl Supervisor {
    fn new(ev: &EventLoop<Self>, mut command: Command) -> Outcome<Self> {
        let starter = ev
            .defer()
            .description("starter")
            .ratelimit(START_WINDOW, STARTS_PER_WINDOW)
            .on_error(OnError::Exit)
            .attach(move |supervisor, cx, _| supervisor.start(cx, &mut command))?;
        Ok(Self {
            starter,
            child: None,
            starts: 0,
        })
    }

    fn start(&mut self, ev: &EventLoop<Self>, command: &mut Command) -> Outcome {
        let child = ev.spawn(command).kill_on_drop(true);
        let child = child.attach(|supervisor, cx, child| {
            eprintln!("process {} {}", child.pid(), child.status());
            supervisor.child = None;
            match supervisor.starter.is_paused()? {
                true => Ok(cx.exit(0)?),
                false => Ok(supervisor.starter.set_enabled(Enabled::Oneshot)?),
            }
        })?;
        self.starts += 1;
        eprintln!("start {}: process {}", self.starts, child.pid()?);
        self.child = Some(child);
        Ok(())
    }

    fn stop(&mut self, ev: &EventLoop<Self>) -> Outcome {
        self.starter.pause()?;
        let Some(child) = self.child.as_ref().map(Source::handle) else {
            return Ok(ev.exit(0)?);
        };
        child.kill(Signal::TERM)?;
        ev.after(GRACE, Accuracy::DEFAULT)
            .once(move |_, _, _| Ok(child.kill(Signal::KILL)?))?;
        Ok(())
    }
}
