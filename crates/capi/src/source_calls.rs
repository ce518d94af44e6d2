//! The functions that take a source of any kind.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::{NonNull, null_mut};
use std::time::Duration;

use sdevent::{Enabled, OnError, RateLimit};

use crate::abi::{Answer, Errno, INVALID, Out, Text, answer, fill, offer, require};
use crate::event::sd_event;
use crate::source::{CSource, Destructor, Flavour, PlainHandler, SourcePtr};

const OFF: c_int = 0;
const ON: c_int = 1;
const ONESHOT: c_int = -1;

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_ref(source: SourcePtr) -> SourcePtr {
    source.retain();
    source
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_unref(source: SourcePtr) -> SourcePtr {
    source.release();
    SourcePtr::NULL
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_disable_unref(source: SourcePtr) -> SourcePtr {
    sd_event_source_set_enabled(source, OFF);
    sd_event_source_unref(source)
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_event(source: SourcePtr) -> *mut sd_event {
    let event = source
        .get()
        .and_then(CSource::here)
        .ok()
        .and_then(|source| source.details().event.get());
    event.map_or(null_mut(), NonNull::as_ptr)
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_floating(source: SourcePtr) -> c_int {
    answer(|| Ok(source.get()?.here()?.is_floating()))
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_set_floating(source: SourcePtr, floating: c_int) -> c_int {
    answer(|| source.set_floating(floating != 0))
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_destroy_callback(
    source: SourcePtr,
    ret: Out<'_, Option<Destructor>>,
) -> c_int {
    answer(|| {
        let destructor = source.get()?.here()?.details().destructor.get();
        offer(ret, destructor);
        Ok(destructor.is_some())
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_set_destroy_callback(
    source: SourcePtr,
    destructor: Option<Destructor>,
) -> c_int {
    answer(|| {
        source
            .get()?
            .here()
            .map(|source| source.own_details().destructor.set(destructor))
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_userdata(source: SourcePtr) -> *mut c_void {
    source
        .get()
        .and_then(CSource::here)
        .map_or(null_mut(), |source| source.userdata.get())
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_set_userdata(
    source: SourcePtr,
    userdata: *mut c_void,
) -> *mut c_void {
    source
        .get()
        .and_then(CSource::here)
        .map_or(null_mut(), |source| source.userdata.replace(userdata))
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_description(
    source: SourcePtr,
    ret: Out<'_, *const c_char>,
) -> c_int {
    fill(ret, || {
        source
            .get()?
            .details()
            .description
            .borrow()
            .as_deref()
            .map(CStr::as_ptr)
            .ok_or(Errno(libc::ENXIO))
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_set_description(source: SourcePtr, description: Text) -> c_int {
    answer(|| Ok(describe(source.get()?.here()?, description.get())))
}

/// Returns whether that changed anything.
pub(crate) fn describe(source: &CSource, description: Option<&CStr>) -> bool {
    let changed = source.details().description.borrow().as_deref() != description;
    if changed {
        // Copied first: it may point into the one that it replaces.
        let description = description.map(CStr::to_owned);
        if let Ok(handle) = source.handle::<sdevent::kind::Any>() {
            // For snapshots in a mixed program. It fails only if the source has left its loop.
            _ = handle
                .set_description(description.as_deref().unwrap_or_default().to_string_lossy());
        }
        source.own_details().description.replace(description);
    }
    changed
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_enabled(source: SourcePtr, ret: Out<'_, c_int>) -> c_int {
    answer(|| {
        if source.get().is_err() && ret.is_none() {
            return Ok(false);
        }
        let enabled = match source.any()?.enabled()? {
            Enabled::Off => OFF,
            Enabled::On => ON,
            Enabled::Oneshot => ONESHOT,
        };
        offer(ret, enabled);
        Ok(enabled != OFF)
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_set_enabled(source: SourcePtr, enabled: c_int) -> c_int {
    answer(|| {
        let enabled = match enabled {
            OFF if source.get().is_err() => return Ok(()),
            OFF => Enabled::Off,
            ON => Enabled::On,
            ONESHOT => Enabled::Oneshot,
            _ => return Err(INVALID),
        };
        Ok(source.any()?.set_enabled(enabled)?)
    })
}

fn unless_exit(source: &SourcePtr) -> Answer<&CSource> {
    source
        .get()
        .and_then(|source| require(source.flavour != Flavour::Exit, libc::EDOM).map(|()| source))
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_pending(source: SourcePtr) -> c_int {
    answer(|| {
        Ok(unless_exit(&source)
            .and_then(|_| source.any())?
            .is_pending()?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_priority(source: SourcePtr, ret: Out<'_, i64>) -> c_int {
    fill(ret, || Ok(source.any()?.priority()?.0))
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_set_priority(source: SourcePtr, priority: i64) -> c_int {
    answer(|| Ok(source.any()?.set_priority(priority)?))
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_set_prepare(
    source: SourcePtr,
    callback: Option<PlainHandler>,
) -> c_int {
    answer(|| {
        let (ev, handle) = (&unless_exit(&source)?.event()?.ev, source.any()?);
        Ok(match callback {
            Some(callback) => ev.set_prepare(&handle, move |(), _| source.call_hook(callback)),
            None => handle.clear_prepare(),
        }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_exit_on_failure(source: SourcePtr) -> c_int {
    answer(|| {
        Ok(unless_exit(&source)
            .and_then(|_| source.any())?
            .on_error()?
            == OnError::Exit)
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_set_exit_on_failure(source: SourcePtr, enable: c_int) -> c_int {
    answer(|| {
        let handle = unless_exit(&source).and_then(|_| source.any())?;
        let (old, new) = (
            handle.on_error()?,
            if enable != 0 {
                OnError::Exit
            } else {
                OnError::Disable
            },
        );
        handle.set_on_error(new)?;
        Ok(new != old)
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_get_ratelimit(
    source: SourcePtr,
    interval: Out<'_, u64>,
    burst: Out<'_, c_uint>,
) -> c_int {
    answer(|| {
        let limit = source.any()?.ratelimit()?;
        require(
            !matches!(
                source.get()?.flavour,
                Flavour::Child | Flavour::Post | Flavour::Exit
            ),
            libc::EDOM,
        )?;
        let limit = limit.ok_or(Errno(libc::ENOEXEC))?;
        offer(interval, limit.interval.as_micros() as u64);
        offer(burst, limit.burst);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_set_ratelimit(
    source: SourcePtr,
    interval: u64,
    burst: c_uint,
) -> c_int {
    answer(|| {
        Ok(source.any()?.set_ratelimit(Some(RateLimit {
            interval: Duration::from_micros(interval),
            burst,
        }))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_set_ratelimit_expire_callback(
    source: SourcePtr,
    callback: Option<PlainHandler>,
) -> c_int {
    answer(|| {
        let (ev, handle) = (&source.get()?.event()?.ev, source.any()?);
        Ok(match callback {
            Some(callback) => {
                ev.set_ratelimit_expiry(&handle, move |(), _| source.call_hook(callback))
            }
            None => handle.clear_ratelimit_expiry(),
        }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_is_ratelimited(source: SourcePtr) -> c_int {
    answer(|| Ok(source.any()?.is_ratelimited()?))
}

#[unsafe(no_mangle)]
extern "C" fn sd_event_source_leave_ratelimit(source: SourcePtr) -> c_int {
    answer(|| match source.any()?.leave_ratelimit() {
        // This is the one call that upstream does not refuse in a forked child.
        Err(sdevent::Error::Forked) => Ok(false),
        left => Ok(left?),
    })
}
