//! Debian's build of systemd's tests, libraries and headers, unpacked into the build folder.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use sdevent_tests::Library;
use xshell::{Shell, cmd};

use crate::fetch;

pub(super) struct Debian {
    root: PathBuf,
    /// The name of the architecture's library folders, such as `x86_64-linux-gnu`.
    multiarch: String,
}

impl Debian {
    pub(super) fn fetch(sh: &Shell) -> Result<Self> {
        let shared = "libsystemd-shared";
        let dependencies = cmd!(sh, "apt-cache depends --important {shared}")
            .env("LC_ALL", "C")
            .read()
            .context("listing Debian packages needs apt, with lists from `apt-get update`")?;
        let mut packages = vec![shared, "systemd-tests", "libsystemd0", "libsystemd-dev"];
        // The C library must stay the one that matches the machine's loader.
        packages.extend(
            (dependencies.lines())
                .filter_map(|line| line.trim().strip_prefix("Depends: "))
                .filter(|&package| package != "libc6"),
        );
        Ok(Self {
            root: fetch::debian_packages(sh, "systemd-tests", &packages)?,
            multiarch: cmd!(sh, "cc -print-multiarch").read()?,
        })
    }

    pub(super) fn test_program(&self, name: &str) -> PathBuf {
        self.root.join("usr/lib/systemd/tests").join(name)
    }

    /// The `LD_LIBRARY_PATH` that a test program needs.
    pub(super) fn library_path(&self) -> Result<OsString> {
        let libraries = self.libraries();
        let early_boot = self.root.join("lib").join(&self.multiarch);
        let folders = [libraries.join("systemd"), libraries, early_boot];
        Ok(env::join_paths(folders)?)
    }

    pub(super) fn libsystemd(&self) -> Library {
        Library::at(self.libraries().join("libsystemd.so.0"))
    }

    /// The compiler flag that finds libsystemd's headers, after any folder given with `-I`.
    pub(super) fn include_flag(&self) -> String {
        format!("-isystem{}", self.root.join("usr/include").display())
    }

    fn libraries(&self) -> PathBuf {
        self.root.join("usr/lib").join(&self.multiarch)
    }
}
