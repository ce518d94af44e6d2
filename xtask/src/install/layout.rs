//! The names and places of what is installed.

use std::path::{self, Path, PathBuf};

use anyhow::Result;

pub(crate) const SONAME: &str = "libsdevent.so.0";
pub(crate) const DAEMON_SONAME: &str = "libsdevent-daemon.so.0";

/// Each library's folder under `include`, and its headers' in the checkout.
pub(crate) const HEADERS: [(&str, &str); 2] = [
    ("sdevent", "crates/capi/include"),
    ("sdevent-daemon", "crates/daemon/include"),
];

/// Where an installation will be used from. Both paths are absolute.
pub(crate) struct Layout {
    pub(super) prefix: PathBuf,
    pub(super) libdir: PathBuf,
}

impl Layout {
    pub(crate) fn new(prefix: &Path, libdir: &Path) -> Result<Self> {
        let prefix: PathBuf = path::absolute(prefix)?.components().collect();
        let libdir = prefix.join(libdir).components().collect();
        Ok(Self { prefix, libdir })
    }
}
