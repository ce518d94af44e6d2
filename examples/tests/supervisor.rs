//! The supervisor as a process. Its limits are tested on simulated time, beside its source.

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use sdevent_examples::{Running, example};

#[test]
fn it_restarts_a_killed_command_and_passes_sigterm_on() -> Result<()> {
    let supervisor = Running::start(example("supervisor")?.args(["sleep", "600"]))?;
    let first = supervisor.expect("start 1: process ")?.parse()?;
    kill_process(Pid::from_raw(first).expect("a process id"), Signal::KILL)?;
    supervisor.expect(&format!("process {first} killed by SIGKILL"))?;

    let second = supervisor.expect("start 2: process ")?;
    supervisor.signal(Signal::TERM)?;
    assert_eq!(
        supervisor.succeed()?,
        [format!("process {second} killed by SIGTERM")]
    );
    Ok(())
}

#[test]
fn a_signal_to_the_whole_group_ends_both_without_a_restart() -> Result<()> {
    let supervisor = Running::start(example("supervisor")?.args(["sleep", "600"]))?;
    let child = supervisor.expect("start 1: process ")?;
    kill_process_group(supervisor.pid(), Signal::TERM)?;
    assert_eq!(
        supervisor.succeed()?,
        [format!("process {child} killed by SIGTERM")]
    );
    Ok(())
}

#[test]
fn a_command_that_cannot_start_is_named() -> Result<()> {
    let supervisor = Running::start(example("supervisor")?.arg("/no/such/command"))?;
    let rest = supervisor.expect("/no/such/command")?;
    assert!(rest.contains("No such file"), "{rest}");
    assert_eq!(supervisor.finish()?.0.code(), Some(1));
    Ok(())
}
