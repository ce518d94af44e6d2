//! The C tests under AddressSanitizer and LeakSanitizer.

use std::process::Command;

use anyhow::{Result, ensure};
use sdevent_tests::stdout_of;

use super::installed::Installation;
use crate::project;

const FLAG: &str = "-fsanitize=address";

/// What `cargo test` is given to select the tests that build C programs.
const C_TESTS: [&[&str]; 2] = [
    &["--package", "sdevent-tests"],
    &["--test", "porting", "--test", "plugins"],
];

/// Stable Rust cannot instrument the library's own loads and stores. Overwriting freed memory makes a use
/// after free in there misbehave all the same.
const OPTIONS: &str = "detect_leaks=1:max_free_fill_size=65536";

pub(super) fn find_nothing(ours: &Installation) -> Result<()> {
    let flags = ours.pkg_config(&["--cflags", "--libs"])?;
    let mut leaker = ours.build(&["cc", FLAG], "leak.c", &flags)?;
    let report = leaker.env("ASAN_OPTIONS", OPTIONS).output()?.stderr;
    let report = String::from_utf8_lossy(&report);
    ensure!(
        report.contains("detected memory leaks"),
        "a deliberate leak went unnoticed\n{report}"
    );

    for selection in C_TESTS {
        let mut tests = Command::new(env!("CARGO"));
        tests.arg("test").args(selection);
        tests.env("SDEVENT_TEST_CFLAGS", FLAG);
        tests.env("ASAN_OPTIONS", OPTIONS);
        stdout_of(tests.current_dir(project::root()))?;
    }
    Ok(())
}
