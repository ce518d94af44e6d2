//! A number for a process that is not reused: the inode of its pidfd.

use std::ffi::{c_int, c_uint};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use rustix::fs::{fstat, fstatfs};
use rustix::io::{Errno, Result};
use rustix::process::{PidfdFlags, getpid, pidfd_open};

use crate::abi::{Descriptor, answer, checked};

#[unsafe(no_mangle)]
extern "C" fn sd_pidfd_get_inode_id(
    pidfd: Descriptor,
    ret: Option<&mut MaybeUninit<u64>>,
) -> c_int {
    answer(|| {
        let pidfd = pidfd.get()?;
        if !is_on_pidfs(pidfd)? {
            // Before Linux 6.9 no pidfd is, not even our own.
            own_inode_id()?;
            return Err(Errno::BADF);
        }
        let id = inode_id(pidfd)?;
        if let Some(ret) = ret {
            ret.write(id);
        }
        Ok(0)
    })
}

pub(crate) fn own_inode_id() -> Result<u64> {
    let pidfd = pidfd_open(getpid(), PidfdFlags::empty())?;
    if !is_on_pidfs(pidfd.as_fd())? {
        return Err(Errno::OPNOTSUPP);
    }
    inode_id(pidfd.as_fd())
}

fn is_on_pidfs(fd: BorrowedFd<'_>) -> Result<bool> {
    const PIDFS: u32 = 0x5049_4446;
    Ok(fstatfs(fd)?.f_type as u32 == PIDFS)
}

fn inode_id(pidfd: BorrowedFd<'_>) -> Result<u64> {
    if cfg!(target_pointer_width = "64") {
        return Ok(fstat(pidfd)?.st_ino);
    }
    // A 32-bit kernel's inode numbers wrap, but from Linux 6.14 the file's handle has all 64 bits.
    #[repr(C)]
    struct Handle {
        size: c_uint,
        kind: c_int,
        id: u64,
    }
    let (size, kind, id) = (size_of::<u64>() as c_uint, 0, 0);
    let (mut handle, mut mount) = (Handle { size, kind, id }, 0 as c_int);
    // SAFETY: the handle has the room that it states, and all three pointers outlive the call.
    checked(unsafe {
        libc::syscall(
            libc::SYS_name_to_handle_at,
            pidfd.as_raw_fd(),
            c"".as_ptr(),
            &raw mut handle,
            &raw mut mount,
            libc::AT_EMPTY_PATH,
        )
    } as c_int)?;
    Ok(handle.id)
}
