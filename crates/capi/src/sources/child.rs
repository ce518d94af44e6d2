//! Child sources.

use std::ffi::{c_int, c_uint, c_void};
use std::os::fd::BorrowedFd;

use libc::{pid_t, siginfo_t};
use sdevent::kind::Child;
use sdevent::{Builder, ChildEvents, Signal};

use crate::abi::{Answer, INVALID, Out, answer, answer_uncancelled, fill, require};
use crate::event::{LoopArg, sd_event};
use crate::source::{NewSource, SourcePtr};

type Handler = unsafe extern "C-unwind" fn(SourcePtr, *const siginfo_t, *mut c_void) -> c_int;

fn add(
    event: &sd_event,
    ret: Out<'_, SourcePtr>,
    options: c_int,
    handler: Option<Handler>,
    userdata: *mut c_void,
    process: Builder<'_, (), Child>,
) -> Answer<SourcePtr> {
    let events = ChildEvents::from_bits(options)
        .filter(|events| !events.is_empty())
        .ok_or(INVALID)?;
    NewSource {
        event,
        ret,
        handler,
        userdata,
    }
    .add(process.events(events), |handler, source, info, userdata| {
        // SAFETY: C gave us this function for this source.
        unsafe { handler(source, info.as_raw(), userdata) }
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_add_child(
    event: LoopArg,
    ret: Out<'_, SourcePtr>,
    pid: pid_t,
    options: c_int,
    handler: Option<Handler>,
    userdata: *mut c_void,
) -> c_int {
    answer_uncancelled(|| {
        let event = event.get()?;
        let source = add(
            event,
            ret,
            options,
            handler,
            userdata,
            event.ev.child(pid.cast_unsigned()),
        )?;
        // C can take the pidfd over at any time, so closing it is this layer's job.
        source
            .details()?
            .owned_fd
            .set(Some(source.of::<Child>()?.leak_pidfd()?));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_add_child_pidfd(
    event: LoopArg,
    ret: Out<'_, SourcePtr>,
    pidfd: c_int,
    options: c_int,
    handler: Option<Handler>,
    userdata: *mut c_void,
) -> c_int {
    answer_uncancelled(|| {
        let event = event.get()?;
        require(pidfd >= 0, libc::EBADF)?;
        // SAFETY: it is not -1, and the loop only ever passes its number to the kernel.
        let pidfd = unsafe { BorrowedFd::borrow_raw(pidfd) };
        add(
            event,
            ret,
            options,
            handler,
            userdata,
            event.ev.child_by_pidfd(pidfd),
        )
        .map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_child_pid(
    source: SourcePtr,
    ret: Out<'_, pid_t>,
) -> c_int {
    fill(ret, || Ok(source.of::<Child>()?.pid()?.cast_signed()))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_child_pidfd(source: SourcePtr) -> c_int {
    answer(|| Ok(source.of::<Child>()?.pidfd()?))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_child_pidfd_own(source: SourcePtr) -> c_int {
    answer(|| {
        source
            .of::<Child>()
            .and(source.detail(|details| details.owned_fd.get().is_some()))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_child_pidfd_own(source: SourcePtr, own: c_int) -> c_int {
    answer(|| {
        let pidfd = source.of::<Child>()?.pidfd()?;
        source.details()?.owned_fd.set((own != 0).then_some(pidfd));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_child_process_own(source: SourcePtr) -> c_int {
    answer(|| {
        source.of::<Child>()?.pidfd()?;
        source.detail(|details| details.owned_process.get().is_some())
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_child_process_own(source: SourcePtr, own: c_int) -> c_int {
    answer(|| {
        let pidfd = source.of::<Child>()?.pidfd()?;
        source
            .details()
            .map(|details| details.owned_process.set((own != 0).then_some(pidfd)))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_send_child_signal(
    source: SourcePtr,
    signal: c_int,
    info: Option<&siginfo_t>,
    flags: c_uint,
) -> c_int {
    answer(|| {
        let child = source.of::<Child>()?;
        source.record_here()?;
        require(flags == 0, libc::EINVAL)?;
        Ok(child.kill_with(Signal::from_raw(signal).ok_or(INVALID)?, info)?)
    })
}
