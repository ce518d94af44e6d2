//! Watching a path through every way to save a file.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use sdevent::kind::WatchPath;
use sdevent::{Enabled, Outcome, PathChange, Source};
use tempfile::TempDir;

use crate::support::{Loop, SECOND, failures};
use crate::{MILLISECOND, advance, simulated};

/// Logs `s` for a save and `r` for a removal.
fn watch(ev: &Loop, path: impl AsRef<Path>) -> Outcome<Source<WatchPath>> {
    Ok(ev.watch_path(path).attach(|log, _, change| match change {
        PathChange::Saved => Ok(log.push('s')),
        PathChange::Removed => Ok(log.push('r')),
    })?)
}

/// A loop, and the file `etc/app/conf` in a new folder.
fn set_up() -> Outcome<(Loop, TempDir, PathBuf)> {
    let root = tempfile::tempdir()?;
    let path = root.path().join("etc/app/conf");
    fs::create_dir_all(root.path().join("etc/app"))?;
    fs::write(&path, "0")?;
    Ok((simulated(), root, path))
}

/// What runs in far less than the longest wait. Nothing may follow it.
#[track_caller]
fn soon(ev: &Loop) -> String {
    let log = advance(ev, 100 * MILLISECOND);
    assert_eq!(advance(ev, 10 * SECOND), "");
    log
}

fn replace_link(target: impl AsRef<Path>, link: &Path) -> Outcome {
    symlink(target, link.with_file_name("new"))?;
    Ok(fs::rename(link.with_file_name("new"), link)?)
}

#[test]
fn each_way_to_save_is_one_event() -> Outcome {
    let (ev, _root, path) = set_up()?;
    let (_watch, other) = (watch(&ev, &path)?, path.with_extension("tmp"));
    let write = || fs::write(&path, "1");
    let write_other = || fs::write(&other, "1");
    let ways: [&[&dyn Fn() -> std::io::Result<()>]; 6] = [
        &[&write],
        &[&write_other, &|| fs::rename(&other, &path)],
        &[&|| fs::rename(&path, &other), &write, &|| {
            fs::remove_file(&other)
        }],
        &[&|| fs::remove_file(&path), &write],
        &[&|| File::options().append(true).open(&path)?.write_all(b"2")],
        &[
            &write_other,
            &|| fs::remove_file(&path),
            &|| fs::hard_link(&other, &path),
            &|| fs::remove_file(&other),
        ],
    ];
    // The loop may look between any two steps, or only afterwards.
    for looks_between in [true, false] {
        for (number, steps) in ways.iter().enumerate() {
            for step in *steps {
                step()?;
                assert!(!looks_between || advance(&ev, MILLISECOND).is_empty());
            }
            assert_eq!(soon(&ev), "s", "way {number}");
        }
    }
    Ok(())
}

#[test]
fn reading_and_changes_beside_it_are_no_event() -> Outcome {
    let (ev, root, path) = set_up()?;
    let _watch = watch(&ev, &path)?;
    fs::read(&path)?;
    fs::set_permissions(&path, PermissionsExt::from_mode(0o600))?;
    fs::write(path.with_extension("swp"), "")?;
    fs::rename(root.path().join("etc"), root.path().join("away"))?;
    fs::rename(root.path().join("away"), root.path().join("etc"))?;
    assert_eq!(soon(&ev), "");
    Ok(())
}

#[test]
fn a_slow_writer_is_waited_for_but_not_for_ever() -> Outcome {
    let (ev, _root, path) = set_up()?;
    let _watch = watch(&ev, &path)?;
    fs::remove_file(&path)?;
    let mut file = File::create(&path)?;
    assert_eq!(advance(&ev, SECOND / 2), "");
    file.write_all(b"half")?;
    assert_eq!(advance(&ev, SECOND / 2), "");
    drop(file);
    assert_eq!(soon(&ev), "s");

    let (mut file, mut log) = (File::create(&path)?, String::new());
    for _ in 0..450 {
        file.write_all(b"line")?;
        log += &advance(&ev, 10 * MILLISECOND);
    }
    assert_eq!(log, "ss");
    Ok(())
}

#[test]
fn each_swap_of_a_kubernetes_volume_is_one_event() -> Outcome {
    let (ev, volume) = (simulated(), tempfile::tempdir()?);
    let at = |name: &str| volume.path().join(name);
    let publish = |version: u32| {
        fs::create_dir(at(&format!("..{version}")))?;
        fs::write(at(&format!("..{version}/conf")), "same")?;
        replace_link(format!("..{version}"), &at("..data"))
    };
    publish(0)?;
    symlink("..data/conf", at("conf"))?;
    let _watch = watch(&ev, at("conf"))?;
    for version in 1..4 {
        publish(version)?;
        assert_eq!(soon(&ev), "s");
        fs::remove_dir_all(at(&format!("..{}", version - 1)))?;
        assert_eq!(soon(&ev), "");
    }
    fs::write(at("..3/conf"), "edited")?;
    assert_eq!(soon(&ev), "s");
    Ok(())
}

#[test]
fn a_folder_that_is_removed_and_made_again_is_followed() -> Outcome {
    let (ev, root, path) = set_up()?;
    let _watch = watch(&ev, &path)?;
    for is_slow in [true, false, true] {
        fs::remove_dir_all(root.path().join("etc"))?;
        assert!(!is_slow || soon(&ev) == "r");
        fs::create_dir_all(root.path().join("etc/app"))?;
        assert!(!is_slow || soon(&ev).is_empty());
        for _ in 0..2 {
            fs::write(&path, "0")?;
            assert_eq!(soon(&ev), "s");
        }
    }
    Ok(())
}

#[test]
fn a_path_need_not_exist_and_may_lead_in_a_circle() -> Outcome {
    let (ev, root, path) = set_up()?;
    let link = root.path().join("link");
    let _watch = watch(&ev, root.path().join("etc/../link/./conf"))?;
    symlink("link", &link)?;
    assert_eq!(soon(&ev), "");
    replace_link(&path, &link)?;
    assert_eq!(soon(&ev), "");
    replace_link(root.path().join("etc/app"), &link)?;
    assert_eq!(soon(&ev), "s");
    for bad in ["", "a\0b"] {
        assert!(watch(&ev, bad).is_err(), "{bad:?}");
    }
    Ok(())
}

#[test]
fn a_write_by_another_name_and_one_in_a_watched_folder_are_saves() -> Outcome {
    let (ev, root, path) = set_up()?;
    fs::hard_link(&path, root.path().join("other"))?;
    let file = watch(&ev, &path)?;
    fs::write(root.path().join("other"), "1")?;
    assert_eq!(soon(&ev), "s");
    let _folder = watch(&ev, root.path().join("etc/app"))?;
    fs::write(&path, "2")?;
    assert_eq!(soon(&ev), "ss");
    drop(file);
    fs::write(&path, "3")?;
    assert_eq!(soon(&ev), "s");
    Ok(())
}

#[test]
fn no_save_is_lost_while_it_is_off_paused_moved_or_failing() -> Outcome {
    let (ev, _root, path) = set_up()?;
    let source = watch(&ev, &path)?;
    source.pause()?;
    for _ in 0..2 {
        fs::write(&path, "1")?;
        assert_eq!(soon(&ev), "");
    }
    source.resume()?;
    source.set_enabled(Enabled::Off)?;
    source.set_enabled(Enabled::Oneshot)?;
    assert_eq!(soon(&ev), "s");
    fs::write(&path, "2")?;
    source.set_priority(-5)?;
    source.set_enabled(Enabled::On)?;
    assert_eq!(soon(&ev), "s");
    drop(source);

    let heard = failures(&ev);
    let _source = ev
        .watch_path(&path)
        .attach(|_, _, _| Err("bad file".into()))?;
    for count in 1..4 {
        fs::write(&path, "3")?;
        soon(&ev);
        assert_eq!(heard.borrow().len(), count);
    }
    Ok(())
}

#[test]
fn a_save_that_an_overflow_hid_is_found() -> Outcome {
    let (ev, _root, path) = set_up()?;
    let _watches = [watch(&ev, &path)?, watch(&ev, path.with_extension("none"))?];
    let room = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events")?;
    let mut noise = [
        File::create(path.with_extension("a"))?,
        File::create(path.with_extension("b"))?,
    ];
    for number in 0..room.trim().parse()? {
        noise[number % 2_usize].write_all(b".")?;
    }
    fs::write(&path, "longer")?;
    assert_eq!(soon(&ev), "s");
    Ok(())
}

#[test]
fn many_paths_share_one_instance() -> Outcome {
    let (ev, _root, path) = set_up()?;
    let paths = || (0..1_000).map(|number| path.with_extension(number.to_string()));
    let _watches = paths()
        .map(|path| watch(&ev, path))
        .collect::<Outcome<Vec<_>>>()?;
    paths().try_for_each(|path| fs::write(path, "1"))?;
    assert_eq!(soon(&ev).len(), 1_000);
    Ok(())
}
