//! Making a guest loop, and running it from its host.

use std::ffi::{c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::ptr::null_mut;

use super::functions::*;
use super::guest::{ARMED, FINISHED, Guest, HeldGuest, INITIAL, PENDING, Terms};
use crate::abi::{Answer, Errno, answer};

/// Makes a guest of `host`. A marker source in the guest tells us when that is freed.
pub(super) fn embed(host: HeldLoop, theirs: &'static Theirs, terms: Terms) -> Answer<HeldGuest> {
    // SAFETY: each call gets what `sd-event.h` asks for. The driver stays where it is until
    // the guest's loop frees the marker, and that removes every source which points to it.
    unsafe {
        let mut held = HeldGuest(theirs, null_mut());
        checked((theirs.sd_event_new)(&mut held.1))?;
        let fd = BorrowedFd::borrow_raw(checked((theirs.sd_event_get_fd)(held.1))?);
        let driver = Box::into_raw(Box::new(Driver {
            guest: Guest {
                theirs,
                inner: held.1,
                terms,
                host: host.0,
                watch: null_mut(),
            },
            turn: null_mut(),
            exit: null_mut(),
            fd: (fd.try_clone_to_owned()).map_err(|_| Errno(libc::EMFILE))?,
            _host: host,
        }));

        let mut marker = null_mut();
        let added = (theirs.sd_event_add_defer)(held.1, &mut marker, never_runs, driver.cast());
        checked(added).inspect_err(|_| on_guest_freed(driver.cast()))?;
        (theirs.sd_event_source_set_enabled)(marker, OFF);
        (theirs.sd_event_source_set_destroy_callback)(marker, on_guest_freed);
        (theirs.sd_event_source_set_floating)(marker, 1);
        (theirs.sd_event_source_unref)(marker);

        Driver::add_sources(driver)?;
        (*driver).guest.register();
        Ok(held)
    }
}

/// The host's sources that run a guest. It is their userdata.
struct Driver {
    guest: Guest,
    /// Runs the guest when it has work that its descriptor does not show.
    turn: *mut Source,
    exit: *mut Source,
    /// A duplicate, which is still open when the host stops watching it.
    fd: OwnedFd,
    _host: HeldLoop,
}

impl Driver {
    /// # Safety
    /// `this` is valid until it is dropped.
    unsafe fn add_sources(this: *mut Self) -> Answer<()> {
        // SAFETY: the caller's promise; dropping it removes the sources.
        unsafe {
            let (Guest { host, terms, .. }, data) = ((*this).guest, this.cast());
            let (watch, fd) = (&raw mut (*this).guest.watch, (*this).fd.as_raw_fd());
            let input = libc::EPOLLIN.cast_unsigned();
            checked(sd_event_add_io(host, watch, fd, input, on_readable, data))?;
            checked(sd_event_source_set_priority(*watch, terms.priority))?;
            checked(sd_event_source_set_prepare(*watch, on_prepare))?;
            checked(sd_event_add_defer(
                host,
                &raw mut (*this).turn,
                on_turn,
                data,
            ))?;
            checked(sd_event_source_set_enabled((*this).turn, OFF))?;
            checked(sd_event_add_exit(
                host,
                &raw mut (*this).exit,
                on_exit,
                data,
            ))?;
            checked(sd_event_source_set_priority(
                (*this).exit,
                terms.exit_priority,
            ))
            .map(drop)
        }
    }

    /// Runs `work` on the guest, and passes on to the host an exit that an object has asked for.
    ///
    /// # Safety
    /// `data` is a driver.
    unsafe fn drive(
        data: *mut c_void,
        work: impl FnOnce(&HeldGuest, &Self) -> Answer<()>,
    ) -> c_int {
        // SAFETY: the caller's promise. The driver lasts as long as the guest, which is held.
        let (guest, held) = unsafe {
            let guest = (*data.cast::<Self>()).guest;
            (guest, guest.hold())
        };
        answer(|| {
            if held.exit_code().is_none() {
                // SAFETY: as above.
                work(&held, unsafe { &*data.cast() })?;
            }
            // SAFETY: the driver holds the host.
            let exit = |code| checked(unsafe { sd_event_exit(guest.host, code) });
            held.exit_code().map_or(Ok(0), exit)
        })
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.guest.forget();
        for source in [self.guest.watch, self.turn, self.exit] {
            // SAFETY: it is null, or a reference that we own.
            unsafe { sd_event_source_disable_unref(source) };
        }
    }
}

/// Any of the host's handlers may have given an object something to send, so the guest prepares anew.
unsafe extern "C-unwind" fn on_prepare(watch: *mut Source, data: *mut c_void) -> c_int {
    let prepare = |guest: &HeldGuest, driver: &Driver| {
        guest.advance_if(ARMED)?;
        guest.advance_if(INITIAL)?;
        if guest.state() == PENDING {
            // The program may have changed the priority of a device monitor's source.
            let mut priority = 0;
            // SAFETY: the driver holds both sources.
            unsafe {
                checked(sd_event_source_get_priority(watch, &mut priority))?;
                checked(sd_event_source_set_priority(driver.turn, priority))?;
                checked(sd_event_source_set_enabled(driver.turn, ONESHOT))?;
            }
        }
        Ok(())
    };
    // SAFETY: that is the source's userdata.
    unsafe { Driver::drive(data, prepare) }
}

unsafe extern "C-unwind" fn on_readable(
    _: *mut Source,
    _: c_int,
    _: u32,
    data: *mut c_void,
) -> c_int {
    let run = |guest: &HeldGuest, driver: &Driver| {
        // SAFETY: the driver holds the source.
        checked(unsafe { sd_event_source_set_enabled(driver.turn, OFF) })?;
        [INITIAL, ARMED, PENDING]
            .into_iter()
            .try_for_each(|state| guest.advance_if(state))
    };
    // SAFETY: that is the source's userdata.
    unsafe { Driver::drive(data, run) }
}

unsafe extern "C-unwind" fn on_turn(_: *mut Source, data: *mut c_void) -> c_int {
    // SAFETY: the source's userdata is a driver, which holds the watch.
    unsafe {
        let watch = (*data.cast::<Driver>()).guest.watch;
        // The program may have turned a device monitor's source off.
        match sd_event_source_get_enabled(watch, null_mut()) {
            OFF => 0,
            _ => on_readable(watch, 0, 0, data),
        }
    }
}

/// Runs the guest's exit handlers, which flush and close its objects.
unsafe extern "C-unwind" fn on_exit(_: *mut Source, data: *mut c_void) -> c_int {
    // SAFETY: the source's userdata is a driver.
    let guest = unsafe { (*data.cast::<Driver>()).guest }.hold();
    answer(|| {
        // SAFETY: the loop is held.
        checked(unsafe { (guest.0.sd_event_exit)(guest.1, 0) })?;
        while guest.state() != FINISHED {
            guest.advance()?;
        }
        Ok(())
    })
}

unsafe extern "C-unwind" fn on_guest_freed(data: *mut c_void) {
    // SAFETY: the marker owns the driver, and is freed once.
    drop(unsafe { Box::from_raw(data.cast::<Driver>()) });
}

extern "C-unwind" fn never_runs(_: *mut TheirSource, _: *mut c_void) -> c_int {
    0
}
