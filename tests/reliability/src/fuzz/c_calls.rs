//! Random calls through the C functions. They keep to the header's one rule: a
//! pointer is used only while the program has a reference, or inside its callback.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_int};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::ffi::OsStringExt;
use std::ptr::{null, null_mut};
use std::rc::Rc;

use anyhow::{Result, ensure};
use sdevent::{EventLoop, LoopHandle};
use sdevent_capi::SharedLoop;

use super::world::World;
use crate::c_api::*;

/// The program's references, one entry for each.
#[derive(Default)]
pub(super) struct CSide {
    loops: RefCell<Vec<Loop>>,
    sources: RefCell<Vec<Source>>,
    /// The source whose callback is running.
    running: Cell<Option<Source>>,
}

thread_local! {
    /// For the callbacks of sources whose userdata is null.
    static WORLD: RefCell<std::rc::Weak<World>> = const { RefCell::new(std::rc::Weak::new()) };
}

impl CSide {
    /// Borrows Rust's loop, or makes one.
    pub(super) fn new(owner: Option<&EventLoop>, as_default: bool) -> Result<(Self, LoopHandle)> {
        let mut e = null_mut();
        // SAFETY: `e` is valid for writing, and then a live loop.
        let shared = unsafe {
            let made = match owner {
                Some(owner) => return Ok(Self::holding(&SharedLoop::new(owner))),
                None if as_default => sd_event_default(&mut e) == 1,
                None => sd_event_new(&mut e) == 0,
            };
            ensure!(made, "no new loop");
            let shared = SharedLoop::from_ptr(e.cast())?;
            sd_event_unref(e);
            shared
        };
        Ok(Self::holding(&shared))
    }

    fn holding(shared: &SharedLoop) -> (Self, LoopHandle) {
        let this = Self::default();
        // SAFETY: the loop is live.
        this.loops
            .borrow_mut()
            .push(unsafe { sd_event_ref(shared.as_ptr().cast()) });
        (this, shared.handle())
    }

    pub(super) fn release_all(&self) {
        // SAFETY: each entry is one reference.
        unsafe {
            self.loops
                .take()
                .into_iter()
                .for_each(|e| _ = sd_event_unref(e));
            self.sources
                .take()
                .into_iter()
                .for_each(|s| _ = sd_event_source_unref(s));
        }
    }
}

extern "C" fn on_plain(source: Source, _: Userdata) -> c_int {
    let world = WORLD
        .with_borrow(std::rc::Weak::upgrade)
        .expect("a program is running");
    world.c.running.set(Some(source));
    world.run_as_handler();
    if world.may_end() && world.one_in(4) {
        world.c.release_all();
    }
    world.c.running.set(None);
    // SAFETY: a source outlives its callback, whatever that did.
    unsafe { sd_event_source_get_userdata(source) };
    if world.one_in(16) { -libc::EIO } else { 0 }
}

extern "C" fn on_io(source: Source, _: c_int, _: u32, userdata: Userdata) -> c_int {
    on_plain(source, userdata)
}

extern "C" fn on_time(source: Source, _: u64, userdata: Userdata) -> c_int {
    on_plain(source, userdata)
}

extern "C" fn on_record<T: Copy>(source: Source, record: &T, userdata: Userdata) -> c_int {
    let code = on_plain(source, userdata);
    // The record too must outlive the callback.
    std::hint::black_box(*record);
    code
}

/// Its source's userdata is a count on the world, so a call too many or too few shows.
extern "C" fn on_destroy(userdata: Userdata) {
    // SAFETY: the count was taken when this callback was set.
    unsafe { Rc::from_raw(userdata.cast::<World>()) }.run_as_callback();
}

impl World {
    fn c_source(&self) -> Source {
        let sources = self.c.sources.borrow();
        let held = sources
            .get(self.below(sources.len() + 1))
            .or(sources.last())
            .copied();
        self.c
            .running
            .get()
            .filter(|_| self.one_in(2))
            .or(held)
            .unwrap_or(null_mut())
    }

    fn c_loop(&self) -> Loop {
        let held = self.c.loops.borrow().last().copied();
        // SAFETY: the source is null or live.
        held.unwrap_or_else(|| unsafe { sd_event_source_get_event(self.c_source()) })
    }

    pub(super) fn add_in_c(self: &Rc<Self>) {
        WORLD.set(Rc::downgrade(self));
        let mut source = null_mut();
        let ret = if self.one_in(self.floating_odds) {
            null_mut()
        } else {
            &raw mut source
        };
        let (e, userdata) = (self.c_loop(), Rc::as_ptr(self).cast_mut().cast());
        // SAFETY: the loop is null or live, and each handler has its kind's type.
        unsafe {
            match self.below(14) {
                0 => sd_event_add_io(
                    e,
                    ret,
                    self.lent_descriptor(),
                    self.events().bits(),
                    Some(on_io),
                    userdata,
                ),
                1 => {
                    let Ok(fd) = self.descriptor() else { return };
                    let added = sd_event_add_io(
                        e,
                        &mut source,
                        fd.as_raw_fd(),
                        self.events().bits(),
                        Some(on_io),
                        userdata,
                    );
                    if added == 0 && sd_event_source_set_io_fd_own(source, 1) == 0 {
                        _ = fd.into_raw_fd();
                    }
                    added
                }
                2..5 => sd_event_add_time_relative(
                    e,
                    ret,
                    self.pick(&[0, 1, 7, 99]),
                    self.micros(),
                    self.micros(),
                    Some(on_time),
                    userdata,
                ),
                5 => sd_event_add_signal(
                    e,
                    ret,
                    self.signal().as_raw() | self.pick(&[0, SIGNAL_PROCMASK]),
                    Some(on_record),
                    userdata,
                ),
                6 if self.one_in(2) => match (self.child(), self.child_events().bits()) {
                    (Ok((pid, _)), options) if self.one_in(2) => {
                        sd_event_add_child(e, ret, pid as c_int, options, Some(on_record), userdata)
                    }
                    (child, options) => sd_event_add_child_pidfd(
                        e,
                        ret,
                        child.map_or(-1, |it| it.1),
                        options,
                        Some(on_record),
                        userdata,
                    ),
                },
                7 | 8 => {
                    let path =
                        CString::new(self.path().into_os_string().into_vec()).unwrap_or_default();
                    sd_event_add_inotify(
                        e,
                        ret,
                        path.as_ptr(),
                        self.inotify_mask().bits(),
                        Some(on_record),
                        userdata,
                    )
                }
                9 => sd_event_add_memory_pressure(e, ret, Some(on_plain), userdata),
                10 => sd_event_add_post(e, ret, Some(on_plain), userdata),
                11 => sd_event_add_exit(e, ret, Some(on_plain), userdata),
                _ => sd_event_add_defer(
                    e,
                    ret,
                    Some(on_plain as _).filter(|_| !self.may_end()),
                    userdata,
                ),
            };
            if source.is_null() {
                return;
            }
            if self.one_in(2) && sd_event_source_set_destroy_callback(source, Some(on_destroy)) == 0
            {
                std::mem::forget(Rc::clone(self));
            }
        }
        self.c.sources.borrow_mut().push(source);
    }

    pub(super) fn change_in_c(self: &Rc<Self>) {
        let (s, hook) = (
            self.c_source(),
            self.pick(&[None, Some(on_plain as _), Some(on_plain as _)]),
        );
        let take = || self.take_one(&self.c.sources).unwrap_or(null_mut());
        // SAFETY: the source is null or live, and only references that the program has are given up.
        unsafe {
            match self.below(22) {
                0..4 => _ = sd_event_source_set_enabled(s, self.pick(&[-1, 0, 1, 1])),
                4 | 5 => _ = sd_event_source_set_priority(s, self.priority()),
                6 | 7 => _ = sd_event_source_unref(take()),
                8 => _ = sd_event_source_disable_unref(take()),
                9 => {
                    let position = self.c.sources.borrow().iter().position(|&held| held == s);
                    let given_up =
                        position.map(|position| self.c.sources.borrow_mut().swap_remove(position));
                    sd_event_source_unref(given_up.unwrap_or(null_mut()));
                }
                10 => self.c.sources.borrow_mut().push(sd_event_source_ref(s)),
                11 | 12 => _ = sd_event_source_set_floating(s, self.pick(&[0, 1, 1])),
                13 => _ = sd_event_source_set_prepare(s, hook),
                14 => _ = sd_event_source_set_ratelimit(s, self.micros(), self.below(3) as u32),
                15 if self.one_in(2) => _ = sd_event_source_leave_ratelimit(s),
                15 => _ = sd_event_source_set_ratelimit_expire_callback(s, hook),
                16 => _ = sd_event_source_set_exit_on_failure(s, self.may_end().into()),
                17 => {
                    // The new description may be the tail of the old one.
                    let mut text = c"random".as_ptr();
                    let get = self.pick(&[
                        sd_event_source_get_description,
                        sd_event_source_get_inotify_path,
                    ]);
                    get(s, &mut text);
                    let tail = text.add(CStr::from_ptr(text).count_bytes().min(1));
                    sd_event_source_set_description(s, self.pick(&[tail, tail, null()]));
                }
                18 if sd_event_source_get_io_fd_own(s) == 1 => {
                    let swapped = self
                        .descriptor()
                        .ok()
                        .filter(|fd| sd_event_source_set_io_fd(s, fd.as_raw_fd()) == 0);
                    _ = swapped.map(IntoRawFd::into_raw_fd);
                }
                18 => _ = sd_event_source_set_io_fd(s, self.lent_descriptor()),
                19 => _ = sd_event_source_set_io_events(s, self.events().bits()),
                20 => _ = sd_event_source_set_child_process_own(s, 1),
                _ => _ = sd_event_source_set_time_relative(s, self.micros()),
            }
        }
    }

    pub(super) fn drive_in_c(self: &Rc<Self>) {
        let e = self.c_loop();
        // SAFETY: the loop is null or live, and only references that the program has are given up.
        unsafe {
            match self.below(24) {
                0 | 1 => _ = sd_event_prepare(e),
                2 if self.one_in(2) => _ = sd_event_get_fd(e),
                2 => _ = sd_event_set_signal_exit(e, self.one_in(2).into()),
                3 if self.may_end() => _ = sd_event_exit(e, 0),
                3 if self.may_end() => self.c.release_all(),
                4 if self.one_in(4) && !e.is_null() => {
                    self.c.loops.borrow_mut().push(sd_event_ref(e))
                }
                5..9 if self.may_end() => {
                    _ = sd_event_unref(self.take_one(&self.c.loops).unwrap_or(null_mut()))
                }
                _ => match self.ev.state() {
                    sdevent::State::Armed => _ = sd_event_wait(e, 0),
                    sdevent::State::Pending => _ = sd_event_dispatch(e),
                    _ => _ = sd_event_run(e, 0),
                },
            }
        }
    }
}
