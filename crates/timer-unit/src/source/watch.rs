//! The sources that tell a scheduler of changes to the clock and the zone.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use sdevent::{Accuracy, InotifyMask, OnError, Source};

use super::surroundings::Surroundings;
use crate::schedule::Schedule;
use crate::zone::{self, local_zone_file};

/// `ln -sf` and `cp` leave the zone file missing or empty for a moment, which would read as UTC.
const SETTLING_TIME: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Watches {
    clock: RefCell<Option<Source>>,
    zone: RefCell<Vec<Source>>,
    settling: RefCell<Option<Source>>,
}

pub(super) fn clock(surroundings: &Rc<Surroundings>) -> sdevent::Result<()> {
    let weak = Rc::downgrade(surroundings);
    let source = surroundings.ev.clock_change().attach(move |_, _, _| {
        if let Some(surroundings) = weak.upgrade() {
            surroundings.for_each_entry(|entry| entry.update(Schedule::clock_changed));
        }
        Ok(())
    })?;
    surroundings.watches.clock.replace(Some(source.erase()));
    Ok(())
}

/// Watches the zone file's name, for a new link, and its contents, for a write through a mount.
pub(super) fn local_zone(surroundings: &Rc<Surroundings>) {
    let Some(file) = local_zone_file() else {
        return;
    };
    let (Some(folder), name) = (file.parent(), file.file_name()) else {
        return;
    };
    let renaming = InotifyMask::CREATE | InotifyMask::DELETE | InotifyMask::MOVED_TO;
    let rewriting = InotifyMask::CLOSE_WRITE | InotifyMask::ATTRIB | InotifyMask::MOVE_SELF;
    let mut sources = Vec::new();
    for (path, mask, name) in [(folder, renaming, name), (&file, rewriting, None)] {
        match watch_path(surroundings, path, mask, name) {
            Ok(source) => sources.push(source),
            Err(_) if !path.exists() => {}
            Err(error) => surroundings.warn(
                &path.to_string_lossy(),
                format_args!("a change of time zone will go unnoticed: {error}"),
            ),
        }
    }
    surroundings.watches.zone.replace(sources);
}

fn watch_path(
    surroundings: &Rc<Surroundings>,
    path: &Path,
    mask: InotifyMask,
    name: Option<&OsStr>,
) -> sdevent::Result<Source> {
    let (weak, name) = (Rc::downgrade(surroundings), name.map(OsStr::to_owned));
    let builder = surroundings
        .ev
        .inotify(path, mask)
        .on_error(OnError::Continue);
    let source = builder.attach(move |_, _, event| {
        // An overflow has no name, and may stand for anything.
        let is_other_file = event
            .name()
            .is_some_and(|other| Some(other) != name.as_deref());
        match weak.upgrade() {
            Some(surroundings) if !is_other_file => Ok(reread_soon(&surroundings)?),
            _ => Ok(()),
        }
    })?;
    Ok(source.erase())
}

fn reread_soon(surroundings: &Rc<Surroundings>) -> sdevent::Result<()> {
    let weak = Rc::downgrade(surroundings);
    let timer = surroundings
        .ev
        .after(SETTLING_TIME, Accuracy::EXACT)
        .attach(move |_, _, _| {
            if let Some(surroundings) = weak.upgrade() {
                // The name may stand for another file now.
                local_zone(&surroundings);
                jiff::tz::db().reset();
                surroundings.set_zone(zone::local_zone()?);
            }
            Ok(())
        })?;
    surroundings.watches.settling.replace(Some(timer.erase()));
    Ok(())
}
