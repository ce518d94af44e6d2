//! libsystemd's sd-bus on a Rust loop: `cargo run --features systemd --example bus`
//!
//! This program defines the `sd_event_*` functions itself, by linking `sdevent-capi`, and so
//! libsystemd calls those in place of its own.

use std::ffi::{CStr, c_char, c_int};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use sdevent::{EventLoop, Exit, Outcome};
use sdevent_capi::{SharedLoop, sd_event};

#[link(name = "peers", kind = "static")]
#[link(name = "systemd")]
unsafe extern "C" {
    fn start_greeting(event: *mut sd_event, server: OwnedFd, client: OwnedFd) -> c_int;
}

fn main() -> Outcome<Exit> {
    let ev = EventLoop::<()>::new()?;
    ev.set_signal_exit(true)?;

    let shared = SharedLoop::new(&ev);
    let (server, client) = UnixStream::pair()?;
    // SAFETY: `shared` keeps the pointer valid, and C takes the descriptors over.
    let result = unsafe { start_greeting(shared.as_ptr(), server.into(), client.into()) };
    if result < 0 {
        return Err(io::Error::from_raw_os_error(-result).into());
    }

    println!("{}", ev.snapshot()?);
    Ok(ev.run(&mut ())?)
}

/// What C calls with the reply.
///
/// # Safety
/// `greeting` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn greeted(greeting: *const c_char) {
    // SAFETY: the caller's promise.
    let greeting = unsafe { CStr::from_ptr(greeting) };
    println!("{}", greeting.to_string_lossy());
}
