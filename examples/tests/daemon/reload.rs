//! The settings file, however it is saved.

use std::fs;
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::process::Signal;
use sdevent_examples::{Running, example};
use tempfile::TempDir;

use crate::{Daemon, assert_echoes};

fn setting(seconds: u32) -> String {
    format!("idle_seconds = {seconds}\n")
}

fn configured_by(path: &Path) -> Result<Daemon> {
    Daemon::start(example("daemon")?.arg("--config").arg(path))
}

fn configured() -> Result<(TempDir, PathBuf, Daemon)> {
    let folder = TempDir::new()?;
    let path = folder.path().join("echo.toml");
    fs::write(&path, include_str!("../../daemon/echo.toml"))?;
    let daemon = configured_by(&path)?;
    Ok((folder, path, daemon))
}

fn expect_timeout(daemon: &Daemon, seconds: u32) -> Result<()> {
    let line = format!("reloaded: Config {{ idle_timeout: {seconds}s }}");
    daemon.process.expect(&line).map(drop)
}

#[test]
fn a_saved_timeout_closes_idle_clients() -> Result<()> {
    let (_folder, path, daemon) = configured()?;
    fs::write(path, "idle_seconds = 0.01")?;
    daemon.process.expect("idle_timeout: 10ms")?;
    assert_eq!(daemon.connect()?.read(&mut [0])?, 0);
    Ok(())
}

#[test]
fn every_way_of_saving_is_noticed_again_and_again() -> Result<()> {
    let (_folder, path, daemon) = configured()?;
    let aside = path.with_extension("toml~");
    let mut seconds = 100;
    for _ in 0..2 {
        for way in ["in place", "rename over", "move aside", "delete first"] {
            seconds += 1;
            match way {
                "move aside" => fs::rename(&path, &aside)?,
                "delete first" => fs::remove_file(&path)?,
                _ => {}
            }
            if way == "rename over" {
                fs::write(&aside, setting(seconds))?;
                fs::rename(&aside, &path)?;
            } else {
                fs::write(&path, setting(seconds))?;
            }
            expect_timeout(&daemon, seconds)?;
        }
    }
    Ok(())
}

#[test]
fn a_link_is_followed_to_whichever_file_it_names() -> Result<()> {
    let [here, there, elsewhere] = [TempDir::new()?, TempDir::new()?, TempDir::new()?];
    let link = here.path().join("echo.toml");
    let (first, second) = (there.path().join("a"), elsewhere.path().join("b"));
    fs::write(&first, setting(100))?;
    fs::write(&second, setting(102))?;
    symlink(&first, &link)?;
    let daemon = configured_by(&link)?;

    fs::write(&first, setting(101))?;
    expect_timeout(&daemon, 101)?;
    fs::remove_file(&link)?;
    symlink(&second, &link)?;
    expect_timeout(&daemon, 102)?;
    fs::write(&second, setting(103))?;
    expect_timeout(&daemon, 103)
}

#[test]
fn files_from_windows_read_like_clean_ones() -> Result<()> {
    let (_folder, path, daemon) = configured()?;
    let text =
        |seconds| format!("\u{feff}# Zeit\u{fc}berschreitung\r\nidle_seconds = {seconds}\r\n");
    let utf16: Vec<_> = text(102)
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let latin1 = b"# Zeit\xfcberschreitung\r\nidle_seconds = 103".to_vec();
    for (seconds, bytes) in (101..).zip([text(101).into_bytes(), utf16, latin1]) {
        fs::write(&path, bytes)?;
        expect_timeout(&daemon, seconds)?;
    }
    Ok(())
}

#[test]
fn a_bad_file_is_explained_and_the_daemon_carries_on() -> Result<()> {
    let (_folder, path, daemon) = configured()?;
    let client = daemon.connect()?;
    for (text, cause) in [
        ("idle_secs = 1", "unknown field `idle_secs`"),
        ("idle_seconds = -1", "idle_seconds is -1"),
        ("\nidle_seconds = 1m", "line 2"),
        ("", "missing field `idle_seconds`"),
    ] {
        fs::write(&path, text)?;
        daemon.process.expect(cause)?;
        assert_echoes(&client)?;
    }
    fs::write(&path, setting(101))?;
    expect_timeout(&daemon, 101)
}

#[test]
fn a_link_on_the_way_is_followed_when_it_is_swapped() -> Result<()> {
    let volume = TempDir::new()?;
    let at = |name: &str| volume.path().join(name);
    // This is how Kubernetes updates a mounted ConfigMap.
    let publish = |seconds: u32| {
        fs::create_dir(at(&format!("..{seconds}")))?;
        fs::write(at(&format!("..{seconds}/echo.toml")), setting(seconds))?;
        symlink(format!("..{seconds}"), at("..data_tmp"))?;
        fs::rename(at("..data_tmp"), at("..data"))
    };
    publish(100)?;
    symlink("..data/echo.toml", at("echo.toml"))?;
    let daemon = configured_by(&at("echo.toml"))?;
    for seconds in 101..104 {
        publish(seconds)?;
        expect_timeout(&daemon, seconds)?;
        fs::remove_dir_all(at(&format!("..{}", seconds - 1)))?;
    }
    Ok(())
}

#[test]
fn a_folder_that_is_removed_and_made_again_is_followed() -> Result<()> {
    let (folder, path, daemon) = configured()?;
    for seconds in 101..104 {
        fs::remove_dir_all(&folder)?;
        daemon.process.expect("keeping the old settings")?;
        fs::create_dir(&folder)?;
        fs::write(&path, setting(seconds))?;
        expect_timeout(&daemon, seconds)?;
    }
    Ok(())
}

#[test]
fn sighup_reads_the_file_though_no_save_was_seen() -> Result<()> {
    let folder = TempDir::new()?;
    let path = folder.path().join("echo.toml");
    fs::write(&path, setting(101))?;
    let daemon = configured_by(&path)?;
    daemon.process.signal(Signal::HUP)?;
    expect_timeout(&daemon, 101)
}

#[test]
fn a_missing_file_stops_it_from_starting() -> Result<()> {
    let folder = TempDir::new()?;
    let mut command = example("daemon")?;
    command
        .args(["--config", "absent.toml"])
        .current_dir(&folder);
    let daemon = Running::start(&mut command)?;
    daemon.expect("absent.toml: No such file")?;
    assert_eq!(daemon.finish()?.0.code(), Some(1));
    Ok(())
}
