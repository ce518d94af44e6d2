//! The checks for what is not a socket.

use std::ffi::{CStr, c_int};
use std::mem::zeroed;

use rustix::fs::{Access, FileType, Stat, access, fstat, stat};
use rustix::io::{Errno, Result};

use crate::abi::{Descriptor, Text, answer, checked};

#[unsafe(no_mangle)]
extern "C" fn sd_is_fifo(fd: Descriptor, path: Text) -> c_int {
    answer(|| {
        let file = fstat(fd.get()?)?;
        Ok(kind(&file) == FileType::Fifo && is_at(path.get(), |other| is_same(&file, other))?)
    })
}

/// The files in `/proc` and `/sys` are regular ones, so all of those count, as in libsystemd.
#[unsafe(no_mangle)]
extern "C" fn sd_is_special(fd: Descriptor, path: Text) -> c_int {
    answer(|| {
        let file = fstat(fd.get()?)?;
        match kind(&file) {
            FileType::RegularFile => is_at(path.get(), |other| is_same(&file, other)),
            FileType::CharacterDevice => is_at(path.get(), |other| {
                kind(other) == FileType::CharacterDevice && other.st_rdev == file.st_rdev
            }),
            _ => Ok(false),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_is_mq(fd: Descriptor, name: Text) -> c_int {
    answer(|| {
        let file = fstat(fd.get()?)?;
        // SAFETY: the struct holds only numbers, and outlives the call.
        match checked(unsafe { libc::mq_getattr(fd.0, &mut zeroed()) }) {
            Err(Errno::BADF) => return Ok(false),
            result => result?,
        }
        match name.get().map(CStr::to_bytes) {
            None => Ok(true),
            Some(name @ [b'/', ..]) => Ok(is_same(&file, &stat([b"/dev/mqueue", name].concat())?)),
            Some(_) => Err(Errno::INVAL),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_booted() -> c_int {
    answer(|| match access(c"/run/systemd/system/", Access::EXISTS) {
        Err(Errno::NOENT) => Ok(false),
        result => result.map(|()| true),
    })
}

/// Whether what `path` leads to `matches`. Without a path, anything does.
fn is_at(path: Option<&CStr>, matches: impl FnOnce(&Stat) -> bool) -> Result<bool> {
    match path.map(stat).transpose() {
        Err(Errno::NOENT | Errno::NOTDIR) => Ok(false),
        found => Ok(found?.as_ref().is_none_or(matches)),
    }
}

pub(crate) fn kind(file: &Stat) -> FileType {
    FileType::from_raw_mode(file.st_mode)
}

fn is_same(one: &Stat, other: &Stat) -> bool {
    (one.st_dev, one.st_ino) == (other.st_dev, other.st_ino)
}
