//! Defer, post and exit sources.

use std::ffi::{c_int, c_void};

use sdevent::Outcome;

use crate::abi::{Out, answer, require};
use crate::event::LoopArg;
use crate::source::{Flavour, Link, NewSource, PlainHandler, SourcePtr};

/// # Safety
/// The source was added with a [`PlainHandler`].
#[inline]
pub(super) unsafe fn call_plain(link: &Link) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { link.call(|handler: PlainHandler, source, userdata| handler(source, userdata)) }
}

macro_rules! add_task {
    ($($name:ident => $flavour:ident, $constructor:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(
            event: LoopArg,
            ret: Out<'_, SourcePtr>,
            handler: Option<PlainHandler>,
            userdata: *mut c_void,
        ) -> c_int {
            answer(|| {
                let (event, flavour) = (event.get()?, Flavour::$flavour);
                require(handler.is_some() || flavour != Flavour::Exit, libc::EINVAL)?;
                let source = NewSource { event, ret, flavour, handler, userdata };
                // SAFETY: `handler` is a `PlainHandler`.
                let call = |link: &Link| unsafe { call_plain(link) };
                source.add(|ev, link| ev.$constructor().attach(move |(), _, ()| call(&link))).map(drop)
            })
        }
    )*};
}

add_task! {
    sd_event_add_defer => Defer, defer;
    sd_event_add_post => Post, post;
    sd_event_add_exit => Exit, on_exit;
}
