//! The sources that tell a scheduler of changes to the clock and the zone, and of written stamps.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use sdevent::{Accuracy, InotifyMask, OnError, Received, Source};

use super::registry::Registry;
use crate::schedule::Schedule;
use crate::state::writer::{BackgroundWriter, Durability};
use crate::zone::{self, local_zone_file};

/// `ln -sf` and `cp` leave the zone file missing or empty for a moment, which would read as UTC.
const SETTLING_TIME: Duration = Duration::from_millis(100);

pub(super) fn clock(registry: &Rc<Registry>) -> sdevent::Result<()> {
    let weak = Rc::downgrade(registry);
    let source = registry.ev.clock_change().attach(move |_, _, _| {
        if let Some(registry) = weak.upgrade() {
            registry.change_all(Schedule::clock_changed);
        }
        Ok(())
    })?;
    registry.watches.borrow_mut().clock = Some(source.erase());
    Ok(())
}

/// Starts the thread that keeps `fsync` off the loop, unless it is there or time is simulated.
pub(super) fn stamps(registry: &Rc<Registry>) -> sdevent::Result<()> {
    if registry.ev.is_simulated() || registry.state.writer.get().is_some() {
        return Ok(());
    }
    let (sender, receiver) = sdevent::unbounded_channel::<(PathBuf, io::Result<()>)>()?;
    let weak = Rc::downgrade(registry);
    let source = registry
        .ev
        .channel(receiver)
        .attach(move |_, _, received| {
            if let (Some(registry), Received::Messages(written)) = (weak.upgrade(), received) {
                written.for_each(|(path, outcome)| registry.stamp_written(&path, outcome));
            }
            Ok(())
        })?;
    let report = move |path, outcome| drop(sender.send((path, outcome)));
    // Where no thread can be had, the loop does the writing.
    if let Ok(writer) = BackgroundWriter::start(Durability::PowerCut, report) {
        registry.state.writer.get_or_init(|| writer);
        registry.watches.borrow_mut().stamps = Some(source.erase());
    }
    Ok(())
}

/// Watches the zone file's name, for a new link, and its contents, for a write through a mount.
pub(super) fn local_zone(registry: &Rc<Registry>) {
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
        match watch_path(registry, path, mask, name) {
            Ok(source) => sources.push(source),
            Err(_) if !path.exists() => {}
            Err(error) => registry.warnings.warn(
                &path.to_string_lossy(),
                format_args!("a change of time zone will go unnoticed: {error}"),
            ),
        }
    }
    registry.watches.borrow_mut().zone = sources;
}

fn watch_path(
    registry: &Rc<Registry>,
    path: &Path,
    mask: InotifyMask,
    name: Option<&OsStr>,
) -> sdevent::Result<Source> {
    let (weak, name) = (Rc::downgrade(registry), name.map(OsStr::to_owned));
    let builder = registry.ev.inotify(path, mask).on_error(OnError::Continue);
    let source = builder.attach(move |_, _, event| {
        // An overflow has no name, and may stand for anything.
        let is_other_file = event
            .name()
            .is_some_and(|other| Some(other) != name.as_deref());
        match weak.upgrade() {
            Some(registry) if !is_other_file => Ok(reread_soon(&registry)?),
            _ => Ok(()),
        }
    })?;
    Ok(source.erase())
}

fn reread_soon(registry: &Rc<Registry>) -> sdevent::Result<()> {
    let weak = Rc::downgrade(registry);
    let timer = registry
        .ev
        .after(SETTLING_TIME, Accuracy::EXACT)
        .attach(move |_, _, _| {
            if let Some(registry) = weak.upgrade() {
                // The name may stand for another file now.
                local_zone(&registry);
                jiff::tz::db().reset();
                registry.set_zone(zone::local_zone()?);
            }
            Ok(())
        })?;
    registry.watches.borrow_mut().zone_settling = Some(timer.erase());
    Ok(())
}
