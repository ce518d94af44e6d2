//! Signal sources.

use std::ffi::{CString, c_int, c_void};

use sdevent::kind::Signals;
use sdevent::{Delivery, Signal};

use crate::abi::{INVALID, Out, answer};
use crate::event::LoopArg;
use crate::source::{Flavour, NewSource, SourcePtr};
use crate::source_calls::describe;

type Handler = unsafe extern "C" fn(SourcePtr, *const libc::signalfd_siginfo, *mut c_void) -> c_int;

const PROCMASK: c_int = 1 << 30;

#[unsafe(no_mangle)]
extern "C" fn sd_event_add_signal(
    event: LoopArg,
    ret: Out<'_, SourcePtr>,
    number: c_int,
    handler: Option<Handler>,
    userdata: *mut c_void,
) -> c_int {
    answer(|| {
        let event = event.get()?;
        event.usable()?;
        let signal = Signal::from_raw(number & !PROCMASK).ok_or(INVALID)?;
        let delivery = if number & PROCMASK != 0 {
            Delivery::Block
        } else {
            Delivery::AlreadyBlocked
        };
        let source = NewSource {
            event,
            ret,
            flavour: Flavour::Signal,
            handler,
            userdata,
        }
        .add(|ev, link| {
            ev.signal(signal)
                .delivery(delivery)
                .attach(move |(), _, info| {
                    // SAFETY: the source was added with a `Handler`, which takes these arguments.
                    unsafe {
                        link.call(|handler: Handler, source, userdata| {
                            handler(source, info.as_raw(), userdata)
                        })
                    }
                })
        })?;
        describe(
            source.get()?,
            CString::new(signal.to_string()).ok().as_deref(),
        );
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_signal(source: SourcePtr) -> c_int {
    answer(|| {
        Ok(source
            .of(Flavour::Signal)?
            .handle::<Signals>()?
            .signal()?
            .as_raw())
    })
}
