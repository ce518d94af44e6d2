//! Where things are in the checkout, and how its library is built.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

/// The Cargo profile that the C libraries are installed with.
pub(crate) const C_PROFILE: &str = "c-library";

/// The top of the checkout.
pub(crate) fn root() -> PathBuf {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask).to_owned()
}

/// Cargo's build folder.
pub(crate) fn target_dir() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// A shell whose working directory is the top of the checkout.
pub(crate) fn shell() -> Result<Shell> {
    let sh = Shell::new()?;
    sh.change_dir(root());
    Ok(sh)
}

/// Builds the optimised C library and returns the shared object's path.
pub(crate) fn release_library(sh: &Shell) -> Result<PathBuf> {
    cmd!(sh, "cargo build --profile {C_PROFILE} --package libsdevent").run()?;
    Ok(target_dir().join(C_PROFILE).join("libsdevent.so"))
}
