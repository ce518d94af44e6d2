//! Environment variables that a privileged program must not take from its caller.

use std::env;
use std::ffi::OsString;

/// Whether this program has privileges that whoever started it may lack: it is setuid or setgid,
/// or has file capabilities. That caller chose its environment, so no path in there can be trusted.
pub fn is_privileged() -> bool {
    // SAFETY: it takes only a number.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// The variable's value, unless the program [is privileged](is_privileged).
pub(crate) fn secure_variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|_| !is_privileged())
}
