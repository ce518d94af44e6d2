//! A program halfway from C to Rust, whose halves share one loop.
//!
//! First C makes and runs the loop, and Rust adds sources to it. Then Rust makes and runs it, and
//! lends it to C. Linking `sdevent-capi` is what gives the C half its `sd_event_*` functions.

use std::ffi::c_int;
use std::io;
use std::time::Duration;

use sdevent::{Accuracy, EventLoop, Outcome};
use sdevent_capi::{SharedLoop, sd_event};

#[link(name = "uploader", kind = "static")]
unsafe extern "C" {
    safe fn upload_on_own_loop() -> c_int;
    fn start_upload(event: *mut sd_event) -> c_int;
}

fn main() -> Outcome {
    println!("C's loop");
    check(upload_on_own_loop())?;

    println!("Rust's loop");
    let ev = EventLoop::<()>::new()?;
    report_progress(&ev)?;
    let shared = SharedLoop::new(&ev);
    // SAFETY: `shared` keeps the pointer valid.
    check(unsafe { start_upload(shared.as_ptr()) })?;
    ev.run(&mut ())?;
    Ok(())
}

fn report_progress(ev: &EventLoop) -> sdevent::Result<()> {
    ev.after(Duration::from_millis(10), Accuracy::EXACT)
        .once(|_, _, _| {
            println!("Rust: halfway");
            Ok(())
        })?;
    ev.on_exit().once(|_, _, _| {
        println!("Rust: done");
        Ok(())
    })?;
    Ok(())
}

/// What C calls.
///
/// # Safety
/// `event` is a live loop of this thread.
#[unsafe(no_mangle)]
unsafe extern "C" fn add_progress_report(event: *mut sd_event) -> c_int {
    // SAFETY: the caller's promise.
    match unsafe { SharedLoop::from_ptr(event) } {
        Ok(ev) => report_progress(&ev).map_or_else(|error| -error.errno(), |()| 0),
        Err(error) => -error.raw_os_error().unwrap_or(1),
    }
}

fn check(result: c_int) -> io::Result<()> {
    match result {
        ..0 => Err(io::Error::from_raw_os_error(-result)),
        _ => Ok(()),
    }
}
