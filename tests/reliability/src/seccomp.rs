//! Filtering this thread's system calls.

use std::io;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};
use syscalls::Sysno;

/// Makes the kernel answer `calls` with the action `listed`, and all others
/// with `otherwise`, in this thread and whatever it starts. Returns what
/// `seccomp` does, which `flags` can make a descriptor.
pub(crate) fn install(
    calls: &[Sysno],
    listed: u32,
    otherwise: u32,
    flags: libc::c_ulong,
) -> io::Result<i32> {
    let step = |code: u32, skip_if_false, k| sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k,
    };
    let mut steps = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for call in calls {
        steps.push(step(BPF_JMP | BPF_JEQ | BPF_K, 1, call.id() as u32));
        steps.push(step(BPF_RET | BPF_K, 0, listed));
    }
    steps.push(step(BPF_RET | BPF_K, 0, otherwise));
    let program = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: the kernel copies the program, which is valid for the call.
    match unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &program,
        )
    } {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result as i32),
    }
}
