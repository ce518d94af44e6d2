//! `timer_multi.h`: the timer service for C.
//!
//! Each function relies on what the header asks of its caller: `tm` is null, or
//! came from `timer_multi_create` and has not been freed.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use sdevent_timers::{Context, Stopped, TimerService};

type Callback = unsafe extern "C" fn(*mut c_void);

struct Call(Callback, *mut c_void);

// SAFETY: the header says that the callback gets its data on the timer thread.
unsafe impl Send for Call {}

impl Call {
    fn run(&self) {
        // SAFETY: the program passed this function for this data.
        unsafe { self.0(self.1) }
    }
}

#[cold]
fn fail<T>(errno: c_int, result: T) -> T {
    // SAFETY: every thread has an `errno`.
    unsafe { *libc::__errno_location() = errno };
    result
}

#[unsafe(no_mangle)]
extern "C" fn timer_multi_create() -> *mut TimerService {
    match TimerService::new() {
        Ok(service) => Box::into_raw(Box::new(service)),
        Err(error) => fail(error.errno(), null_mut()),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_multi_destroy(tm: *mut TimerService) {
    // SAFETY: the caller's promise. The box is taken back only once no callback can use it.
    unsafe {
        if let Some(service) = tm.as_ref() {
            service.destroy();
            drop(Box::from_raw(tm));
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_multi_start(
    tm: *mut TimerService,
    delay_ms: u32,
    periodic: c_int,
    callback: Option<Callback>,
    userdata: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise. The new timer may destroy the instance before this call has
    // returned, but not before `start` has unlocked it, which is its last use of it.
    let service = unsafe { tm.as_ref() };
    let (Some(service), Some(callback), 1..) = (service, callback, delay_ms) else {
        return fail(libc::EINVAL, -1);
    };
    let (delay, call) = (
        Duration::from_millis(delay_ms.into()),
        Call(callback, userdata),
    );
    let run = move |_: &Context| call.run();
    let started = if periodic == 0 {
        service.after(delay).start(run)
    } else {
        service.every(delay).fixed_delay().start(run)
    };
    started.map_or_else(|error| fail(error.errno(), -1), |id| id.number())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_multi_stop(tm: *mut TimerService, timer_id: c_int) -> c_int {
    // SAFETY: the caller's promise.
    match unsafe { tm.as_ref() }.map(|service| service.stop_by_number(timer_id)) {
        Some(Stopped::Prevented | Stopped::Running) => 0,
        Some(Stopped::Unknown) => fail(libc::ENOENT, -1),
        None => fail(libc::EINVAL, -1),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_multi_pending_count(tm: *mut TimerService) -> c_int {
    // SAFETY: the caller's promise.
    let pending = unsafe { tm.as_ref() }.map_or(0, |service| service.pending());
    pending.try_into().unwrap_or(c_int::MAX)
}
