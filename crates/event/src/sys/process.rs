//! Waiting for and signalling children, with the kernel's whole `siginfo_t`.

use std::cell::RefCell;
use std::mem::zeroed;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::{from_ref, null, null_mut};
use std::sync::{Arc, Weak};

use rustix::io::{Errno, Result, retry_on_intr};

use super::signal::SignalSet;
use super::{Uncancellable, checked};

/// What `waitid` reported. Invariant: it is a `SIGCHLD` record.
#[derive(Clone, Copy)]
pub(crate) struct WaitInfo(libc::siginfo_t);

impl WaitInfo {
    pub(crate) fn raw(&self) -> &libc::siginfo_t {
        &self.0
    }

    pub(crate) fn pid(&self) -> i32 {
        // SAFETY: a SIGCHLD record has this field.
        unsafe { self.0.si_pid() }
    }

    pub(crate) fn status(&self) -> i32 {
        // SAFETY: a SIGCHLD record has this field.
        unsafe { self.0.si_status() }
    }
}

/// `waitid` on a pidfd; `None` if `WNOHANG` found nothing.
pub(crate) fn wait(pidfd: RawFd, options: i32) -> Result<Option<WaitInfo>> {
    // SAFETY: all zeros is a valid `siginfo_t`.
    let mut info = WaitInfo(unsafe { zeroed() });
    // A child made by `clone` need not end with `SIGCHLD`.
    let options = options | libc::__WALL;
    let _uncancellable = Uncancellable::begin();
    retry_on_intr(|| {
        // SAFETY: `info` is valid for writing.
        checked(unsafe { libc::waitid(libc::P_PIDFD, pidfd as libc::id_t, &mut info.0, options) })
    })?;
    Ok((info.pid() != 0).then_some(info))
}

pub(crate) fn send_signal(pidfd: RawFd, signal: i32, info: Option<&libc::siginfo_t>) -> Result<()> {
    let info = info.map_or(null(), from_ref);
    // SAFETY: `info` is null or valid, and the kernel only reads it.
    checked(unsafe { libc::syscall(libc::SYS_pidfd_send_signal, pidfd, signal, info, 0) }).map(drop)
}

/// The pid behind a pidfd, on kernels from 6.13 on.
pub(crate) fn pid_by_ioctl(pidfd: BorrowedFd<'_>) -> Result<u32> {
    const PIDFS: u32 = 0x5049_4446;
    /// The first, 64-byte version of the kernel's `struct pidfd_info`.
    #[repr(C)]
    #[derive(Default)]
    struct Info {
        mask: u64,
        cgroup: u64,
        pid: u32,
        rest: [u32; 11],
    }
    if rustix::fs::fstatfs(pidfd)?.f_type as u32 != PIDFS {
        return Err(Errno::NOTTY);
    }
    let request = rustix::ioctl::opcode::read_write::<Info>(0xff, 11);
    let mut info = Info {
        mask: 1,
        ..Info::default()
    };
    // SAFETY: a pidfd keeps to the size in the request, which is that of `info`.
    checked(unsafe { libc::ioctl(pidfd.as_raw_fd(), request as _, &mut info) })?;
    Ok(info.pid)
}

/// Whether the kernel reaps this process's children by itself.
pub(crate) fn children_are_auto_reaped() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and a null new action changes nothing.
    let action = unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(libc::SIGCHLD, null(), &mut action);
        action
    };
    action.sa_sigaction == libc::SIG_IGN || action.sa_flags & libc::SA_NOCLDWAIT != 0
}

/// Makes `command`'s processes start with no signal blocked, instead of inheriting
/// the calling thread's mask. Call it on the thread that starts them.
///
/// A process with `SIGTERM` blocked cannot be asked to end.
/// [`EventLoop::spawn`](crate::EventLoop::spawn) does this by itself.
pub fn unblock_signals_in(command: &mut Command) {
    // A hook rules out the fast `posix_spawn`, so add one only if it has work to do.
    if SignalSet::blocked() == SignalSet::EMPTY {
        return;
    }
    let Some(token) = first_hook_of(command) else {
        return;
    };
    let none = SignalSet::EMPTY.to_libc();
    // SAFETY: the hook makes one async-signal-safe call, on a set that it owns.
    unsafe {
        command.pre_exec(move || {
            let _owned = &token;
            libc::sigprocmask(libc::SIG_SETMASK, &none, null_mut());
            Ok(())
        });
    }
}

/// A token for a new hook to own, or `None` if `command` has its hook already.
///
/// Hooks can be neither listed nor removed, so a reused command would gather them without end.
/// A command is known by where its program's name is stored, which stays put when the command
/// moves. Its entry lapses when it drops the hook, and with that the token.
fn first_hook_of(command: &Command) -> Option<Arc<()>> {
    thread_local! {
        static HOOKED: RefCell<Vec<(*const u8, Weak<()>)>> = const { RefCell::new(Vec::new()) };
    }
    let name = command.get_program().as_encoded_bytes().as_ptr();
    let token = Arc::new(());
    let is_first = HOOKED.try_with(|hooked| {
        let mut hooked = hooked.borrow_mut();
        hooked.retain(|(_, token)| token.strong_count() > 0);
        let is_first = hooked.iter().all(|&(known, _)| known != name);
        if is_first {
            hooked.push((name, Arc::downgrade(&token)));
        }
        is_first
    });
    is_first.unwrap_or(true).then_some(token)
}
