//! Finding libsystemd in the process, without loading it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::{transmute, transmute_copy, zeroed};
use std::ptr::NonNull;

use crate::abi::{Answer, Errno};

const MISSING: Errno = Errno(libc::ENOSYS);

/// A function's name as a C string.
macro_rules! c_name {
    ($name:ident) => {
        const {
            match std::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => unreachable!(),
            }
        }
    };
}
pub(super) use c_name;

/// A shared library, which stays loaded from now on.
#[derive(Clone, Copy)]
pub(super) struct Library(NonNull<c_void>);

// SAFETY: any thread may pass a handle to `dlsym`.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// The library whose `function` the program would call if we did not define it.
    pub(super) fn with(function: &CStr) -> Answer<Self> {
        let next = find(libc::RTLD_NEXT, function).and_then(Self::holding);
        // What only a plugin needs is not on the search path.
        let by_name = [c"libsystemd.so.0", c"libelogind.so.0"].into_iter();
        let mut by_name = by_name.filter_map(Self::named);
        next.or_else(|| by_name.find(|library| find(library.0.as_ptr(), function).is_some()))
            .ok_or(MISSING)
    }

    /// The library's own function of this name.
    ///
    /// # Safety
    /// `F` is the type of a pointer to that function.
    pub(super) unsafe fn function<F>(self, name: &CStr) -> Answer<F> {
        let address = find(self.0.as_ptr(), name).ok_or(MISSING)?;
        // SAFETY: the caller's promise.
        Ok(unsafe { transmute_copy(&address) })
    }

    fn holding(address: NonNull<c_void>) -> Option<Self> {
        // SAFETY: the struct holds only pointers, and on success its file name is a C string.
        unsafe {
            let mut place: libc::Dl_info = zeroed();
            (libc::dladdr(address.as_ptr(), &mut place) != 0)
                .then(|| Self::named(CStr::from_ptr(place.dli_fname)))?
        }
    }

    fn named(file: &CStr) -> Option<Self> {
        type Open = unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void;
        // To name `dlopen` would make the linker warn about every static program.
        let open = find(libc::RTLD_DEFAULT, c"dlopen")?;
        // SAFETY: that is its type, and with these flags it loads nothing and runs nothing.
        let handle = unsafe {
            transmute::<NonNull<c_void>, Open>(open)(
                file.as_ptr(),
                libc::RTLD_LAZY | libc::RTLD_NOLOAD,
            )
        };
        NonNull::new(handle).map(Self)
    }
}

fn find(handle: *mut c_void, name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the handle is one of the special ones, or from `dlopen` and never closed.
    NonNull::new(unsafe { libc::dlsym(handle, name.as_ptr()) })
}
