//! The tests of examples that need more than Rust and a C compiler.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let features = "sdevent-examples/glib,sdevent-examples/systemd";
    cmd!(
        sh,
        "cargo test --features {features} --test bus --test daemon --test in_glib"
    )
    .run()
    .context("these tests need Debian's pkg-config, libglib2.0-dev, libsystemd-dev and systemd")
}
