//! `cargo xtask install`, as far as a C compiler alone can check it. `cargo xtask conformance` does the rest.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use sdevent_tests::{in_checkout, stdout_of};
use tempfile::TempDir;

fn install(prefix: impl AsRef<Path>) -> Command {
    let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
    xtask.args(["install", "--debug", "--prefix"]);
    xtask.arg(prefix.as_ref()).env_remove("DESTDIR");
    xtask
}

#[test]
fn a_program_built_on_an_installation_needs_only_the_soname_to_run() -> Result<()> {
    let prefix = TempDir::new()?;
    let (lib, program) = (prefix.path().join("lib"), prefix.path().join("program"));
    stdout_of(&mut install(&prefix))?;

    let mut cc = Command::new("cc");
    cc.arg(in_checkout("tests/c/installed/timer.c"));
    cc.arg("-I").arg(prefix.path().join("include/sdevent"));
    cc.arg("-L").arg(&lib).args(["-lsdevent", "-Werror", "-o"]);
    stdout_of(cc.arg(&program))?;
    fs::remove_file(lib.join("libsdevent.so"))?;

    let printed = stdout_of(Command::new(program).env("LD_LIBRARY_PATH", lib))?;
    assert_eq!(printed, "the timer fired\n");
    Ok(())
}

#[test]
fn destdir_moves_the_files_but_is_not_written_into_them() -> Result<()> {
    let folder = TempDir::new()?;
    let (stage, prefix) = (folder.path().join("stage"), folder.path().join("prefix"));
    stdout_of(install(&prefix).env("DESTDIR", &stage))?;

    assert!(!prefix.exists());
    let staged = stage.join(prefix.strip_prefix("/")?);
    assert!(staged.join("lib/libsdevent.a").is_file());
    assert!(staged.join("include/sdevent/systemd/sd-event.h").is_file());
    assert_eq!(
        fs::read_link(staged.join("lib/libsdevent.so"))?,
        Path::new("libsdevent.so.0")
    );
    let description = fs::read_to_string(staged.join("lib/pkgconfig/sdevent.pc"))?;
    assert!(description.starts_with(&format!("prefix={}\n", prefix.display())));
    assert!(!description.contains("stage"));
    Ok(())
}

#[test]
fn a_relative_prefix_with_a_space_can_be_installed_into_twice() -> Result<()> {
    let folder = TempDir::new()?;
    for _ in 0..2 {
        stdout_of(install("my prefix").current_dir(&folder))?;
    }
    let description = fs::read_to_string(folder.path().join("my prefix/lib/pkgconfig/sdevent.pc"))?;
    let folder = folder.path().canonicalize()?;
    assert!(description.starts_with(&format!("prefix={}/my\\ prefix\n", folder.display())));
    Ok(())
}

#[test]
fn libdir_is_relative_to_the_prefix_or_absolute() -> Result<()> {
    for (libdir, staged, described) in [
        ("lib/arm", "usr/lib/arm", "${prefix}/lib/arm"),
        ("/usr/lib64/", "usr/lib64", "${prefix}/lib64"),
        ("/lib64", "lib64", "/lib64"),
    ] {
        let stage = TempDir::new()?;
        let mut command = install("/usr");
        stdout_of(
            command
                .args(["--libdir", libdir])
                .env("DESTDIR", stage.path()),
        )?;

        let lib = stage.path().join(staged);
        assert!(lib.join("libsdevent.so").is_file() && lib.join("libsdevent-daemon.so").is_file());
        assert!(lib.join("cmake/sdevent/sdevent-config.cmake").is_file());
        let description = fs::read_to_string(lib.join("pkgconfig/sdevent.pc"))?;
        assert!(description.contains(&format!("\nlibdir={described}\n")));
        assert_eq!(
            fs::read(stage.path().join("usr/share/licenses/sdevent/LICENSE"))?,
            fs::read(in_checkout("LICENSE"))?
        );
    }
    Ok(())
}

#[test]
fn a_target_that_cannot_be_built_installs_nothing() -> Result<()> {
    let (folder, target) = (TempDir::new()?, "no-such-target");
    let prefix = folder.path().join("prefix");
    assert!(stdout_of(install(&prefix).args(["--target", target])).is_err());
    assert!(stdout_of(install(&prefix).env("CARGO_BUILD_TARGET", target)).is_err());
    assert!(!prefix.exists());
    Ok(())
}
