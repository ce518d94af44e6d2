//! Sources that watch files.

use std::fs::{self, File};
use std::path::Path;

use sdevent::kind::Inotify;
use sdevent::{Enabled, Error, EventLoop, InotifyMask, Outcome, RateLimit, Source};

use crate::support::*;
use crate::{advance, simulated};

/// Logs its own name and then the entry's.
fn watch(ev: &Loop, name: char, path: impl AsRef<Path>, mask: InotifyMask) -> Source<Inotify> {
    let source = ev.inotify(path, mask).attach(move |log, _, event| {
        log.push(name);
        Ok(log.extend(event.name().and_then(|name| name.to_str())))
    });
    source.unwrap()
}

fn create(folder: impl AsRef<Path>, names: &str) {
    for name in names.chars() {
        fs::create_dir(folder.as_ref().join(name.to_string())).unwrap();
    }
}

#[test]
fn each_sharer_gets_each_event_that_it_asked_for_once() -> Outcome {
    let (ev, folder) = (simulated(), tempfile::tempdir()?);
    let _all = watch(&ev, 'A', &folder, InotifyMask::CREATE | InotifyMask::DELETE);
    let _some = watch(&ev, 'B', &folder, InotifyMask::CREATE);
    create(&folder, "12");
    fs::remove_dir(folder.path().join("1"))?;
    assert_eq!(drain(&ev), "A1B1A2B2A1");
    Ok(())
}

#[test]
fn dropping_a_sharer_midway_repeats_nothing() -> Outcome {
    let (ev, folder) = (simulated(), tempfile::tempdir()?);
    let [_first, second] = ['A', 'B'].map(|name| watch(&ev, name, &folder, InotifyMask::CREATE));
    create(&folder, "12");
    assert_eq!(steps(&ev, 1), "A1");
    drop(second);
    assert_eq!(drain(&ev), "A2");
    Ok(())
}

#[test]
fn an_event_behind_many_that_nobody_wants_keeps_the_loop_from_idling() -> Outcome {
    let (ev, folder) = (simulated(), tempfile::tempdir()?);
    let _deletions = watch(&ev, 'A', &folder, InotifyMask::DELETE);
    drop(watch(&ev, 'x', &folder, InotifyMask::CREATE));
    create(&folder, "abcdefghijklmnopqrstuvwxyz");
    fs::remove_dir(folder.path().join("z"))?;
    assert_eq!(drain(&ev), "Az");
    Ok(())
}

#[test]
fn a_limited_sharer_holds_nobody_up_and_loses_nothing() -> Outcome {
    let (ev, folder) = (simulated(), tempfile::tempdir()?);
    let [slow, _fast] = ['A', 'B'].map(|name| watch(&ev, name, &folder, InotifyMask::CREATE));
    slow.set_ratelimit(Some(RateLimit {
        interval: SECOND,
        burst: 1,
    }))?;
    create(&folder, "123");
    assert_eq!(drain(&ev), "A1B1B2B3");
    assert_eq!(advance(&ev, 2 * SECOND), "A2A3");
    Ok(())
}

#[test]
fn a_one_shot_watch_misses_what_happens_until_it_is_turned_on_again() -> Outcome {
    let (ev, folder) = (simulated(), tempfile::tempdir()?);
    let source = watch(
        &ev,
        'A',
        &folder,
        InotifyMask::CREATE | InotifyMask::ONESHOT,
    );
    create(&folder, "12");
    assert_eq!(drain(&ev), "A1");
    source.set_enabled(Enabled::On)?;
    create(&folder, "3");
    assert_eq!(drain(&ev), "A3");
    Ok(())
}

#[test]
fn a_rename_has_one_cookie_and_the_end_of_a_watch_is_reported_unasked() -> Outcome {
    let (ev, folder) = (EventLoop::<Vec<_>>::new()?, tempfile::tempdir()?);
    let moves = InotifyMask::MOVED_FROM | InotifyMask::MOVED_TO;
    let source = ev.inotify_fd(File::open(&folder)?, moves);
    let source = source.attach(|seen, _, event| Ok(seen.push((event.mask(), event.cookie()))))?;
    assert_eq!(
        (source.path()?, source.mask()?),
        (folder.path().canonicalize()?, moves)
    );
    let mut seen = Vec::new();
    ev.run_until_idle(&mut seen)?;
    fs::write(folder.path().join("old"), "")?;
    fs::rename(
        folder.path().join("old"),
        folder.path().join("n".repeat(255)),
    )?;
    folder.close()?;
    run_until(&ev, &mut seen, |seen| seen.len() == 3);
    let cookie = seen[0].1;
    let expected = [
        (InotifyMask::MOVED_FROM, cookie),
        (InotifyMask::MOVED_TO, cookie),
        (InotifyMask::IGNORED, 0),
    ];
    assert!(cookie != 0 && seen == expected, "{seen:?}");
    Ok(())
}

#[test]
fn the_priority_can_change_until_the_loop_has_run() -> Outcome {
    let (ev, folder) = (simulated(), tempfile::tempdir()?);
    let (source, _defer) = (
        watch(&ev, 'A', &folder, InotifyMask::CREATE),
        defer(&ev, 'd', 0),
    );
    source.set_priority(-1)?;
    create(&folder, "12");
    assert_eq!(drain(&ev), "A1A2d");
    assert_eq!(source.set_priority(1), Err(Error::PriorityFixed));
    create(&folder, "3");
    assert_eq!(drain(&ev), "A3");
    Ok(())
}
