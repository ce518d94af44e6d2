//! Checks the timer-unit crate against `systemd-analyze`, on Debian's units, and in containers.

mod speed;

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::cross::toolchain::{self, MUSL};
use crate::{fetch, project};

/// Packages with `.timer` files. The quick form takes the small ones on the first line.
const PACKAGES: [&str; 2] = [
    "anacron apt-listbugs apt-show-versions borgmatic btrbk btrfsmaintenance certbot etckeeper \
     logrotate php-common plocate postgresql-common prometheus-node-exporter-collectors sanoid",
    "apt atop chkrootkit chrony dpkg e2fsprogs exim4-base fwupd laptop-mode-tools logwatch lynis \
     man-db mdadm ntpsec podman snapper spamassassin sysstat systemd util-linux xfsprogs",
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Try 3,000 expressions and a few packages, without the static build, in under a minute.
    #[arg(long)]
    quick: bool,
    /// Check nothing, but time the command with 10 and with 10,000 units.
    #[arg(long, conflicts_with = "quick")]
    speed: bool,
}

pub(crate) fn run(sh: &Shell, options: Options) -> Result<()> {
    if options.speed {
        return speed::run(sh);
    }
    let (lists, scale) = match options.quick {
        true => (&PACKAGES[..1], "1"),
        false => (&PACKAGES[..], "20"),
    };
    let packages: Vec<_> = lists.iter().flat_map(|list| list.split(' ')).collect();
    let root = fetch::debian_packages(sh, &format!("timer-units-{}", packages.len()), &packages)?;
    let tests = cmd!(
        sh,
        "cargo test --package sdevent-timer-unit --lib --test formats --test outside -- --nocapture"
    )
    .env("SDEVENT_DEBIAN_ROOT", root)
    .env("SDEVENT_TEST_SCALE", scale);
    match options.quick {
        true => tests.args(["--skip", "the_static_build"]).run()?,
        false => tests.env("SDEVENT_STATIC_TIMER", static_build(sh)?).run()?,
    }
    Ok(())
}

/// The command, linked so that it needs no other file.
fn static_build(sh: &Shell) -> Result<PathBuf> {
    const STATIC: [&str; 3] = [
        "-Ctarget-feature=+crt-static",
        "-Clink-self-contained=no",
        "-Crelocation-model=static",
    ];
    // Given to this one crate, the flags leave the other musl builds' dependencies as they are.
    toolchain::cargo(sh, "rustc", &[MUSL])?
        .args(["--package=sdevent-timer-unit", "--bin=sdevent-timer", "--"])
        .args(STATIC)
        .run()?;
    Ok(project::target_dir()
        .join("cross")
        .join(MUSL.name)
        .join("debug/sdevent-timer"))
}
