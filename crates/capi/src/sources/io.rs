//! I/O sources.

use std::ffi::{c_int, c_void};

use sdevent::Events;
use sdevent::kind::RawIo;

use crate::abi::{Errno, INVALID, Out, answer, answer_uncancelled, fill, require};
use crate::event::LoopArg;
use crate::source::{NewSource, SourcePtr};

type Handler = unsafe extern "C-unwind" fn(SourcePtr, c_int, u32, *mut c_void) -> c_int;

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_add_io(
    event: LoopArg,
    ret: Out<'_, SourcePtr>,
    fd: c_int,
    events: u32,
    handler: Option<Handler>,
    userdata: *mut c_void,
) -> c_int {
    answer(|| {
        let event = event.get()?;
        require(fd >= 0, libc::EBADF)?;
        let events = Events::from_bits(events).ok_or(INVALID)?;
        let io = event.ev.raw_io(fd, events).pollable_only();
        NewSource {
            event,
            ret,
            handler,
            userdata,
        }
        .add(io, |handler, source, (fd, events), userdata| {
            // SAFETY: C gave us this function for this source.
            unsafe { handler(source, fd, events.bits(), userdata) }
        })
        .map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_io_fd(source: SourcePtr) -> c_int {
    answer(|| Ok(source.of::<RawIo>()?.fd()?))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_io_fd(source: SourcePtr, fd: c_int) -> c_int {
    answer_uncancelled(|| {
        let record = source.record()?;
        require(fd >= 0, libc::EBADF)?;
        source.of::<RawIo>()?.set_fd(fd)?;
        if let Some(details) = record.details_if_any()
            && let Some(old) = details.owned_fd.get().filter(|&old| old != fd)
        {
            details.owned_fd.set(Some(fd));
            // SAFETY: C handed the old descriptor over, and nothing watches it now.
            unsafe { libc::close(old) };
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_io_fd_own(source: SourcePtr) -> c_int {
    answer(|| {
        source
            .of::<RawIo>()
            .and(source.detail(|details| details.owned_fd.get().is_some()))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_io_fd_own(source: SourcePtr, own: c_int) -> c_int {
    answer(|| {
        let fd = source.of::<RawIo>()?.fd()?;
        source.details()?.owned_fd.set((own != 0).then_some(fd));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_io_events(source: SourcePtr, ret: Out<'_, u32>) -> c_int {
    fill(ret, || Ok(source.of::<RawIo>()?.events()?.bits()))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_io_events(source: SourcePtr, events: u32) -> c_int {
    answer(|| {
        Ok(source
            .of::<RawIo>()?
            .set_events(Events::from_bits(events).ok_or(INVALID)?)?)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_io_revents(source: SourcePtr, ret: Out<'_, u32>) -> c_int {
    fill(ret, || {
        Ok(source
            .of::<RawIo>()?
            .revents()?
            .ok_or(Errno(libc::ENODATA))?
            .bits())
    })
}
