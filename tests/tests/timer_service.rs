//! The timer service's C interface.

use anyhow::{Result, ensure};
use sdevent_tests::{CProgram, Library, stdout_of};

#[test]
fn every_c_case_passes_in_a_process_of_its_own() -> Result<()> {
    let program = CProgram::new(["tests/c/timer_service/cases.c"]).link(&Library::under_test()?)?;
    let cases = stdout_of(&mut program.command())?;
    ensure!(!cases.is_empty(), "it lists no case");
    for case in cases.lines() {
        stdout_of(program.command().arg(case))?;
    }
    Ok(())
}
