//! The numbers that the service manager passes in the environment.

use std::env;
use std::os::unix::ffi::OsStrExt;

use rustix::io::Errno;

use super::number;

/// A variable whose value makes no sense.
#[derive(Debug, Clone, Copy)]
pub struct BadVariable {
    /// The variable.
    pub name: &'static str,
    /// `ERANGE` or `EINVAL`.
    pub errno: Errno,
}

impl From<BadVariable> for Errno {
    fn from(variable: BadVariable) -> Self {
        variable.errno
    }
}

/// The number in the variable `name`, if that is set.
///
/// # Errors
/// `ERANGE` if `T` cannot hold it, and `EINVAL` if it is no number.
pub fn number_in<T: TryFrom<i128>>(name: &'static str) -> Result<Option<T>, BadVariable> {
    let number = env::var_os(name).map(|text| number::parse(text.as_bytes()));
    number
        .transpose()
        .map_err(|errno| BadVariable { name, errno })
}

/// Whether the process id in the variable `name` is ours, if that is set.
///
/// # Errors
/// Those of [`number_in`], and `ERANGE` unless it is positive.
pub fn names_this_process(name: &'static str) -> Result<Option<bool>, BadVariable> {
    match number_in::<i32>(name)? {
        Some(..=0) => Err(BadVariable {
            name,
            errno: Errno::RANGE,
        }),
        pid => Ok(pid.map(|pid| pid.cast_unsigned() == std::process::id())),
    }
}

/// The watchdog's timeout in microseconds, if the manager expects pings from this process.
///
/// # Errors
/// If `$WATCHDOG_USEC` or `$WATCHDOG_PID` is malformed.
pub fn watchdog_timeout() -> Result<Option<u64>, BadVariable> {
    let name = "WATCHDOG_USEC";
    match number_in(name)? {
        None => Ok(None),
        Some(0 | u64::MAX) => Err(BadVariable {
            name,
            errno: Errno::INVAL,
        }),
        Some(timeout) => {
            let is_ours = names_this_process("WATCHDOG_PID")?.unwrap_or(true);
            Ok(is_ours.then_some(timeout))
        }
    }
}
