//! Saying so, when the library is loaded, if libsystemd's sd-event hides ours.

use std::ffi::{CStr, c_void};
use std::io::{Write, stderr};
use std::mem::zeroed;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = warn_if_hidden;

extern "C" fn warn_if_hidden() {
    // Linked statically, our functions are their callers' own.
    if !file_holding(ON_LOAD as *const c_void).is_some_and(|own| own.starts_with(b"libsdevent.so"))
    {
        return;
    }
    // SAFETY: it only looks a name up.
    let first = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"sd_event_new".as_ptr()) };
    let is_theirs =
        |file: &&[u8]| file.starts_with(b"libsystemd") || file.starts_with(b"libelogind");
    if let Some(file) = file_holding(first).filter(is_theirs) {
        let advice = b" was loaded first, so its sd-event is used and libsdevent is not. \
            Link with -lsdevent before -lsystemd, or put libsdevent in LD_PRELOAD.\n";
        let _ = stderr().write_all(&[b"sdevent: ", file, advice].concat());
    }
}

/// The name of the loaded file, without its folder.
fn file_holding<'a>(address: *const c_void) -> Option<&'a [u8]> {
    // SAFETY: the struct holds only pointers. Its file name is null or a C string, which stays
    // while the loader runs constructors.
    let path = unsafe {
        let mut place: libc::Dl_info = zeroed();
        libc::dladdr(address, &mut place);
        (!place.dli_fname.is_null()).then(|| CStr::from_ptr(place.dli_fname))?
    };
    path.to_bytes().rsplit(|&byte| byte == b'/').next()
}
