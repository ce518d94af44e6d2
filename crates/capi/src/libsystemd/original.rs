//! libsystemd's originals of the functions that we define, and whose sd-event they call.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;
use std::sync::OnceLock;

use super::functions::{HeldLoop, Loop, Object, Theirs, checked, sd_event_default};
use super::library::Library;
use crate::abi::{Answer, Errno};

/// One of libsystemd's functions, looked up at first use.
pub(super) struct Original<F> {
    name: &'static CStr,
    found: OnceLock<(Library, F)>,
    own_sd_event: OnceLock<Option<Box<Theirs>>>,
}

impl<F: Copy> Original<F> {
    /// # Safety
    /// `F` is the type of a pointer to the function `name`.
    pub(super) const unsafe fn named(name: &'static CStr) -> Self {
        Self {
            name,
            found: OnceLock::new(),
            own_sd_event: OnceLock::new(),
        }
    }

    pub(super) fn get(&self) -> Answer<F> {
        Ok(self.find()?.1)
    }

    /// The library's own sd-event, if this function calls that and not ours.
    pub(super) fn own_sd_event(&self) -> Answer<Option<&Theirs>> {
        let theirs = remember(&self.own_sd_event, || {
            let (library, _) = self.find()?;
            let theirs =
                binds_its_own_calls(library)?.then(|| Theirs::find_in(library).map(Box::new));
            theirs.transpose()
        });
        theirs.map(Option::as_deref)
    }

    fn find(&self) -> Answer<(Library, F)> {
        let found = remember(&self.found, || {
            let library = Library::with(self.name)?;
            // SAFETY: the promise made to `named`.
            Ok((library, unsafe { library.function(self.name)? }))
        });
        found.copied()
    }
}

/// No lock is held during `make`, which takes the loader's. A failure is not remembered.
fn remember<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Answer<T>) -> Answer<&T> {
    if let Some(known) = cell.get() {
        return Ok(known);
    }
    let made = make()?;
    Ok(cell.get_or_init(|| made))
}

/// No flag in the file tells, so this attaches a bus to the default loop and sees whose that is.
fn binds_its_own_calls(library: Library) -> Answer<bool> {
    // SAFETY: these are the functions' types in `sd-bus.h`. The bus is ours alone and never starts.
    unsafe {
        let new: unsafe extern "C" fn(*mut *mut Object) -> c_int =
            library.function(c"sd_bus_new")?;
        let attach: unsafe extern "C" fn(*mut Object, *mut Loop, c_int) -> c_int =
            library.function(c"sd_bus_attach_event")?;
        let get_event: unsafe extern "C" fn(*mut Object) -> *mut Loop =
            library.function(c"sd_bus_get_event")?;
        let unref: unsafe extern "C" fn(*mut Object) -> *mut Object =
            library.function(c"sd_bus_unref")?;

        let mut bus = null_mut();
        checked(new(&mut bus))?;
        let verdict = match checked(attach(bus, null_mut(), 0)) {
            Ok(_) if sd_event_default(null_mut()) == 0 => Ok(true),
            Ok(_) => HeldLoop::of(null_mut()).map(|ours| ours.0 != get_event(bus)),
            // It met our default loop, which has finished or was inherited through a fork.
            Err(Errno(libc::ESTALE | libc::ECHILD | libc::EINVAL)) => Ok(false),
            Err(errno) => Err(errno),
        };
        unref(bus);
        verdict
    }
}
