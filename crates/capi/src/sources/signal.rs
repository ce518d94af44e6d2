//! Signal sources.

use std::ffi::{CString, c_int, c_void};

use sdevent::kind::Signals;
use sdevent::{Delivery, Signal};

use crate::abi::{INVALID, Out, answer};
use crate::event::LoopArg;
use crate::source::{NewSource, SourcePtr};
use crate::source_calls::describe;

type Handler =
    unsafe extern "C-unwind" fn(SourcePtr, *const libc::signalfd_siginfo, *mut c_void) -> c_int;

const PROCMASK: c_int = 1 << 30;

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_add_signal(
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
            handler,
            userdata,
        }
        .add(
            event.ev.signal(signal).delivery(delivery),
            |handler, source, info, userdata| {
                // SAFETY: C gave us this function for this source.
                unsafe { handler(source, info.as_raw(), userdata) }
            },
        )?;
        describe(source, CString::new(signal.to_string()).ok().as_deref()).map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_signal(source: SourcePtr) -> c_int {
    answer(|| Ok(source.of::<Signals>()?.signal()?.as_raw()))
}
