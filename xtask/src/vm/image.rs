//! The guest's root file system: a folder that is packed into an initramfs.

use std::env;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::debian::Debian;

const PROGRAMS: [&str; 5] = [
    "bin/journalctl",
    "bin/systemctl",
    "lib/systemd/systemd",
    "lib/systemd/systemd-journald",
    "lib/systemd/systemd-shutdown",
];

const FILES: [&str; 10] = [
    "bin/busybox",
    "lib/systemd/system/basic.target",
    "lib/systemd/system/shutdown.target",
    "lib/systemd/system/sysinit.target",
    "lib/systemd/system/systemd-journald-dev-log.socket",
    "lib/systemd/system/systemd-journald.service",
    "lib/systemd/system/systemd-journald.socket",
    "share/zoneinfo/America/New_York",
    "share/zoneinfo/Asia/Tokyo",
    "share/zoneinfo/Etc/UTC",
];

/// Folders that lead into `usr`, as on Debian.
const MERGED: [&str; 3] = ["bin", "lib", "lib64"];
const MOUNT_POINTS: [&str; 6] = ["dev", "proc", "run", "sys", "tmp", "var"];

pub(super) struct Image<'a> {
    sh: &'a Shell,
    root: PathBuf,
    debian: &'a Debian,
}

impl<'a> Image<'a> {
    /// Fills the new folder `root` with the little that systemd needs to boot.
    pub(super) fn new(sh: &'a Shell, root: PathBuf, debian: &'a Debian) -> Result<Self> {
        for folder in MERGED {
            sh.create_dir(root.join("usr").join(folder))?;
            symlink(format!("usr/{folder}"), root.join(folder))?;
        }
        for folder in MOUNT_POINTS {
            sh.create_dir(root.join(folder))?;
        }
        let image = Self { sh, root, debian };
        for path in PROGRAMS {
            image.add_program(&debian.find(path)?, &format!("usr/{path}"))?;
        }
        for path in FILES {
            image.add_file(&debian.find(path)?, &format!("usr/{path}"))?;
        }
        image.write("etc/os-release", "ID=debian\n")?;
        image.write("etc/hosts", "127.0.0.1 localhost\n")?;
        image.write("etc/machine-id", "0123456789abcdef0123456789abcdef\n")?;
        Ok(image)
    }

    pub(super) fn write(&self, path: &str, text: &str) -> Result<()> {
        Ok(self.sh.write_file(self.root.join(path), text)?)
    }

    fn add_file(&self, from: &Path, path: &str) -> Result<()> {
        let to = self.root.join(path);
        self.sh.create_dir(to.parent().unwrap_or(&self.root))?;
        Ok(self.sh.copy_file(from, to)?)
    }

    pub(super) fn add_folder(&self, from: &Path, path: &str) -> Result<()> {
        let to = self.sh.create_dir(self.root.join(path))?;
        for file in self.sh.read_dir(from)? {
            self.sh.copy_file(file, &to)?;
        }
        Ok(())
    }

    /// Adds a program or a library, with the libraries that it loads.
    pub(super) fn add_program(&self, from: &Path, path: &str) -> Result<()> {
        self.add_file(from, path)?;
        let listing = cmd!(self.sh, "ldd {from}")
            .env(
                "LD_LIBRARY_PATH",
                env::join_paths(self.debian.library_folders())?,
            )
            .read()?;
        ensure!(
            !listing.contains("not found"),
            "{path} lacks a library:\n{listing}"
        );
        for (entry, _address) in listing
            .lines()
            .filter_map(|line| line.trim().rsplit_once(" ("))
        {
            if let Some((name, file)) = entry.split_once(" => ") {
                self.add_file(file.as_ref(), &format!("usr/lib/{name}"))?;
            } else if let Some(loader) = entry.strip_prefix('/') {
                self.add_file(entry.as_ref(), loader)?;
            }
        }
        Ok(())
    }

    pub(super) fn pack(&self, archive: &Path) -> Result<()> {
        let _inside = self.sh.push_dir(&self.root);
        let files = cmd!(self.sh, "find .").read()?;
        let packed = cmd!(self.sh, "cpio --create --format newc --owner 0:0 --quiet")
            .stdin(files)
            .output()
            .context("packing the initramfs needs cpio")?;
        Ok(fs::write(archive, packed.stdout)?)
    }
}
