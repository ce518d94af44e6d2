//! Every system call that the library makes, and the errors of its manual page (man-pages 6.03).

/// Calls that share a manual page, and its errors, separated by spaces.
const PAGES: &[(&str, &str)] = &[
    (
        "accept4",
        "EAGAIN EBADF ECONNABORTED EFAULT EINTR EINVAL EMFILE ENFILE ENOBUFS ENOMEM ENOTSOCK \
         EOPNOTSUPP EPERM EPROTO",
    ),
    (
        "clone clone3 fork vfork",
        "EAGAIN EINVAL ENOMEM ENOSPC EPERM",
    ),
    (
        "connect",
        "EACCES EADDRINUSE EADDRNOTAVAIL EAFNOSUPPORT EAGAIN EALREADY EBADF ECONNREFUSED EFAULT \
         EINPROGRESS EINTR EISCONN ENETUNREACH ENOTSOCK EPERM EPROTOTYPE ETIMEDOUT",
    ),
    ("epoll_create1 inotify_init1", "EINVAL EMFILE ENFILE ENOMEM"),
    (
        "epoll_ctl",
        "EBADF EEXIST EINVAL ELOOP ENOENT ENOMEM ENOSPC EPERM",
    ),
    (
        "epoll_pwait epoll_pwait2 epoll_wait",
        "EBADF EFAULT EINTR EINVAL",
    ),
    ("eventfd2", "EINVAL EMFILE ENFILE ENODEV ENOMEM"),
    ("fcntl fcntl64", "EBADF EINVAL EMFILE"),
    (
        "fstat newfstatat stat statx",
        "EACCES EBADF EFAULT EINVAL ELOOP ENAMETOOLONG ENOENT ENOMEM ENOTDIR EOVERFLOW",
    ),
    ("getcwd", "EACCES EFAULT EINVAL ENAMETOOLONG ENOENT ENOMEM"),
    (
        "getpeername",
        "EBADF EFAULT EINVAL ENOBUFS ENOTCONN ENOTSOCK",
    ),
    ("getsockopt", "EBADF EFAULT EINVAL ENOPROTOOPT ENOTSOCK"),
    ("getsockname", "EBADF EFAULT EINVAL ENOBUFS ENOTSOCK"),
    (
        "inotify_add_watch",
        "EACCES EBADF EEXIST EFAULT EINVAL ENAMETOOLONG ENOENT ENOMEM ENOSPC ENOTDIR",
    ),
    ("inotify_rm_watch", "EBADF EINVAL"),
    ("ioctl", "EBADF EFAULT EINVAL ENOTTY"),
    (
        "madvise",
        "EACCES EAGAIN EBADF EBUSY EFAULT EINVAL EIO ENOMEM EPERM",
    ),
    (
        "mmap mmap2",
        "EACCES EAGAIN EBADF EEXIST EINVAL ENFILE ENODEV ENOMEM EOVERFLOW EPERM ETXTBSY",
    ),
    (
        "open openat",
        "EACCES EAGAIN EBADF EBUSY EDQUOT EEXIST EFAULT EFBIG EINTR EINVAL EISDIR ELOOP EMFILE \
         ENAMETOOLONG ENFILE ENODEV ENOENT ENOMEM ENOSPC ENOTDIR ENXIO EOPNOTSUPP EOVERFLOW EPERM \
         EROFS ETXTBSY",
    ),
    ("pidfd_open", "EINVAL EMFILE ENFILE ENODEV ENOMEM ESRCH"),
    ("pidfd_send_signal", "EBADF EINVAL EPERM ESRCH"),
    ("pipe2", "EFAULT EINVAL EMFILE ENFILE"),
    ("poll ppoll", "EFAULT EINTR EINVAL ENOMEM"),
    ("prctl", "EFAULT EINVAL"),
    ("read", "EAGAIN EBADF EFAULT EINTR EINVAL EIO EISDIR"),
    (
        "readlink readlinkat",
        "EACCES EBADF EFAULT EINVAL EIO ELOOP ENAMETOOLONG ENOENT ENOMEM ENOTDIR",
    ),
    ("rt_sigaction rt_sigprocmask", "EFAULT EINVAL"),
    (
        "sendto",
        "EACCES EAGAIN EALREADY EBADF ECONNRESET EDESTADDRREQ EFAULT EINTR EINVAL EISCONN EMSGSIZE \
         ENOBUFS ENOMEM ENOTCONN ENOTSOCK EOPNOTSUPP EPIPE",
    ),
    ("signalfd4", "EBADF EINVAL EMFILE ENFILE ENODEV ENOMEM"),
    (
        "socket socketpair",
        "EACCES EAFNOSUPPORT EINVAL EMFILE ENFILE ENOBUFS ENOMEM EPROTONOSUPPORT",
    ),
    (
        "fstatfs fstatfs64 statfs statfs64",
        "EACCES EBADF EFAULT EINTR EIO ELOOP ENAMETOOLONG ENOENT ENOMEM ENOSYS ENOTDIR EOVERFLOW",
    ),
    ("timerfd_create", "EINVAL EMFILE ENFILE ENODEV ENOMEM EPERM"),
    (
        "timerfd_settime timerfd_settime64",
        "EBADF ECANCELED EFAULT EINVAL",
    ),
    ("waitid", "EAGAIN ECHILD EINTR EINVAL ESRCH"),
    (
        "write",
        "EAGAIN EBADF EDESTADDRREQ EDQUOT EFAULT EFBIG EINTR EINVAL EIO ENOSPC EPERM EPIPE",
    ),
];

/// Calls that are never failed. The first cannot fail; `close` frees its descriptor whatever it
/// returns; the rest belong to the allocator, or to the standard library's start of a process.
const LEFT_ALONE: &str = "clock_gettime getpid gettid getuid rt_sigqueueinfo rt_sigreturn sched_yield \
    close brk futex lseek mprotect mremap munmap prlimit64 recvfrom kill wait4";

/// The errors to fail `call` with, or `None` if it is unknown.
pub(super) fn errors_of(call: &str) -> Option<impl Iterator<Item = &'static str>> {
    let mut pages = PAGES.iter().chain(&[(LEFT_ALONE, "")]);
    let (_, errors) = pages.find(|(calls, _)| lists(calls, call))?;
    Some(errors.split_whitespace())
}

/// Tells the library's use of a call from that of the allocator or of a debug assertion.
pub(super) fn is_the_librarys(call: &str, arguments: [u64; 6]) -> bool {
    match call {
        "fcntl" | "fcntl64" => arguments[1] == libc::F_DUPFD_CLOEXEC as u64,
        "madvise" => [libc::MADV_FREE, libc::MADV_WIPEONFORK].contains(&(arguments[2] as i32)),
        "mmap" | "mmap2" => false,
        _ => true,
    }
}

/// Errors that state a falsehood which the library cannot see through, so that it may lose or
/// leak what the call was for. It must still not crash. Scenarios, calls, errors.
const FALSEHOODS: &[(&str, &str, &str)] = &[
    // That the child has been reaped, is not ours, or cannot be killed.
    (
        "abandoned-child c output pidfd spawn stopped-child",
        "waitid",
        "EAGAIN ECHILD EINVAL ESRCH",
    ),
    ("pidfd", "pidfd_send_signal", "EBADF EINVAL EPERM ESRCH"),
    // That a pointer or a signal's number is bad.
    (
        "abandoned-child c output signal-blocked-here signal-four-loops signalfd spawn stopped-child",
        "rt_sigprocmask",
        "EFAULT EINVAL",
    ),
    (
        "exit signal-blocked-here signal-four-loops signal-handler signal-other-library signal-threads",
        "rt_sigaction",
        "EFAULT EINVAL",
    ),
    // That changing a signalfd's mask needs a resource. The other scenarios cover making one.
    (
        "signalfd",
        "signalfd4",
        "EBADF EINVAL EMFILE ENFILE ENODEV ENOMEM",
    ),
    // That an eventfd or a pipe with room takes nothing.
    (
        "signal-four-loops signal-handler signal-threads threads",
        "write",
        "EAGAIN EBADF EDESTADDRREQ EDQUOT EFAULT EFBIG EINVAL EIO ENOSPC EPERM EPIPE",
    ),
    ("signal-handler signal-threads", "write", "EINTR"),
    // That the program has closed a watched descriptor, while a set is being filled.
    (
        "c closed-descriptor ratelimit spawn stopped-child urgent",
        "epoll_ctl",
        "EBADF EINVAL ELOOP EPERM",
    ),
    // That another reader has had the pressure event, which is then heard twice.
    ("pressure", "read", "EAGAIN EINTR"),
];

/// Falsehoods that are not told at all.
const UNTOLD: &[(&str, &str, &str)] = &[
    // That a file is not there. The scenario would only wait for it, until its patience ends.
    ("watch-path", "inotify_add_watch", "ENOENT ENOTDIR"),
    (
        "watch-path",
        "readlink readlinkat newfstatat stat statx",
        "EACCES ELOOP ENOENT ENOTDIR",
    ),
    // AddressSanitizer makes this call too as a thread starts, and ends the process if it fails.
    ("blocking", "rt_sigprocmask", "EFAULT EINVAL"),
];

pub(super) fn is_falsehood(scenario: &str, call: &str, errno: &str) -> bool {
    is_in(FALSEHOODS, scenario, call, errno)
}

pub(super) fn is_untold(scenario: &str, call: &str, errno: &str) -> bool {
    is_in(UNTOLD, scenario, call, errno)
}

fn is_in(table: &[(&str, &str, &str)], scenario: &str, call: &str, errno: &str) -> bool {
    table
        .iter()
        .any(|row| lists(row.0, scenario) && lists(row.1, call) && lists(row.2, errno))
}

fn lists(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}
