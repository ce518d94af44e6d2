//! The functions that take a source of any kind.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use sdevent::kind::{Child, OnExit, Post};
use sdevent::{Enabled, Handle, OnError, RateLimit};

use crate::abi::{Answer, Errno, INVALID, Out, Text, answer, fill, offer, require};
use crate::event::{LoopRef, sd_event};
use crate::record::Destructor;
use crate::source::{PlainHandler, SourcePtr, hook};

const OFF: c_int = 0;
const ON: c_int = 1;
const ONESHOT: c_int = -1;

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_ref(source: SourcePtr) -> SourcePtr {
    _ = source.retain();
    source
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_unref(source: SourcePtr) -> SourcePtr {
    _ = source.release();
    SourcePtr::NULL
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_disable_unref(source: SourcePtr) -> SourcePtr {
    sd_event_source_set_enabled(source, OFF);
    sd_event_source_unref(source)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_event(source: SourcePtr) -> *mut sd_event {
    // A source that its dying loop has dropped must not bring that back.
    let has_left =
        source.detail(|details| details.is_detached.get() && details.held_loop.borrow().is_none());
    let event = source
        .get()
        .ok()
        .filter(|_| matches!(has_left, Ok(false)))
        .and_then(LoopRef::of);
    event.map_or(null_mut(), |event| event.as_ptr())
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_floating(source: SourcePtr) -> c_int {
    answer(|| Ok(source.record_here()?.is_floating()))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_floating(source: SourcePtr, floating: c_int) -> c_int {
    answer(|| source.set_floating(floating != 0))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_destroy_callback(
    source: SourcePtr,
    ret: Out<'_, Option<Destructor>>,
) -> c_int {
    answer(|| {
        let destructor = source.detail(|details| details.destructor.get())?;
        offer(ret, destructor);
        Ok(destructor.is_some())
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_destroy_callback(
    source: SourcePtr,
    destructor: Option<Destructor>,
) -> c_int {
    answer(|| {
        source
            .details()
            .map(|details| details.destructor.set(destructor))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_userdata(source: SourcePtr) -> *mut c_void {
    source
        .record_here()
        .map_or(null_mut(), |record| record.userdata())
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_userdata(
    source: SourcePtr,
    userdata: *mut c_void,
) -> *mut c_void {
    source.record_here().map_or(null_mut(), |record| {
        let old = record.userdata();
        record.set_userdata(userdata);
        old
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_description(
    source: SourcePtr,
    ret: Out<'_, *const c_char>,
) -> c_int {
    fill(ret, || {
        let details = source.record()?.details_if_any();
        details
            .and_then(|details| details.description.borrow().as_deref().map(CStr::as_ptr))
            .ok_or(Errno(libc::ENXIO))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_description(
    source: SourcePtr,
    description: Text,
) -> c_int {
    answer(|| describe(source, description.get()))
}

/// Returns whether that changed anything.
pub(crate) fn describe(source: SourcePtr, description: Option<&CStr>) -> Answer<bool> {
    let kept = &source.details()?.description;
    let changed = kept.borrow().as_deref() != description;
    if changed {
        // For snapshots in a mixed program. It fails only if the source has left its loop.
        _ = source
            .get()?
            .set_description(description.unwrap_or_default().to_string_lossy());
        // Copied first: it may point into the one that it replaces.
        kept.replace(description.map(CStr::to_owned));
    }
    Ok(changed)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_enabled(source: SourcePtr, ret: Out<'_, c_int>) -> c_int {
    answer(|| {
        if source.get().is_err() && ret.is_none() {
            return Ok(false);
        }
        let enabled = match source.get()?.enabled()? {
            Enabled::Off => OFF,
            Enabled::On => ON,
            Enabled::Oneshot => ONESHOT,
        };
        offer(ret, enabled);
        Ok(enabled != OFF)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_enabled(source: SourcePtr, enabled: c_int) -> c_int {
    answer(|| {
        let enabled = match enabled {
            OFF if source.get().is_err() => return Ok(()),
            OFF => Enabled::Off,
            ON => Enabled::On,
            ONESHOT => Enabled::Oneshot,
            _ => return Err(INVALID),
        };
        Ok(source.get()?.set_enabled(enabled)?)
    })
}

fn unless_exit(source: &SourcePtr) -> Answer<&Handle> {
    require(source.of::<OnExit>().is_err(), libc::EDOM).and(source.get())
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_pending(source: SourcePtr) -> c_int {
    answer(|| Ok(unless_exit(&source)?.is_pending()?))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_priority(source: SourcePtr, ret: Out<'_, i64>) -> c_int {
    fill(ret, || Ok(source.get()?.priority()?.0))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_priority(source: SourcePtr, priority: i64) -> c_int {
    answer(|| Ok(source.get()?.set_priority(priority)?))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_prepare(
    source: SourcePtr,
    callback: Option<PlainHandler>,
) -> c_int {
    answer(|| {
        let handle = unless_exit(&source)?;
        Ok(match callback {
            Some(callback) => handle.event_loop().set_prepare(handle, hook(callback)),
            None => handle.clear_prepare(),
        }?)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_exit_on_failure(source: SourcePtr) -> c_int {
    answer(|| Ok(unless_exit(&source)?.on_error()? == OnError::Exit))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_exit_on_failure(
    source: SourcePtr,
    enable: c_int,
) -> c_int {
    answer(|| {
        let handle = unless_exit(&source)?;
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
extern "C-unwind" fn sd_event_source_get_ratelimit(
    source: SourcePtr,
    interval: Out<'_, u64>,
    burst: Out<'_, c_uint>,
) -> c_int {
    answer(|| {
        let limit = source.get()?.ratelimit()?;
        let has_none = source.of::<Child>().is_ok()
            || source.of::<Post>().is_ok()
            || source.of::<OnExit>().is_ok();
        require(!has_none, libc::EDOM)?;
        let limit = limit.ok_or(Errno(libc::ENOEXEC))?;
        offer(interval, limit.interval.as_micros() as u64);
        offer(burst, limit.burst);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_ratelimit(
    source: SourcePtr,
    interval: u64,
    burst: c_uint,
) -> c_int {
    answer(|| {
        Ok(source.get()?.set_ratelimit(Some(RateLimit {
            interval: Duration::from_micros(interval),
            burst,
        }))?)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_ratelimit_expire_callback(
    source: SourcePtr,
    callback: Option<PlainHandler>,
) -> c_int {
    answer(|| {
        let handle = source.get()?;
        Ok(match callback {
            Some(callback) => {
                let mut call = hook(callback);
                // As upstream, its failure does not count once it has released its source.
                let ev = handle.event_loop();
                ev.set_ratelimit_expiry(handle, move |state, cx| match call(state, cx) {
                    Err(_) if !cx.source().exists() => Ok(()),
                    outcome => outcome,
                })
            }
            None => handle.clear_ratelimit_expiry(),
        }?)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_is_ratelimited(source: SourcePtr) -> c_int {
    answer(|| Ok(source.get()?.is_ratelimited()?))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_leave_ratelimit(source: SourcePtr) -> c_int {
    answer(|| match source.get()?.leave_ratelimit() {
        // This is the one call that upstream does not refuse in a forked child.
        Err(sdevent::Error::Forked) => Ok(false),
        left => Ok(left?),
    })
}
