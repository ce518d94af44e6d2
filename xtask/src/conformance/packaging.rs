//! What the installed libraries define, and how they get on with the rest of a program.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use sdevent_tests::{Library, stdout_of};
use xshell::{Shell, cmd};

use super::installed::{Installation, expect_timer};
use crate::install::{DAEMON_SONAME, SONAME};

/// Each archive defines what its shared library exports, and the daemon's is the reference's sd-daemon.
pub(super) fn only_the_interface_is_defined(
    ours: &Installation,
    reference: &Library,
) -> Result<()> {
    let exports = |soname| Library::at(ours.lib().join(soname)).exports();
    for (archive, soname) in [
        ("libsdevent.a", SONAME),
        ("libsdevent-daemon.a", DAEMON_SONAME),
    ] {
        let mut nm = Command::new("nm");
        nm.args(["--extern-only", "--defined-only", "--format=just-symbols"]);
        let defined = stdout_of(nm.arg(ours.lib().join(archive)))?;
        let defined: BTreeSet<_> = defined.lines().map(str::to_owned).collect();
        let exported = exports(soname)?.into_iter().collect();
        let odd: Vec<_> = defined.symmetric_difference(&exported).collect();
        ensure!(odd.is_empty(), "{archive} and {soname} differ in {odd:?}");
    }

    let starts =
        "sd_booted sd_is_ sd_listen_ sd_notify sd_pid_notify sd_pidfd_get_inode_id sd_watchdog_";
    let theirs = reference.exports()?;
    let mut theirs: Vec<_> = (theirs.iter().filter_map(|export| export.split('@').next()))
        .filter(|name| starts.split(' ').any(|start| name.starts_with(start)))
        .collect();
    theirs.sort();
    let daemons = exports(DAEMON_SONAME)?;
    ensure!(
        daemons == theirs,
        "it has {daemons:?}, the reference {theirs:?}"
    );
    Ok(())
}

pub(super) fn is_small(sh: &Shell, ours: &Installation) -> Result<()> {
    let (library, stripped) = (ours.lib().join(SONAME), ours.prefix().join("stripped"));
    cmd!(sh, "strip -o {stripped} {library}").quiet().run()?;
    let size = stripped.metadata()?.len();
    // Other machines' code is more or less dense.
    ensure!(
        size < 600_000 || !cfg!(target_arch = "x86_64"),
        "it has {size} bytes"
    );
    Ok(())
}

/// The other library panics and catches that, so both need their own unwinding code.
pub(super) fn links_beside_rust(sh: &Shell, ours: &Installation) -> Result<()> {
    let other = ours.prefix().join("libother.a");
    cmd!(
        sh,
        "rustc --edition 2024 --crate-type staticlib -o {other} tests/c/installed/other.rs"
    )
    .quiet()
    .run()?;
    let archives = [ours.lib().join("libsdevent.a"), other].map(|path| path.display().to_string());
    for [first, second] in [[0, 1], [1, 0]] {
        let mut flags = ours.pkg_config(&["--cflags"])?;
        flags.extend([archives[first].clone(), archives[second].clone()]);
        stdout_of(&mut ours.build(&["cc"], "beside_rust.c", &flags)?)?;
    }
    Ok(())
}

pub(super) fn builds_a_daemon(ours: &Installation) -> Result<()> {
    for (compiler, options) in [
        (&["cc"][..], &["--cflags", "--libs"][..]),
        (&["cc", "-static"], &["--static", "--cflags", "--libs"]),
    ] {
        let flags = ours.pkg_config_of("sdevent-daemon", options)?;
        let printed = stdout_of(&mut ours.build(compiler, "daemon.c", &flags)?)?;
        ensure!(printed == "READY=1\nWATCHDOG=1\n", "it printed {printed:?}");
    }
    // A program that asks only for sdevent keeps libsystemd's sd-daemon.
    let flags = ours.pkg_config(&["--cflags", "--libs"])?;
    ensure!(!flags.concat().contains("sdevent-daemon"), "{flags:?}");
    Ok(())
}

/// A plugin with the archive inside it is really unloaded; the shared libraries need not be.
pub(super) fn unloads_cleanly(ours: &Installation, reference: &Library) -> Result<()> {
    let link = |library: &Path| {
        let folder = library.parent().unwrap_or(library).display();
        [
            library.display().to_string(),
            format!("-Wl,-rpath,{folder}"),
        ]
    };
    for library in [reference, &ours.library(), &ours.static_library()] {
        let flags = [ours.pkg_config(&["--cflags"])?, link(library.path()).into()];
        let plugin = ours.build_plugin("timer.c", &flags.concat())?;
        let mut host = ours.build(&["cc"], "plugin_host.c", &[])?;
        // What the allocator caches would count as in use.
        host.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
        expect_timer(host.arg(plugin).arg("100"))
            .with_context(|| library.path().display().to_string())?;
    }
    Ok(())
}
