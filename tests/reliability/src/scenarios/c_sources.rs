//! A scenario through the C functions, with all that a C source can own.

use std::ffi::{CString, c_int};
use std::io::{Write, pipe};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use rustix::process::WaitIdOptions;
use sdevent::{Error, Signal};
use sdevent_capi::SharedLoop;
use sdevent_test_support::c_api::{SIGNAL_PROCMASK, Source, Userdata};

use super::children::await_change;
use crate::c_library::{C, pointer_to};
use crate::rig::{Rig, hear};
use crate::signals;

extern "C" fn on_io(source: Source, _: c_int, _: u32, _: Userdata) -> c_int {
    _ = hear("io");
    (C.source.set_enabled)(source, 0)
}

extern "C" fn on_record<T>(_: Source, _: &T, _: Userdata) -> c_int {
    hear(
        std::any::type_name::<T>()
            .rsplit("::")
            .next()
            .unwrap_or_default(),
    )
    .map_or(-1, |()| 0)
}

pub(super) fn every_owner(rig: &Rig) -> Result<()> {
    let shared = SharedLoop::new(&rig.ev);
    let e = pointer_to(&shared);
    let call = |call: &mut dyn FnMut() -> c_int| {
        rig.retry(|| match call() {
            0.. => Ok(()),
            error => Err(Error::Os {
                call: "C",
                errno: -error,
            }),
        })
    };
    let folder = tempfile::tempdir()?;
    let path = CString::new(folder.path().as_os_str().as_bytes())?;
    let (reader, mut writer) = pipe()?;
    let pid = std::process::Command::new("true").spawn()?.id();
    let (mut io, mut child) = (Source::default(), Source::default());
    let (fd, readable) = (reader.as_raw_fd(), libc::EPOLLIN as u32);
    let (api, floats) = (&C.event, null_mut());
    call(&mut || (api.add_io)(e, &mut io, fd, readable, Some(on_io), 0))?;
    call(&mut || (C.source.set_io_fd_own)(io, 1))?;
    _ = reader.into_raw_fd();
    call(&mut || {
        (api.add_child)(
            e,
            &mut child,
            pid as c_int,
            libc::WEXITED,
            Some(on_record),
            0,
        )
    })?;
    call(&mut || {
        (api.add_signal)(
            e,
            floats,
            libc::SIGURG | SIGNAL_PROCMASK,
            Some(on_record),
            0,
        )
    })?;
    call(&mut || {
        (api.add_inotify)(
            e,
            floats,
            path.as_ptr(),
            libc::IN_CREATE,
            Some(on_record),
            0,
        )
    })?;
    writer.write_all(b"a")?;
    std::fs::File::create(folder.path().join("a"))?;
    ensure!(signals::send(Signal::URG, 0));
    await_change(pid, WaitIdOptions::EXITED)?;
    rig.expect(&["io", "siginfo_t", "signalfd_siginfo", "inotify_event"])?;
    rig.call(|| ((C.source.unref)(io), (C.source.unref)(child), drop(shared)))?;
    Ok(())
}
