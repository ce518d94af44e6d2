//! Socket activation: the descriptors that the service manager passes, and their names.

use std::env;
use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;

use rustix::io::{Errno, FdFlags, Result, fcntl_setfd};
use sdevent::notify::{names_this_process, number_in};

use crate::abi::{Descriptor, answer_and_unset};
use crate::pidfd::own_inode_id;

const FIRST_FD: c_int = 3;

const VARIABLES: &[&CStr] = &[
    c"LISTEN_PID",
    c"LISTEN_PIDFDID",
    c"LISTEN_FDS",
    c"LISTEN_FDNAMES",
];

#[unsafe(no_mangle)]
extern "C" fn sd_listen_fds(unset: c_int) -> c_int {
    answer_and_unset(unset, VARIABLES, take_over)
}

#[unsafe(no_mangle)]
extern "C" fn sd_listen_fds_with_names(
    unset: c_int,
    ret: Option<&mut MaybeUninit<*mut *mut c_char>>,
) -> c_int {
    answer_and_unset(unset, VARIABLES, || {
        let count = take_over()?;
        if let Some(ret) = ret.filter(|_| count > 0) {
            ret.write(allocate_for_c(&names(count as usize)?)?);
        }
        Ok(count)
    })
}

/// Keeps the descriptors from programs that this one starts, and counts them.
fn take_over() -> Result<c_int> {
    if !are_for_this_process()? {
        return Ok(0);
    }
    let Some(count) = number_in::<c_int>("LISTEN_FDS")? else {
        return Ok(0);
    };
    let end = FIRST_FD.checked_add(count).filter(|_| count > 0);
    for fd in FIRST_FD..end.ok_or(Errno::INVAL)? {
        fcntl_setfd(Descriptor(fd).get()?, FdFlags::CLOEXEC)?;
    }
    Ok(count)
}

/// A process id can be reused, so a newer manager names the pidfd's inode as well.
fn are_for_this_process() -> Result<bool> {
    Ok(names_this_process("LISTEN_PID")? == Some(true)
        && number_in::<u64>("LISTEN_PIDFDID")?
            .is_none_or(|named| own_inode_id().ok().is_none_or(|own| own == named)))
}

/// Colons separate the names, and a backslash makes the next byte an ordinary one.
fn names(count: usize) -> Result<Vec<Vec<u8>>> {
    let Some(list) = env::var_os("LISTEN_FDNAMES") else {
        return Ok(vec![b"unknown".to_vec(); count]);
    };
    let (mut names, mut name) = (Vec::new(), Vec::new());
    let mut bytes = list.as_bytes().iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b':' => names.push(std::mem::take(&mut name)),
            b'\\' => name.push(*bytes.next().ok_or(Errno::INVAL)?),
            _ => name.push(*byte),
        }
    }
    names.push(name);
    (names.len() == count).then_some(names).ok_or(Errno::INVAL)
}

/// A null-terminated array of strings, all of which C can `free`.
fn allocate_for_c(names: &[Vec<u8>]) -> Result<*mut *mut c_char> {
    // SAFETY: the array has a zeroed entry for each name and one more, and each copy has room for
    // its name and a terminator. After a failure, only what was allocated here is freed.
    unsafe {
        let array: *mut *mut c_char = libc::calloc(names.len() + 1, size_of::<usize>()).cast();
        if array.is_null() {
            return Err(Errno::NOMEM);
        }
        for (index, name) in names.iter().enumerate() {
            let copy = libc::calloc(name.len() + 1, 1).cast::<c_char>();
            if copy.is_null() {
                (0..index).for_each(|earlier| libc::free(array.add(earlier).read().cast()));
                libc::free(array.cast());
                return Err(Errno::NOMEM);
            }
            copy.copy_from(name.as_ptr().cast(), name.len());
            array.add(index).write(copy);
        }
        Ok(array)
    }
}
