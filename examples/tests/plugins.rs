//! The timer service's example in both languages.

use std::process::Command;

use anyhow::{Context, Result};
use sdevent_examples::{example, lines_of};
use sdevent_tests::{CProgram, Library};

fn check_plugins(mut command: Command) -> Result<()> {
    let lines = lines_of(&mut command)?;
    let unloaded = lines.iter().position(|it| it == "host: heartbeat unloaded");
    let (before, after) = lines.split_at(unloaded.context("nothing was unloaded")?);
    assert!(before.contains(&"heartbeat: beat 3".into()));
    assert!(!after.iter().any(|line| line.starts_with("heartbeat")));

    let uplink = Vec::from_iter(lines.iter().filter(|line| line.contains("uplink")));
    let expected = [
        "uplink: attempt 1 failed",
        "uplink: attempt 2 failed",
        "uplink: connected in time",
        "host: uplink has 0 timers left",
    ];
    assert_eq!(uplink, expected);
    Ok(())
}

#[test]
fn unloading_a_rust_plugin_ends_only_its_own_timers() -> Result<()> {
    check_plugins(example("plugins")?)
}

#[test]
fn unloading_a_c_plugin_ends_only_its_own_timers() -> Result<()> {
    let program = CProgram::new(["examples/plugins/plugins.c"]).link(&Library::under_test()?)?;
    check_plugins(program.command())
}
