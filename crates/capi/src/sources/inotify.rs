//! Inotify sources.

use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use sdevent::kind::Inotify;
use sdevent::{Builder, EventLoop, Handle, InotifyMask};

use crate::abi::{Answer, Errno, INVALID, Out, Text, answer, fill, require};
use crate::event::{LoopArg, sd_event};
use crate::source::{Flavour, NewSource, SourcePtr};
use crate::source_calls::describe;

type Handler = unsafe extern "C" fn(SourcePtr, *const libc::inotify_event, *mut c_void) -> c_int;

fn inotify(source: SourcePtr) -> Answer<Handle<Inotify>> {
    source.of(Flavour::Inotify)?.handle()
}

fn add(
    event: &sd_event,
    ret: Out<'_, SourcePtr>,
    handler: Option<Handler>,
    userdata: *mut c_void,
    file: impl FnOnce(&EventLoop) -> Builder<'_, (), Inotify>,
) -> Answer<SourcePtr> {
    NewSource {
        event,
        ret,
        flavour: Flavour::Inotify,
        handler,
        userdata,
    }
    .add(|ev, link| {
        file(ev).attach(move |(), _, event| {
            let event = event.as_bytes().as_ptr().cast();
            // SAFETY: the source was added with a `Handler`, which takes these arguments.
            unsafe {
                link.call(|handler: Handler, source, userdata| handler(source, event, userdata))
            }
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_add_inotify(
    event: LoopArg,
    ret: Out<'_, SourcePtr>,
    path: Text,
    mask: u32,
    handler: Option<Handler>,
    userdata: *mut c_void,
) -> c_int {
    answer(|| {
        let (path, mask) = (
            path.get().ok_or(INVALID)?,
            InotifyMask::from_bits_retain(mask),
        );
        let source = add(event.get()?, ret, handler, userdata, |ev| {
            ev.inotify(OsStr::from_bytes(path.to_bytes()), mask)
        })?;
        describe(source.get()?, Some(path));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_add_inotify_fd(
    event: LoopArg,
    ret: Out<'_, SourcePtr>,
    fd: c_int,
    mask: u32,
    handler: Option<Handler>,
    userdata: *mut c_void,
) -> c_int {
    answer(|| {
        let event = event.get()?;
        require(fd >= 0, libc::EBADF)?;
        event.usable()?;
        // SAFETY: it is not -1, and is only duplicated, which the kernel refuses if it is closed.
        let fd = unsafe { BorrowedFd::borrow_raw(fd) };
        add(event, ret, handler, userdata, |ev| {
            ev.inotify_fd(fd, InotifyMask::from_bits_retain(mask))
        })
        .map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_inotify_mask(source: SourcePtr, ret: Out<'_, u32>) -> c_int {
    fill(ret, || Ok(inotify(source)?.mask()?.bits()))
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_inotify_path(
    source: SourcePtr,
    ret: Out<'_, *const c_char>,
) -> c_int {
    fill(ret, || {
        let path = CString::new(inotify(source)?.path()?.into_os_string().into_vec())
            .map_err(|_| Errno(libc::ESTALE))?;
        // A pointer that C got earlier stays valid for as long as the path is the same.
        let mut kept = source.get()?.own_details().path.borrow_mut();
        kept.take_if(|kept| *kept != path);
        Ok(kept.get_or_insert(path).as_ptr())
    })
}
