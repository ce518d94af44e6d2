//! Timers.

use std::ffi::{c_int, c_void};

use libc::clockid_t;
use sdevent::kind::Timer;
use sdevent::{Accuracy, AnyClock, ClockId, Error, EventLoop, Handle, Timestamp};

use crate::abi::{Answer, INVALID, Out, answer, clock_from_c, clock_to_c, fill};
use crate::event::{LoopArg, sd_event};
use crate::source::{NewSource, SourcePtr};

type Handler = unsafe extern "C-unwind" fn(SourcePtr, u64, *mut c_void) -> c_int;

const NEVER: u64 = u64::MAX;

#[inline]
fn timer(source: &SourcePtr) -> Answer<&Handle<Timer<AnyClock>>> {
    source.of()
}

#[inline]
fn accuracy_from_c(micros: u64) -> Answer<Accuracy> {
    match micros {
        0 => Ok(Accuracy::DEFAULT),
        NEVER => Err(INVALID),
        _ => Ok(Accuracy::from_micros(micros)),
    }
}

/// `delay` after the iteration's time.
#[inline(always)]
fn relative(ev: &EventLoop, clock: ClockId, delay: u64) -> Answer<u64> {
    ev.now_on(clock)
        .as_micros()
        .checked_add(delay)
        .filter(|&time| time != NEVER)
        .ok_or_else(|| Error::TimeOverflow.into())
}

#[inline(always)]
fn add(
    event: &sd_event,
    ret: Out<'_, SourcePtr>,
    (clock, time, accuracy): (ClockId, u64, Accuracy),
    handler: Option<Handler>,
    userdata: *mut c_void,
) -> Answer<()> {
    let timer = event
        .ev
        .at_on(clock, Timestamp::from_micros(time), accuracy);
    NewSource {
        event,
        ret,
        handler,
        userdata,
    }
    .add(timer, |handler, source, time, userdata| {
        // SAFETY: C gave us this function for this source.
        unsafe { handler(source, time.as_micros(), userdata) }
    })
    .map(drop)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_add_time(
    event: LoopArg,
    ret: Out<'_, SourcePtr>,
    clock: clockid_t,
    time: u64,
    accuracy: u64,
    handler: Option<Handler>,
    userdata: *mut c_void,
) -> c_int {
    answer(|| {
        let (event, accuracy) = (event.get()?, accuracy_from_c(accuracy)?);
        let clock =
            clock_from_c(clock).or_else(|unsupported| event.usable().and(Err(unsupported)))?;
        add(event, ret, (clock, time, accuracy), handler, userdata)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_add_time_relative(
    event: LoopArg,
    ret: Out<'_, SourcePtr>,
    clock: clockid_t,
    delay: u64,
    accuracy: u64,
    handler: Option<Handler>,
    userdata: *mut c_void,
) -> c_int {
    answer(|| {
        let event = event.get()?;
        let (ev, clock) = (event.here()?, clock_from_c(clock)?);
        add(
            event,
            ret,
            (
                clock,
                relative(ev, clock, delay)?,
                accuracy_from_c(accuracy)?,
            ),
            handler,
            userdata,
        )
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_time(source: SourcePtr, ret: Out<'_, u64>) -> c_int {
    fill(ret, || Ok(timer(&source)?.time()?.as_micros()))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_time(source: SourcePtr, time: u64) -> c_int {
    answer(|| Ok(timer(&source)?.set_time(Timestamp::from_micros(time))?))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_time_relative(source: SourcePtr, delay: u64) -> c_int {
    answer(|| {
        let timer = timer(&source)?;
        let time = if delay == NEVER {
            NEVER
        } else {
            relative(timer.ev(), timer.clock()?, delay)?
        };
        Ok(timer.set_time(Timestamp::from_micros(time))?)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_time_accuracy(
    source: SourcePtr,
    ret: Out<'_, u64>,
) -> c_int {
    fill(ret, || Ok(timer(&source)?.accuracy()?.as_micros()))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_set_time_accuracy(source: SourcePtr, accuracy: u64) -> c_int {
    answer(|| {
        let accuracy = accuracy_from_c(accuracy)?;
        Ok(timer(&source)?.set_accuracy(accuracy)?)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_source_get_time_clock(
    source: SourcePtr,
    ret: Out<'_, clockid_t>,
) -> c_int {
    fill(ret, || Ok(clock_to_c(timer(&source)?.clock()?)))
}
