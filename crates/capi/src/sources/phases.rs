//! Defer, post and exit sources.

use std::ffi::{c_int, c_void};

use crate::abi::{Out, answer, require};
use crate::event::LoopArg;
use crate::source::{NewSource, PlainHandler, SourcePtr};

#[inline(always)]
pub(super) fn call_plain(
    handler: PlainHandler,
    source: SourcePtr,
    (): (),
    userdata: *mut c_void,
) -> c_int {
    // SAFETY: C gave us this function for this source.
    unsafe { handler(source, userdata) }
}

macro_rules! add_task {
    ($($name:ident => $constructor:ident, $needs_handler:literal;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C-unwind" fn $name(
            event: LoopArg,
            ret: Out<'_, SourcePtr>,
            handler: Option<PlainHandler>,
            userdata: *mut c_void,
        ) -> c_int {
            answer(|| {
                let event = event.get()?;
                require(handler.is_some() || !$needs_handler, libc::EINVAL)?;
                NewSource { event, ret, handler, userdata }.add(event.ev.$constructor(), call_plain).map(drop)
            })
        }
    )*};
}

add_task! {
    sd_event_add_defer => defer, false;
    sd_event_add_post => post, false;
    sd_event_add_exit => on_exit, true;
}
