//! The kernel and programs of the Debian release that apt points at.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::fetch;

/// It stands for the newest kernel, which has the drivers that the guest needs built in.
const KERNEL: &str = "linux-image-cloud-amd64";
const PROGRAMS: [&str; 3] = ["systemd", "busybox-static", "tzdata"];

pub(super) struct Debian {
    pub(super) kernel: PathBuf,
    /// Where the programs and their libraries are unpacked.
    pub(super) root: PathBuf,
}

impl Debian {
    pub(super) fn fetch(sh: &Shell) -> Result<Self> {
        let kernels = needed_by(sh, KERNEL, "linux-image-")?;
        let boot = fetch::debian_packages(
            sh,
            "vm-kernel",
            &Vec::from_iter(kernels.iter().map(String::as_str)),
        )?
        .join("boot");
        let is_kernel = |file: &PathBuf| {
            file.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"vmlinuz"))
        };
        let kernel = sh
            .read_dir(boot)?
            .into_iter()
            .find(is_kernel)
            .context("the package holds no kernel")?;

        // The C library is the host's, since our own programs are linked to it.
        let libraries = needed_by(sh, "systemd", "lib")?;
        let libraries = libraries
            .iter()
            .map(String::as_str)
            .filter(|&name| name != "libc6");
        let root = fetch::debian_packages(
            sh,
            "vm-programs",
            &Vec::from_iter(libraries.chain(PROGRAMS)),
        )?;
        Ok(Self { kernel, root })
    }

    /// An unpacked file that the guest has at `usr/{path}`. Some packages leave out the `usr`.
    pub(super) fn find(&self, path: &str) -> Result<PathBuf> {
        let places = [self.root.join("usr").join(path), self.root.join(path)];
        places
            .into_iter()
            .find(|place| place.exists())
            .with_context(|| format!("Debian's packages have no {path}"))
    }

    /// The folders that hold the unpacked libraries.
    pub(super) fn library_folders(&self) -> [PathBuf; 3] {
        [
            "lib/x86_64-linux-gnu",
            "usr/lib/x86_64-linux-gnu",
            "usr/lib/x86_64-linux-gnu/systemd",
        ]
        .map(|folder| self.root.join(folder))
    }
}

/// The packages named `prefix…` that `package` needs, directly or through others of them.
fn needed_by(sh: &Shell, package: &str, prefix: &str) -> Result<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    let mut fresh = vec![package.to_owned()];
    while !fresh.is_empty() {
        let listing = cmd!(sh, "apt-cache depends --important {fresh...}")
            .env("LC_ALL", "C")
            .read()
            .context("finding Debian's packages needs apt, with lists from `apt-get update`")?;
        let needs = listing
            .lines()
            .filter_map(|line| Some(line.split_once("Depends: ")?.1.to_owned()));
        fresh = needs
            .filter(|name| name.starts_with(prefix) && found.insert(name.clone()))
            .collect();
    }
    Ok(found)
}
