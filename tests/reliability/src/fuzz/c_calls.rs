//! A random program's steps, through the C functions. They keep to the header's one rule: a
//! pointer is used only while the program has a reference, or inside its callback.

use std::ffi::{CStr, CString, c_int};
use std::fs::File;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::ffi::OsStringExt;
use std::ptr::{null, null_mut};
use std::rc::Rc;

use anyhow::Result;
use sdevent::State;
use sdevent_test_support::c_api::{Loop, SIGNAL_PROCMASK, Source, get};
use sdevent_test_support::random::{
    Blueprint, Change, Control, Recipe, Resource, Slot, When, Window,
};

use super::c_callbacks::{WORLD, on_destroy, on_io, on_plain, on_record, on_time};
use super::world::World;
use crate::c_library::C;

impl World {
    /// The slot's source if there is one, else any, else null.
    fn c_source(&self, slot: Option<Slot>) -> Source {
        let held = self.c.sources.borrow();
        let mut usable = self
            .c
            .running
            .get()
            .into_iter()
            .chain(held.iter().rev().copied());
        let own = usable.clone().find(|it| Some(it.0) == slot);
        let any = || usable.nth(self.dice().below(held.len().max(1)));
        own.or_else(any).map(|it| it.1).unwrap_or_default()
    }

    fn c_loop(&self) -> Loop {
        let held = self.c.loops.borrow().last().copied();
        held.unwrap_or_else(|| (C.source.get_event)(self.c_source(None)))
    }

    pub(super) fn add_in_c(self: &Rc<Self>, slot: Slot, blueprint: Blueprint) -> Result<()> {
        WORLD.set(Rc::downgrade(self));
        let mut source = Source::default();
        let must_be_held = matches!(blueprint.recipe, Recipe::Io { owned: true, .. });
        let floats = self.dice().one_in(self.floating_odds) && !must_be_held;
        let ret = if floats { null_mut() } else { &raw mut source };
        self.make_in_c(ret, slot, blueprint.recipe)?;
        if source == Source::default() {
            return Ok(());
        }
        if self.dice().one_in(2) && (C.source.set_destroy_callback)(source, on_destroy) == 0 {
            std::mem::forget(Rc::clone(self));
        }
        self.c.sources.borrow_mut().push((slot, source));
        (C.source.set_priority)(source, blueprint.priority);
        let mut settings = self.program.first_settings().into_iter();
        settings.try_for_each(|setting| self.change_in_c(slot, setting))
    }

    fn make_in_c(&self, ret: *mut Source, slot: Slot, recipe: Recipe) -> Result<()> {
        let (api, e, outside) = (&C.event, self.c_loop(), &self.outside);
        let plain = Some(on_plain as _);
        match recipe {
            Recipe::Io {
                channel,
                events,
                owned: true,
                ..
            } => {
                let fd = outside.descriptor(channel)?;
                let added = (api.add_io)(e, ret, fd.as_raw_fd(), events, Some(on_io), slot);
                // SAFETY: a source that owns its descriptor does not float, so `ret` is not null.
                if added == 0 && (C.source.set_io_fd_own)(unsafe { *ret }, 1) == 0 {
                    _ = fd.into_raw_fd();
                }
                added
            }
            Recipe::Io {
                channel, events, ..
            } => (api.add_io)(
                e,
                ret,
                outside.lend(channel, self.dice()),
                events,
                Some(on_io),
                slot,
            ),
            Recipe::Time {
                clock,
                when,
                accuracy,
            } => {
                let (add, micros) = match when {
                    When::Absolute(micros) => (api.add_time, micros),
                    When::Relative(micros) => (api.add_time_relative, micros),
                    _ => unreachable!("{when:?} is not in the profile"),
                };
                add(e, ret, clock, micros, accuracy, Some(on_time), slot)
            }
            Recipe::Signal { signal, procmask } => {
                let flags = if procmask { SIGNAL_PROCMASK } else { 0 };
                (api.add_signal)(e, ret, signal | flags, Some(on_record), slot)
            }
            Recipe::Child {
                options,
                by_pidfd,
                exits_at_once,
            } => {
                let (add, id) = match outside.child(exits_at_once, self.dice()) {
                    Ok((pid, _)) if !by_pidfd => (api.add_child, pid as c_int),
                    child => (api.add_child_pidfd, child.map_or(-1, |it| it.1)),
                };
                add(e, ret, id, options, Some(on_record), slot)
            }
            Recipe::Inotify {
                file,
                mask,
                by_fd: true,
            } => {
                let file = File::open(outside.path(file))?;
                (api.add_inotify_fd)(e, ret, file.as_raw_fd(), mask, Some(on_record), slot)
            }
            Recipe::Inotify { file, mask, .. } => {
                let path = CString::new(outside.path(file).into_os_string().into_vec())?;
                (api.add_inotify)(e, ret, path.as_ptr(), mask, Some(on_record), slot)
            }
            Recipe::Pressure { resource, .. } => match resource {
                Resource::Memory => (api.add_memory_pressure)(e, ret, plain, slot),
                Resource::Cpu => (api.add_cpu_pressure)(e, ret, plain, slot),
                Resource::Io => (api.add_io_pressure)(e, ret, plain, slot),
            },
            Recipe::Post => (api.add_post)(e, ret, plain, slot),
            Recipe::Exit => (api.add_exit)(e, ret, plain, slot),
            // Without a handler, it ends the loop.
            Recipe::Defer => (api.add_defer)(e, ret, plain.filter(|_| !self.may_end()), slot),
            _ => unreachable!("C has no {recipe:?}"),
        };
        Ok(())
    }

    pub(super) fn change_in_c(&self, slot: Slot, change: Change) -> Result<()> {
        let (api, s) = (&C.source, self.c_source(Some(slot)));
        let take = || {
            self.take_one(&self.c.sources, Some(slot))
                .unwrap_or_default()
        };
        match change {
            Change::Enabled(mode) => _ = (api.set_enabled)(s, mode as c_int),
            Change::Priority(priority) => _ = (api.set_priority)(s, priority),
            Change::Ref => self.c.sources.borrow_mut().push((slot, (api.add_ref)(s))),
            Change::Unref => _ = (api.unref)(take()),
            Change::DisableUnref => _ = (api.disable_unref)(take()),
            Change::Floating(floating) => _ = (api.set_floating)(s, floating.into()),
            Change::Prepare(on) => _ = (api.set_prepare)(s, on.then_some(on_plain)),
            Change::ExitOnFailure(_) => _ = (api.set_exit_on_failure)(s, self.may_end().into()),
            Change::Ratelimit {
                window: Window::Micros(interval),
                burst,
                notify,
            } => {
                (api.set_ratelimit_expire_callback)(s, notify.then_some(on_plain));
                (api.set_ratelimit)(s, interval, burst);
            }
            Change::LeaveRatelimit => _ = (api.leave_ratelimit)(s),
            Change::IoEvents(events) => _ = (api.set_io_events)(s, events),
            Change::IoChannel(channel) if (api.get_io_fd_own)(s) == 1 => {
                let fd = self.outside.descriptor(channel)?;
                if (api.set_io_fd)(s, fd.as_raw_fd()) == 0 {
                    _ = fd.into_raw_fd();
                }
            }
            Change::IoChannel(channel) => {
                (api.set_io_fd)(s, self.outside.lend(channel, self.dice()));
            }
            Change::Time(When::Absolute(micros)) => _ = (api.set_time)(s, micros),
            Change::Time(When::Relative(micros)) => _ = (api.set_time_relative)(s, micros),
            Change::Accuracy(accuracy) => _ = (api.set_time_accuracy)(s, accuracy),
            Change::OwnProcess(own) => _ = (api.set_child_process_own)(s, own.into()),
            Change::SignalChild(signal) => _ = (api.send_child_signal)(s, signal, None, 0),
            Change::Describe | Change::Inspect => {
                // The new description may be the tail of the old one.
                let mut text = c"random".as_ptr();
                self.dice()
                    .pick(&[api.get_description, api.get_inotify_path])(
                    s, &mut text
                );
                // SAFETY: it is ours, or a string that the source keeps.
                let length = unsafe { CStr::from_ptr(text) }.count_bytes();
                let tail = text.wrapping_add(length.min(1));
                (api.set_description)(s, self.dice().pick(&[tail, tail, null()]));
            }
            // The rest are Rust's.
            _ => _ = get(api.get_io_revents, s),
        }
        Ok(())
    }

    /// Runs the next phase, or with `whole` an iteration unless one is under way.
    pub(super) fn drive_in_c(&self, whole: bool) -> Result<()> {
        let (api, e) = (&C.event, self.c_loop());
        match self.ev.state() {
            State::Armed => (api.wait)(e, 0),
            State::Pending => (api.dispatch)(e),
            _ if whole => (api.run)(e, 0),
            _ => (api.prepare)(e),
        };
        Ok(())
    }

    pub(super) fn control_in_c(&self, control: Control) {
        let (api, e) = (&C.event, self.c_loop());
        match control {
            Control::WrongPhases => {
                match self.dice().below(3) {
                    0 => (api.prepare)(e),
                    1 => (api.wait)(e, 0),
                    _ => (api.dispatch)(e),
                };
            }
            Control::GetFd => _ = (api.get_fd)(e),
            Control::SignalExit(on) => _ = (api.set_signal_exit)(e, on.into()),
            Control::RefLoop if e != Loop::default() => {
                self.c.loops.borrow_mut().push((api.add_ref)(e));
            }
            _ if !self.may_end() => {}
            Control::Exit(code) => _ = (api.exit)(e, code),
            Control::ExitOnIdle(on) => _ = (api.set_exit_on_idle)(e, on.into()),
            Control::ReleaseAll => self.c.release_all(),
            Control::UnrefLoop => {
                let held = self.c.loops.borrow_mut().pop();
                (api.unref)(held.unwrap_or_default());
            }
            // The rest are Rust's.
            _ => {}
        }
    }
}
