//! Memory, CPU and I/O pressure sources.

use std::ffi::{c_int, c_void};
use std::time::Duration;

use sdevent::kind::Pressure;
use sdevent::{Handle, Resource, Stall};

use super::phases::call_plain;
use crate::abi::{Answer, INVALID, Out, Text, answer, answer_uncancelled, require};
use crate::event::LoopArg;
use crate::source::{NewSource, PlainHandler, SourcePtr};

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_trim_memory() -> c_int {
    #[cfg(target_env = "gnu")]
    // SAFETY: it has no preconditions.
    unsafe {
        libc::malloc_trim(0)
    };
    0
}

extern "C-unwind" fn trim(_: SourcePtr, _: *mut c_void) -> c_int {
    sd_event_trim_memory()
}

extern "C-unwind" fn ignore(_: SourcePtr, _: *mut c_void) -> c_int {
    0
}

fn add(
    resource: Resource,
    event: LoopArg,
    ret: Out<'_, SourcePtr>,
    handler: Option<PlainHandler>,
    userdata: *mut c_void,
) -> c_int {
    answer_uncancelled(|| {
        let default: PlainHandler = if resource == Resource::Memory {
            trim
        } else {
            ignore
        };
        let (event, handler) = (event.get()?, handler.or(Some(default)));
        let source = NewSource {
            event,
            ret,
            handler,
            userdata,
        }
        .add(event.ev.pressure(resource), call_plain)?;
        source
            .details()
            .map(|details| details.resource.set(Some(resource)))
    })
}

fn pressure(source: &SourcePtr, resource: Resource) -> Answer<&Handle<Pressure>> {
    let own = source
        .record()?
        .details_if_any()
        .and_then(|details| details.resource.get());
    require(own == Some(resource), libc::EDOM).and(source.of())
}

fn set_type(resource: Resource, source: SourcePtr, name: Text) -> c_int {
    answer(|| {
        let pressure = pressure(&source, resource)?;
        let name = name.get().ok_or(INVALID)?;
        source.record_here()?;
        Ok(pressure.set_stall(match name.to_bytes() {
            b"some" => Stall::Some,
            b"full" => Stall::Full,
            _ => return Err(INVALID),
        })?)
    })
}

fn set_period(resource: Resource, source: SourcePtr, threshold: u64, window: u64) -> c_int {
    answer(|| {
        let pressure = pressure(&source, resource)?;
        source.record_here()?;
        require(
            [threshold, window]
                .iter()
                .all(|micros| (1..u64::MAX).contains(micros)),
            libc::ERANGE,
        )?;
        Ok(pressure.set_period(
            Duration::from_micros(threshold),
            Duration::from_micros(window),
        )?)
    })
}

macro_rules! pressure_functions {
    ($($resource:ident: $add:ident, $set_type:ident, $set_period:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C-unwind" fn $add(
            event: LoopArg,
            ret: Out<'_, SourcePtr>,
            handler: Option<PlainHandler>,
            userdata: *mut c_void,
        ) -> c_int {
            add(Resource::$resource, event, ret, handler, userdata)
        }

        #[unsafe(no_mangle)]
        extern "C-unwind" fn $set_type(source: SourcePtr, name: Text) -> c_int {
            set_type(Resource::$resource, source, name)
        }

        #[unsafe(no_mangle)]
        extern "C-unwind" fn $set_period(source: SourcePtr, threshold: u64, window: u64) -> c_int {
            set_period(Resource::$resource, source, threshold, window)
        }
    )*};
}

pressure_functions! {
    Memory: sd_event_add_memory_pressure,
        sd_event_source_set_memory_pressure_type, sd_event_source_set_memory_pressure_period;
    Cpu: sd_event_add_cpu_pressure,
        sd_event_source_set_cpu_pressure_type, sd_event_source_set_cpu_pressure_period;
    Io: sd_event_add_io_pressure,
        sd_event_source_set_io_pressure_type, sd_event_source_set_io_pressure_period;
}
