//! The part of the comparison that needs no libsystemd.

use std::process::Command;

use anyhow::Result;
use sdevent_tests::{Library, stdout_of};

#[test]
fn random_programs_keep_the_dispatch_promises() -> Result<()> {
    let mut judge = Command::new(env!("CARGO_BIN_EXE_sdevent-differential"));
    judge.arg(Library::under_test()?.path());
    let tally = stdout_of(judge.args(["--programs", "300"]))?;
    assert!(tally.contains(" 300 programs kept the promises"), "{tally}");
    Ok(())
}
