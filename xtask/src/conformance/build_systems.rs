//! A program that reaches sd-event only through a wrapper library, built with `--as-needed` in every usual way.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use sdevent_tests::{in_checkout, stdout_of};
use tempfile::TempDir;
use xshell::{Shell, cmd};

use super::debian::Debian;
use super::installed::Installation;

pub(super) fn keep_it_behind_a_wrapper(
    sh: &Shell,
    ours: &Installation,
    debian: &Debian,
) -> Result<()> {
    let (source, scratch) = (in_checkout("tests/c/installed/wrapped"), TempDir::new()?);
    let _inside = sh.push_dir(scratch.path());
    let (wrapper, libsystemd) = (scratch.path().join("libwrapper.so"), debian.libsystemd());
    let (include, libsystemd) = (debian.include_flag(), libsystemd.path());
    let folder = libsystemd.parent().unwrap_or(libsystemd);
    cmd!(sh, "cc -shared -fPIC {include} {source}/wrapper.c {libsystemd} -Wl,-rpath,{folder} -o {wrapper}")
        .quiet()
        .run()?;

    let runs_on = |program: &str, expected: &str| {
        let mut command = Command::new(scratch.path().join(program));
        let printed = stdout_of(command.env("LD_LIBRARY_PATH", ours.lib()))?;
        ensure!(printed == expected, "{program} runs on {printed}");
        Ok(())
    };
    let cc = || cmd!(sh, "cc -Wl,--as-needed {source}/main.c {wrapper} -o plain").quiet();
    // The test can fail: the bare library is dropped.
    cc().arg(ours.library().path()).run()?;
    runs_on("plain", "libsystemd")?;
    cc().args(ours.pkg_config(&["--libs"])?).run()?;
    runs_on("plain", "libsdevent")?;

    let _path = sh.push_env("PKG_CONFIG_PATH", ours.lib().join("pkgconfig"));
    let _flags = sh.push_env("LDFLAGS", "-Wl,--as-needed");
    let prefix: &Path = ours.prefix();
    for step in [
        cmd!(sh, "meson setup meson {source} -Dwrapper={wrapper}"),
        cmd!(sh, "ninja -C meson"),
        cmd!(
            sh,
            "cmake -G Ninja -B cmake -S {source} -DWRAPPER={wrapper} -DCMAKE_PREFIX_PATH={prefix}"
        ),
        cmd!(sh, "ninja -C cmake"),
    ] {
        stdout_of(&mut step.into())?;
    }
    for program in [
        "meson/by_pkg_config",
        "cmake/by_pkg_config",
        "cmake/by_package",
        "cmake/static/by_archive",
    ] {
        runs_on(program, "libsdevent")?;
    }
    stdout_of(&mut Command::new(scratch.path().join("cmake/daemon"))).map(drop)
}
