//! I/O sources.

use std::ffi::{c_int, c_void};

use sdevent::kind::RawIo;
use sdevent::{Events, Handle};

use crate::abi::{Answer, Errno, INVALID, Out, answer, fill, require};
use crate::event::LoopArg;
use crate::source::{Flavour, NewSource, SourcePtr};

type Handler = unsafe extern "C" fn(SourcePtr, c_int, u32, *mut c_void) -> c_int;

fn io(source: SourcePtr) -> Answer<Handle<RawIo>> {
    source.of(Flavour::Io)?.handle()
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_add_io(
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
        NewSource {
            event,
            ret,
            flavour: Flavour::Io,
            handler,
            userdata,
        }
        .add(|ev, link| {
            ev.raw_io(fd, events).attach(move |(), _, (fd, events)| {
                // SAFETY: the source was added with a `Handler`, which takes these arguments.
                unsafe {
                    link.call(|handler: Handler, source, userdata| {
                        handler(source, fd, events.bits(), userdata)
                    })
                }
            })
        })
        .map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_io_fd(source: SourcePtr) -> c_int {
    answer(|| Ok(io(source)?.fd()?))
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_set_io_fd(source: SourcePtr, fd: c_int) -> c_int {
    answer(|| {
        let details = source.get()?.details();
        require(fd >= 0, libc::EBADF)?;
        io(source)?.set_fd(fd)?;
        if let Some(old) = details.owned_fd.get().filter(|&old| old != fd) {
            details.owned_fd.set(Some(fd));
            // SAFETY: C handed the old descriptor over, and nothing watches it now.
            unsafe { libc::close(old) };
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_io_fd_own(source: SourcePtr) -> c_int {
    answer(|| {
        Ok(source
            .of(Flavour::Io)?
            .here()?
            .details()
            .owned_fd
            .get()
            .is_some())
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_set_io_fd_own(source: SourcePtr, own: c_int) -> c_int {
    answer(|| {
        let fd = io(source)?.fd()?;
        source
            .get()?
            .own_details()
            .owned_fd
            .set((own != 0).then_some(fd));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_io_events(source: SourcePtr, ret: Out<'_, u32>) -> c_int {
    fill(ret, || Ok(io(source)?.events()?.bits()))
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_set_io_events(source: SourcePtr, events: u32) -> c_int {
    answer(|| Ok(io(source)?.set_events(Events::from_bits(events).ok_or(INVALID)?)?))
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_io_revents(source: SourcePtr, ret: Out<'_, u32>) -> c_int {
    fill(ret, || {
        Ok(io(source)?.revents()?.ok_or(Errno(libc::ENODATA))?.bits())
    })
}
