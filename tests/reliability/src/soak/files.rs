//! Bursts of file events that overflow the kernel's inotify queue.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use anyhow::Result;
use sdevent::InotifyMask;
use tempfile::TempDir;

use super::{Loop, Soak, Tally};

#[derive(Default)]
pub(super) struct Files {
    folder: Option<TempDir>,
    /// Written in turn, so that the kernel cannot merge events.
    files: Vec<File>,
    /// The length of the kernel's queue.
    room: u64,
    bursts: u64,
    events: u64,
    overflows: u64,
}

impl Files {
    /// Each burst fills the queue exactly, and the rest of it must be reported as one overflow.
    pub(super) fn tallies(&self) -> [Tally; 2] {
        [
            (
                "inotify events that fit",
                self.bursts * self.room,
                self.events,
            ),
            ("inotify overflows", self.bursts, self.overflows),
        ]
    }
}

pub(super) fn start(ev: &Loop, soak: &mut Soak, period: Duration) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let files = ["a", "b"]
        .iter()
        .map(|name| File::create(folder.path().join(name)));
    soak.files.files = files.collect::<Result<_, _>>()?;
    soak.files.room = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events")?
        .trim()
        .parse()?;
    ev.inotify(&folder, InotifyMask::MODIFY)
        .attach(|Soak { files, .. }, _, event| {
            if event.mask().contains(InotifyMask::Q_OVERFLOW) {
                files.overflows += 1;
            } else {
                files.events += 1;
            }
            Ok(())
        })?
        .float();
    soak.files.folder = Some(folder);
    soak.every(ev, period, |Soak { files, .. }, _| {
        if files.overflows == files.bursts {
            files.bursts += 1;
            for file in files.files.iter().cycle().take(files.room as usize + 1000) {
                file.write_all_at(b"x", 0)?;
            }
        }
        Ok(())
    })
}
