//! The functions that take a loop and add nothing to it.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::time::Duration;

use sdevent::{Delivery, Error, EventLoop, Signal, State};

use crate::abi::{
    Answer, Errno, INVALID, Out, Success, answer, clock_from_c, fill, offer, require,
};
use crate::default_loop::{self, DefaultMark};
use crate::event::{LoopArg, LoopRef, remove, sd_event};

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_new(ret: Out<'_, *mut sd_event>) -> c_int {
    fill(ret, || LoopRef::create(None).map(LoopRef::into_raw))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_default(ret: Out<'_, *mut sd_event>) -> c_int {
    answer(|| {
        let current = default_loop::current();
        let Some(ret) = ret else {
            return Ok(current.is_some());
        };
        ret.write(match current {
            // SAFETY: a default loop is alive.
            Some(event) => sd_event_ref(unsafe { LoopArg::new(event.cast().as_ptr()) }),
            None => LoopRef::create(Some(DefaultMark::new()))?.into_raw(),
        });
        Ok(current.is_none())
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_ref(event: LoopArg) -> *mut sd_event {
    event
        .hold()
        .ok()
        .filter(|event| event.here().is_ok())
        .map_or(null_mut(), LoopRef::into_raw)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_unref(event: LoopArg) -> *mut sd_event {
    if event.get().is_ok_and(|event| event.here().is_ok())
        && let Ok(event) = event.resolve()
    {
        // SAFETY: the caller gives up a reference.
        drop(unsafe { LoopRef::from_raw(event) });
    }
    null_mut()
}

/// Runs a phase that the loop must be in `state` for.
#[inline(always)]
fn run_phase<T: Success>(
    event: LoopArg,
    state: State,
    phase: impl Fn(&EventLoop) -> sdevent::Result<T>,
) -> c_int {
    let event = match event.hold() {
        Ok(event) => event,
        Err(Errno(errno)) => return -errno,
    };
    let is_elsewhere = |mark: &DefaultMark| !mark.is_this_threads();
    let elsewhere = state == State::Initial && event.default.as_ref().is_some_and(is_elsewhere);
    let result = if elsewhere || event.ev.state() != state {
        answer(|| refuse_phase(&event, state))
    } else if event.is_shared_with_rust.get() {
        catching_panics(&|| answer(|| Ok(phase(&event.ev)?)))
    } else {
        match phase(&event.ev) {
            Ok(value) => value.into_c(),
            Err(error) => -Errno::from(error).0,
        }
    };
    event.release();
    result
}

#[cold]
fn refuse_phase(event: &sd_event, state: State) -> Answer<()> {
    let actual = event.here()?.state();
    require(actual != State::Finished, libc::ESTALE)?;
    require(actual == state, libc::EBUSY)?;
    Err(Errno(libc::EREMOTEIO))
}

/// A Rust handler may panic. Its source is then off and the loop usable. This cannot
/// catch a C++ exception or a cancellation, and so ends the process for those.
#[inline(never)]
fn catching_panics(phase: &dyn Fn() -> c_int) -> c_int {
    catch_unwind(AssertUnwindSafe(phase)).unwrap_or(-libc::EIO)
}

#[inline]
fn timeout(micros: u64) -> Option<Duration> {
    match micros {
        0 => Some(Duration::ZERO),
        u64::MAX => None,
        _ => Some(Duration::from_micros(micros)),
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_loop(event: LoopArg) -> c_int {
    if sd_event_get_state(event) == state_to_c(State::Finished) {
        return -libc::EBUSY;
    }
    run_phase(event, State::Initial, |ev| match ev.run(&mut ()) {
        Err(Error::Failed(_)) => ev.exit_code().ok_or(Error::Finished),
        result => result.map(|exit| exit.0),
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_run(event: LoopArg, micros: u64) -> c_int {
    run_phase(event, State::Initial, |ev| {
        ev.run_once(&mut (), timeout(micros))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_prepare(event: LoopArg) -> c_int {
    run_phase(event, State::Initial, |ev| ev.prepare(&mut ()))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_wait(event: LoopArg, micros: u64) -> c_int {
    run_phase(event, State::Armed, |ev| ev.wait(&mut (), timeout(micros)))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_dispatch(event: LoopArg) -> c_int {
    run_phase(event, State::Pending, |ev| ev.dispatch(&mut ()))
}

/// Answers a call that runs no callback.
#[inline]
fn ask<T: Success>(event: LoopArg, question: impl FnOnce(&EventLoop) -> Answer<T>) -> c_int {
    answer(|| question(event.get()?.here()?))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_exit(event: LoopArg, code: c_int) -> c_int {
    answer(|| Ok(event.get()?.usable()?.exit(code)?))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_get_exit_code(event: LoopArg, ret: Out<'_, c_int>) -> c_int {
    ask(event, |ev| {
        ev.exit_code()
            .map(|code| offer(ret, code))
            .ok_or(Errno(libc::ENODATA))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_set_signal_exit(event: LoopArg, enable: c_int) -> c_int {
    answer(|| {
        let event = event.get()?;
        let ev = event.usable()?;
        let exit_on = |signal: Signal| {
            let source = ev
                .signal(signal)
                .delivery(Delivery::Block)
                .description(signal.to_string());
            source.attach(|(), cx, _| Ok(cx.exit(0)?))
        };
        match (event.signal_exit.take(), enable != 0) {
            (None, true) => {
                let sources = [exit_on(Signal::INT)?, exit_on(Signal::TERM)?];
                event
                    .signal_exit
                    .set(Some(sources.map(|source| source.erase().float())));
            }
            (Some(sources), false) => sources.iter().for_each(remove),
            (sources, _) => {
                event.signal_exit.set(sources);
                return Ok(false);
            }
        }
        Ok(true)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_set_exit_on_idle(event: LoopArg, enable: c_int) -> c_int {
    ask(event, |ev| {
        ev.set_exit_on_idle(enable != 0);
        Ok(enable != 0)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_get_exit_on_idle(event: LoopArg) -> c_int {
    ask(event, |ev| Ok(ev.exit_on_idle()))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_now(
    event: LoopArg,
    clock: libc::clockid_t,
    ret: Out<'_, u64>,
) -> c_int {
    answer(|| {
        let (event, ret) = (event.get()?, ret.ok_or(INVALID)?);
        let ev = event.here()?;
        ret.write(ev.now_on(clock_from_c(clock)?).as_micros());
        Ok(!ev.has_polled())
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_get_fd(event: LoopArg) -> c_int {
    ask(event, |ev| Ok(ev.raw_fd()?))
}

fn state_to_c(state: State) -> c_int {
    match state {
        State::Initial => 0,
        State::Armed => 1,
        State::Pending => 2,
        State::Running => 3,
        State::Exiting => 4,
        State::Finished => 5,
        State::Preparing => 6,
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_get_state(event: LoopArg) -> c_int {
    ask(event, |ev| Ok(state_to_c(ev.state())))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_get_iteration(event: LoopArg, ret: Out<'_, u64>) -> c_int {
    answer(|| {
        let (event, ret) = (event.get()?, ret.ok_or(INVALID)?);
        ret.write(event.here()?.iteration());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_get_tid(event: LoopArg, ret: Out<'_, libc::pid_t>) -> c_int {
    answer(|| {
        let (event, ret) = (event.get()?, ret.ok_or(INVALID)?);
        event.here()?;
        ret.write(event.default.as_ref().ok_or(Errno(libc::ENXIO))?.thread);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_set_watchdog(event: LoopArg, enable: c_int) -> c_int {
    ask(event, |ev| Ok(ev.set_watchdog(enable != 0)?))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn sd_event_get_watchdog(event: LoopArg) -> c_int {
    ask(event, |ev| Ok(ev.watchdog()))
}
