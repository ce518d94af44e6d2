//! Scenarios with inotify and with pressure.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::net::UnixListener;
use std::path::Path;

use anyhow::{Result, ensure};
use rustix::fs::{CWD, Mode, mkfifoat};
use sdevent::kind::Inotify;
use sdevent::{Builder, Error, InotifyMask, Priority, Resource, Source};

use super::common::NOTHING;
use crate::rig::{Rig, hear};

fn hear_names(
    builder: Builder<'_, (), Inotify>,
    source: &'static str,
) -> sdevent::Result<Source<Inotify>> {
    builder.attach(move |(), _, event| {
        hear(format!(
            "{source} {}",
            event.name().unwrap_or_default().display()
        ))
    })
}

pub(super) fn inotify(rig: &Rig) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let watch = |source, mask| rig.retry(|| hear_names(rig.ev.inotify(&folder, mask), source));
    let first = watch("first", InotifyMask::CREATE | InotifyMask::EXCL_UNLINK)?;
    let second = watch("second", InotifyMask::CREATE)?;
    let urgent = watch("urgent", InotifyMask::DELETE)?;
    rig.retry(|| urgent.set_priority(Priority::IMPORTANT))?;
    let open = File::open(&folder)?;
    let by_fd = rig.attempt(|| hear_names(rig.ev.inotify_fd(&open, InotifyMask::ATTRIB), "fd"))?;
    ensure!(
        by_fd.is_ok() == fs::exists("/proc/self")?,
        "watching a descriptor needs only /proc"
    );

    File::create(folder.path().join("a"))?;
    File::create(folder.path().join("b"))?;
    fs::remove_file(folder.path().join("a"))?;
    rig.expect(&["first a", "first b", "second a", "second b", "urgent a"])?;
    rig.call(|| drop((first, second, urgent, by_fd)))
}

/// Does what a service manager does to name a pressure file.
pub(crate) fn name_pressure_file(resource: Resource, path: &Path, base64: &str) {
    let resource = resource.to_string().to_uppercase();
    // SAFETY: no other thread reads the environment.
    unsafe {
        std::env::set_var(format!("{resource}_PRESSURE_WATCH"), path);
        std::env::set_var(format!("{resource}_PRESSURE_WRITE"), base64);
    }
}

pub(super) fn pressure(rig: &Rig) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (socket, fifo) = (folder.path().join("socket"), folder.path().join("fifo"));
    let listener = UnixListener::bind(&socket)?;
    mkfifoat(CWD, &fifo, Mode::RUSR | Mode::WUSR)?;
    name_pressure_file(Resource::Memory, &socket, "aGk=");
    name_pressure_file(Resource::Io, &fifo, "aGk=");
    let watch = |resource| {
        rig.retry(|| {
            rig.ev
                .pressure(resource)
                .attach(move |(), _, ()| hear(resource.to_string()))
        })
    };
    let sources = (watch(Resource::Memory)?, watch(Resource::Io)?);
    // A FIFO hears its own trigger.
    rig.expect(&["io"])?;

    // Attempts that failed have left connections before the one that stands.
    listener.set_nonblocking(true)?;
    let mut peer = listener
        .incoming()
        .map_while(Result::ok)
        .last()
        .ok_or(Error::Stale)?;
    let mut trigger = [0; 8];
    peer.set_nonblocking(true)?;
    ensure!(
        peer.read(&mut trigger).ok() == Some(2),
        "the trigger was not sent exactly once"
    );
    peer.write_all(b"!")?;
    rig.expect(&["memory"])?;
    rig.call(|| drop(sources))
}

/// It only sets the trigger: causing pressure is for a virtual machine.
pub(super) fn kernel_pressure(rig: &Rig) -> Result<()> {
    match rig.attempt(|| rig.ev.pressure(Resource::Memory).attach(|(), _, ()| Ok(())))? {
        Err(
            Error::PressureUnsupported(_)
            | Error::Os {
                errno: libc::EACCES | libc::EPERM | libc::EROFS,
                ..
            },
        ) => Ok(()),
        source => {
            let source = source?;
            rig.expect(NOTHING)?;
            rig.call(|| drop(source))
        }
    }
}
