//! The functions of sd-bus, sd-device and sd-varlink that take or give a loop.
//!
//! Detaching needs nothing from us: a guest goes when its last object lets go of it.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use super::driver::embed;
use super::functions::{
    HeldLoop, Loop, Object, Source, TheirLoop, checked, sd_event_loop, sd_event_new,
};
use super::guest::{Guest, Terms};
use super::library::c_name;
use super::original::Original;
use crate::abi::{Answer, answer};

/// libsystemd's function with this name and type.
macro_rules! original {
    ($name:ident($($parameter:ty),*) -> $result:ty) => {{
        static ORIGINAL: Original<unsafe extern "C-unwind" fn($($parameter),*) -> $result> =
            // SAFETY: every use below gives the type from libsystemd's header.
            unsafe { Original::named(c_name!($name)) };
        &ORIGINAL
    }};
}

/// Calls `attach` with libsystemd's function and the loop that it can use in place of `event`.
///
/// # Safety
/// `event` is null, for the default loop, or a loop of ours.
unsafe fn attach<F: Copy>(
    original: &'static Original<F>,
    event: *mut Loop,
    terms: Terms,
    attach: impl FnOnce(F, *mut c_void) -> c_int,
) -> c_int {
    answer(|| {
        let Some(theirs) = original.own_sd_event()? else {
            return Ok(attach(original.get()?, event.cast()));
        };
        // SAFETY: the caller's promise.
        let host = unsafe { HeldLoop::of(event)? };
        let guest = match Guest::shared(host.0, theirs, terms) {
            Some(guest) => guest.hold(),
            None => embed(host, theirs, terms)?,
        };
        Ok(attach(original.get()?, guest.1.cast()))
    })
}

/// Defines a function that attaches an object, and one that gives its loop as the program knows it.
macro_rules! attachable {
    ($attach:ident($($priority:ident: $type:ty)?), $get:ident, $terms:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $attach(object: *mut Object, event: *mut Loop $(, $priority: $type)?) -> c_int {
            let original = original!($attach(*mut Object, *mut c_void $(, $type)?) -> c_int);
            // SAFETY: the caller passes what the original asks for.
            unsafe { attach(original, event, $terms, |attach, event| attach(object, event $(, $priority)?)) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $get(object: *mut Object) -> *mut Loop {
            let original = original!($get(*mut Object) -> *mut TheirLoop);
            // SAFETY: the caller passes what the original asks for.
            let event = original.get().map_or(null_mut(), |get| unsafe { get(object) });
            Guest::with_loop(event).map_or(event.cast(), |guest| guest.host)
        }
    };
}

fn shared(priority: i64, exit_priority: i64) -> Terms {
    Terms {
        priority,
        exit_priority,
        alone: false,
    }
}

attachable!(sd_bus_attach_event(priority: c_int), sd_bus_get_event, shared(priority.into(), 0));
attachable!(sd_varlink_attach_event(priority: i64), sd_varlink_get_event, shared(priority, priority));
attachable!(
    sd_varlink_server_attach_event(priority: i64),
    sd_varlink_server_get_event,
    shared(priority, priority)
);
// The program gets to change a monitor's source, for which the guest's own stands in.
attachable!(
    sd_device_monitor_attach_event(),
    sd_device_monitor_get_event,
    Terms {
        alone: true,
        ..shared(0, 0)
    }
);

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn sd_device_monitor_get_event_source(
    monitor: *mut Object,
) -> *mut Source {
    let get_source = original!(sd_device_monitor_get_event_source(*mut Object) -> *mut Source);
    let get_event = original!(sd_device_monitor_get_event(*mut Object) -> *mut TheirLoop);
    let find = || -> Answer<_> {
        // SAFETY: the caller passes what the originals ask for.
        unsafe {
            let source = get_source.get()?(monitor);
            if source.is_null() {
                return Ok(source);
            }
            Ok(Guest::with_loop(get_event.get()?(monitor)).map_or(source, |guest| guest.watch))
        }
    };
    find().unwrap_or(null_mut())
}

/// The original attaches a monitor that has no loop to the default one, which must be ours.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn sd_device_monitor_start(
    monitor: *mut Object,
    handler: *mut c_void,
    userdata: *mut c_void,
) -> c_int {
    let start = original!(sd_device_monitor_start(*mut Object, *mut c_void, *mut c_void) -> c_int);
    // SAFETY: the caller passes what the original asks for.
    answer(|| unsafe {
        if !monitor.is_null() && sd_device_monitor_get_event(monitor).is_null() {
            checked(sd_device_monitor_attach_event(monitor, null_mut()))?;
        }
        Ok(start.get()?(monitor, handler, userdata))
    })
}

/// The original makes a loop, which must be ours, since the server's methods can ask for it.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn sd_varlink_server_loop_auto(server: *mut Object) -> c_int {
    let whole = original!(sd_varlink_server_loop_auto(*mut Object) -> c_int);
    let exit_on_idle = original!(sd_varlink_server_set_exit_on_idle(*mut Object, c_int) -> c_int);
    let listen = original!(sd_varlink_server_listen_auto(*mut Object) -> c_int);
    // SAFETY: the caller passes what the original asks for.
    answer(|| unsafe {
        if whole.own_sd_event()?.is_none() {
            return Ok(whole.get()?(server));
        }
        let mut event = HeldLoop(null_mut());
        checked(sd_event_new(&mut event.0))?;
        checked(exit_on_idle.get()?(server, 1))?;
        checked(sd_varlink_server_attach_event(server, event.0, 0))?;
        checked(listen.get()?(server))?;
        Ok(sd_event_loop(event.0))
    })
}
