//! Builds C programs against libsdevent, or another library with its ABI, and runs them.
//!
//! A test names its sources in a [`CProgram`], links them to [`Library::under_test`] and hands the
//! [`Executable`]'s command to [`stdout_of`]. The scenarios under `tests/c` form a [`Suite`], and
//! what the reference did in them is a [`Recording`].

mod library;
mod program;
mod recording;
mod suite;
mod toolchain;

use std::path::{Path, PathBuf};

pub use library::Library;
pub use program::{CProgram, Executable};
pub use recording::Recording;
pub use sdevent_test_support::process::{output_within, stdout_of};
pub use suite::{Outcome, Scenario, Suite};
pub use toolchain::Toolchain;

/// Resolves a path that is relative to the top of the checkout.
pub fn in_checkout(path: impl AsRef<Path>) -> PathBuf {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().unwrap_or(tests).join(path)
}
