//! Child sources.

use std::ffi::{c_int, c_uint, c_void};
use std::os::fd::BorrowedFd;

use libc::{pid_t, siginfo_t};
use sdevent::kind::Child;
use sdevent::{Builder, ChildEvents, EventLoop, Handle, Signal};

use crate::abi::{Answer, INVALID, Out, answer, fill, require};
use crate::event::{LoopArg, sd_event};
use crate::source::{Flavour, NewSource, SourcePtr};

type Handler = unsafe extern "C" fn(SourcePtr, *const siginfo_t, *mut c_void) -> c_int;

fn child(source: SourcePtr) -> Answer<Handle<Child>> {
    source.of(Flavour::Child)?.handle()
}

fn add(
    event: &sd_event,
    ret: Out<'_, SourcePtr>,
    options: c_int,
    handler: Option<Handler>,
    userdata: *mut c_void,
    process: impl FnOnce(&EventLoop) -> Builder<'_, (), Child>,
) -> Answer<SourcePtr> {
    NewSource {
        event,
        ret,
        flavour: Flavour::Child,
        handler,
        userdata,
    }
    .add(|ev, link| {
        process(ev)
            .events(ChildEvents::from_bits_retain(options))
            .attach(move |(), _, info| {
                // SAFETY: the source was added with a `Handler`, which takes these arguments.
                unsafe {
                    link.call(|handler: Handler, source, userdata| {
                        handler(source, info.as_raw(), userdata)
                    })
                }
            })
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_add_child(
    event: LoopArg,
    ret: Out<'_, SourcePtr>,
    pid: pid_t,
    options: c_int,
    handler: Option<Handler>,
    userdata: *mut c_void,
) -> c_int {
    answer(|| {
        let source = add(event.get()?, ret, options, handler, userdata, |ev| {
            ev.child(pid.cast_unsigned())
        })?;
        // C can take the pidfd over at any time, so closing it is this layer's job.
        source
            .get()?
            .own_details()
            .owned_fd
            .set(Some(child(source)?.leak_pidfd()?));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_add_child_pidfd(
    event: LoopArg,
    ret: Out<'_, SourcePtr>,
    pidfd: c_int,
    options: c_int,
    handler: Option<Handler>,
    userdata: *mut c_void,
) -> c_int {
    answer(|| {
        let event = event.get()?;
        require(pidfd >= 0, libc::EBADF)?;
        // SAFETY: it is not -1, and the loop only ever passes its number to the kernel.
        let pidfd = unsafe { BorrowedFd::borrow_raw(pidfd) };
        add(event, ret, options, handler, userdata, |ev| {
            ev.child_by_pidfd(pidfd)
        })
        .map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_child_pid(source: SourcePtr, ret: Out<'_, pid_t>) -> c_int {
    fill(ret, || Ok(child(source)?.pid()?.cast_signed()))
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_child_pidfd(source: SourcePtr) -> c_int {
    answer(|| Ok(child(source)?.pidfd()?))
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_child_pidfd_own(source: SourcePtr) -> c_int {
    answer(|| {
        Ok(source
            .of(Flavour::Child)?
            .here()?
            .details()
            .owned_fd
            .get()
            .is_some())
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_set_child_pidfd_own(source: SourcePtr, own: c_int) -> c_int {
    answer(|| {
        let pidfd = child(source)?.pidfd()?;
        source
            .get()?
            .own_details()
            .owned_fd
            .set((own != 0).then_some(pidfd));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_child_process_own(source: SourcePtr) -> c_int {
    answer(|| Ok(child(source)?.kills_on_drop()?))
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_set_child_process_own(source: SourcePtr, own: c_int) -> c_int {
    answer(|| Ok(child(source)?.set_kill_on_drop(own != 0)?))
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_send_child_signal(
    source: SourcePtr,
    signal: c_int,
    info: Option<&siginfo_t>,
    flags: c_uint,
) -> c_int {
    answer(|| {
        let child = source.of(Flavour::Child)?.here()?.handle::<Child>()?;
        require(flags == 0, libc::EINVAL)?;
        Ok(child.kill_with(Signal::from_raw(signal).ok_or(INVALID)?, info)?)
    })
}
