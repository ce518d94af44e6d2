//! The supervisor on simulated time, with real children.

use std::io::{self, Read};
use std::process::Command;
use std::time::Duration;

use sdevent::{EventLoop, Exit, Outcome};
use sdevent_examples::PATIENCE;

use crate::{GRACE, START_WINDOW, Supervisor};

const MOMENT: Duration = Duration::from_micros(1);

/// Children take real time, which `advance` does not wait for.
fn let_children_end(ev: &EventLoop<Supervisor>, supervisor: &mut Supervisor) -> Outcome {
    ev.run_until_idle(supervisor)?;
    while supervisor.child.is_some() {
        ev.run_until(supervisor, PATIENCE, |supervisor| {
            supervisor.child.is_none()
        })?;
        ev.run_until_idle(supervisor)?;
    }
    Ok(())
}

#[test]
fn a_failing_command_starts_three_times_in_each_window() -> Outcome {
    let ev = EventLoop::simulated()?;
    let mut supervisor = Supervisor::new(&ev, Command::new("false"))?;
    for starts in [3, 6, 9] {
        let_children_end(&ev, &mut supervisor)?;
        ev.advance(&mut supervisor, START_WINDOW - MOMENT)?;
        assert_eq!(supervisor.starts, starts);
        ev.advance(&mut supervisor, MOMENT)?;
    }
    Ok(())
}

#[test]
fn a_command_that_ignores_sigterm_is_killed_after_the_grace_period() -> Outcome {
    let (mut reader, writer) = io::pipe()?;
    let mut command = Command::new("sh");
    command.args(["-c", "trap '' TERM; echo; exec sleep 600"]);
    command.stdout(writer);
    let ev = EventLoop::simulated()?;
    let mut supervisor = Supervisor::new(&ev, command)?;
    ev.run_until_idle(&mut supervisor)?;
    reader.read_exact(&mut [0])?;

    supervisor.stop(&ev)?;
    ev.advance(&mut supervisor, GRACE - MOMENT)?;
    ev.run_once(&mut supervisor, Some(Duration::from_millis(50)))?;
    assert!(supervisor.child.is_some());
    ev.elapse(MOMENT)?;
    ev.run_until(&mut supervisor, PATIENCE, |supervisor| {
        supervisor.child.is_none()
    })?;
    assert_eq!(ev.run(&mut supervisor)?, Exit(0));
    Ok(())
}
