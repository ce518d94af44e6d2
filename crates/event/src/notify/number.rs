//! Numbers as libsystemd reads them.

use std::num::IntErrorKind::PosOverflow;

use rustix::io::{Errno, Result};

/// Reads a number in C's notation, or after `0b` or `0o`. One that `T` cannot hold is `ERANGE`.
pub(super) fn parse<T: TryFrom<i128>>(text: &[u8]) -> Result<T> {
    let (sign, unsigned) = match text.trim_ascii_start() {
        [b'-', rest @ ..] => (-1, rest),
        [b'+', rest @ ..] | rest => (1, rest),
    };
    let (radix, digits) = match unsigned {
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        [b'0', b'o' | b'O', digits @ ..] => (8, digits),
        [b'0', b'b' | b'B', digits @ ..] => (2, digits),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let digits = str::from_utf8(digits).map_err(|_| Errno::INVAL)?;
    match u64::from_str_radix(digits, radix) {
        Ok(size) if !digits.starts_with('+') => {
            T::try_from(sign * i128::from(size)).map_err(|_| Errno::RANGE)
        }
        Err(error) if *error.kind() == PosOverflow => Err(Errno::RANGE),
        _ => Err(Errno::INVAL),
    }
}
