//! Inotify sources.

use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use sdevent::kind::Inotify;
use sdevent::{Builder, InotifyMask};

use crate::abi::{Answer, Errno, INVALID, Out, Text, answer_uncancelled, fill, require};
use crate::event::{LoopArg, sd_event};
use crate::source::{NewSource, SourcePtr};
use crate::source_calls::describe;

type Handler =
    unsafe extern "C-unwind" fn(SourcePtr, *const libc::inotify_event, *mut c_void) -> c_int;

fn add(
    event: &sd_event,
    ret: Out<'_, SourcePtr>,
    handler: Option<Handler>,
    userdata: *mut c_void,
    file: Builder<'_, (), Inotify>,
) -> Answer<SourcePtr> {
    NewSource {
        event,
        ret,
        handler,
        userdata,
    }
    .add(file, |handler, source, event, userdata| {
        // SAFETY: C gave us this function for this source.
        unsafe { handler(source, event.as_bytes().as_ptr().cast(), userdata) }
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_add_inotify(
    event: LoopArg,
    ret: Out<'_, SourcePtr>,
    path: Text,
    mask: u32,
    handler: Option<Handler>,
    userdata: *mut c_void,
) -> c_int {
    answer_uncancelled(|| {
        let (path, mask) = (
            path.get().ok_or(INVALID)?,
            InotifyMask::from_bits_retain(mask),
        );
        let event = event.get()?;
        let file = event.ev.inotify(OsStr::from_bytes(path.to_bytes()), mask);
        describe(add(event, ret, handler, userdata, file)?, Some(path)).map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_add_inotify_fd(
    event: LoopArg,
    ret: Out<'_, SourcePtr>,
    fd: c_int,
    mask: u32,
    handler: Option<Handler>,
    userdata: *mut c_void,
) -> c_int {
    answer_uncancelled(|| {
        let event = event.get()?;
        require(fd >= 0, libc::EBADF)?;
        event.usable()?;
        // SAFETY: it is not -1, and is only duplicated, which the kernel refuses if it is closed.
        let fd = unsafe { BorrowedFd::borrow_raw(fd) };
        add(
            event,
            ret,
            handler,
            userdata,
            event.ev.inotify_fd(fd, InotifyMask::from_bits_retain(mask)),
        )
        .map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_inotify_mask(
    source: SourcePtr,
    ret: Out<'_, u32>,
) -> c_int {
    fill(ret, || Ok(source.of::<Inotify>()?.mask()?.bits()))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_inotify_path(
    source: SourcePtr,
    ret: Out<'_, *const c_char>,
) -> c_int {
    fill(ret, || {
        let path = CString::new(source.of::<Inotify>()?.path()?.into_os_string().into_vec())
            .map_err(|_| Errno(libc::ESTALE))?;
        // A pointer that C got earlier stays valid for as long as the path is the same.
        let mut kept = source.details()?.path.borrow_mut();
        kept.take_if(|kept| *kept != path);
        Ok(kept.get_or_insert(path).as_ptr())
    })
}
