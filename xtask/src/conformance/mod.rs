//! The proof that libsdevent can stand in for libsystemd's sd-event.

use anyhow::Result;
use sdevent_tests::{Library, Recording};
use xshell::Shell;

use crate::fetch;

pub(crate) fn record(sh: &Shell) -> Result<()> {
    Recording::of(&Library::at(fetch::reference_library(sh)?))?.commit()
}
