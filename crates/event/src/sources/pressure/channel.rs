//! Where word of pressure comes from: what the service manager names, or the kernel's own files.

use std::cell::Cell;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::{Errno, Result as OsResult};
use rustix::net::{self, AddressFamily, SendFlags, SocketAddrUnix, SocketFlags, SocketType};

use crate::sys::Descriptor;
use crate::sys::descriptor::above_stdio;
use crate::sys::environment::secure_variable;
use crate::{Error, Events, Resource, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Medium {
    KernelFile,
    Fifo,
    Socket,
}

pub(super) struct Channel {
    pub(super) fd: Descriptor,
    medium: Medium,
    /// A kernel file tells only one poll of each event, and a host's poll of the loop is one.
    /// This second opening has the same trigger and is in no epoll set, so it keeps the event.
    second: Option<Descriptor>,
    /// `fd` has its trigger, and would refuse another.
    is_triggered: Cell<bool>,
}

impl Channel {
    /// Opens the channel. If the environment chose it, this also gives the bytes to send.
    pub(super) fn open(resource: Resource) -> Result<(Self, Option<Vec<u8>>)> {
        let (watch, write) = match resource {
            Resource::Memory => ("MEMORY_PRESSURE_WATCH", "MEMORY_PRESSURE_WRITE"),
            Resource::Cpu => ("CPU_PRESSURE_WATCH", "CPU_PRESSURE_WRITE"),
            Resource::Io => ("IO_PRESSURE_WATCH", "IO_PRESSURE_WRITE"),
        };
        let Some(path) = secure_variable(watch) else {
            return Ok((Self::of_the_kernel(resource)?, None));
        };
        let unusable = |name, errno: Errno| Error::Environment {
            name,
            errno: errno.raw_os_error(),
        };
        if path.is_empty() || Path::new(&path) == Path::new("/dev/null") {
            return Err(Error::PressureDisabled(resource));
        }
        if !is_plain_and_absolute(path.as_bytes()) {
            return Err(unusable(watch, Errno::BADMSG));
        }
        let bytes = decode_base64(secure_variable(write).unwrap_or_default().as_bytes())
            .ok_or(unusable(write, Errno::INVAL))?;
        Ok((
            Self::at(path.as_ref(), !bytes.is_empty()).map_err(|errno| unusable(watch, errno))?,
            Some(bytes),
        ))
    }

    fn of_the_kernel(resource: Resource) -> Result<Self> {
        let cgroups = match std::fs::read("/proc/self/cgroup") {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            cgroups => cgroups.map_err(Error::io("reading /proc/self/cgroup"))?,
        };
        let mut lines = cgroups.split(|&byte| byte == b'\n');
        let own = lines.find_map(|line| line.strip_prefix(b"0::/"));
        let own = own.map(|cgroup| {
            let cgroup = Path::new("/sys/fs/cgroup").join(OsStr::from_bytes(cgroup));
            cgroup.join(format!("{resource}.pressure"))
        });
        let whole_machine = PathBuf::from(format!("/proc/pressure/{resource}"));
        let mut tries = own
            .into_iter()
            .chain([whole_machine])
            .map(|path| Self::at(&path, true));
        match tries.find(|opened| !matches!(opened, Err(Errno::NOENT))) {
            None | Some(Err(Errno::OPNOTSUPP)) => Err(Error::PressureUnsupported(resource)),
            Some(opened) => opened.map_err(Error::os("opening a pressure file")),
        }
    }

    fn at(path: &Path, will_send: bool) -> OsResult<Self> {
        const PROC: u32 = 0x9fa0;
        const CGROUP2: u32 = 0x6367_7270;
        let medium = match FileType::from_raw_mode(fs::stat(path)?.st_mode) {
            FileType::Socket => Medium::Socket,
            FileType::Fifo | FileType::CharacterDevice => Medium::Fifo,
            FileType::RegularFile if matches!(fs::statfs(path)?.f_type as u32, PROC | CGROUP2) => {
                Medium::KernelFile
            }
            FileType::RegularFile => return Err(Errno::NOTTY),
            FileType::Directory => return Err(Errno::ISDIR),
            _ => return Err(Errno::BADF),
        };
        let open = || {
            let flags = OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
            // Also with nothing to send: a FIFO that is open for writing outlasts its other writers.
            match fs::open(path, flags | OFlags::RDWR, Mode::empty()) {
                Err(Errno::ACCESS | Errno::PERM | Errno::ROFS) if !will_send => {
                    fs::open(path, flags | OFlags::RDONLY, Mode::empty())
                }
                opened => opened,
            }
            .and_then(above_stdio)
        };
        let fd = if medium == Medium::Socket {
            let socket = net::socket_with(
                AddressFamily::UNIX,
                SocketType::STREAM,
                SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
                None,
            )?;
            net::connect(&socket, &SocketAddrUnix::new(path)?)?;
            above_stdio(socket)?
        } else {
            open()?
        };
        Ok(Self {
            fd: fd.into(),
            medium,
            second: (medium == Medium::KernelFile)
                .then(open)
                .transpose()?
                .map(Descriptor::from),
            is_triggered: Cell::new(false),
        })
    }

    pub(super) fn is_opened_twice(&self) -> bool {
        self.second.is_some()
    }

    /// Takes the event that the second opening has kept, if there is one.
    pub(super) fn take_kept_event(&self) -> bool {
        self.second.as_ref().is_some_and(|second| {
            let mut polled = [PollFd::new(second, PollFlags::PRI)];
            poll(&mut polled, Some(&Timespec::default())).is_ok()
                && polled[0].revents() == PollFlags::PRI
        })
    }

    pub(super) fn events(&self) -> Events {
        if self.medium == Medium::KernelFile {
            Events::PRI
        } else {
            Events::IN
        }
    }

    /// Sends what it can of `bytes`, and leaves the rest there.
    pub(super) fn send(&self, bytes: &mut Vec<u8>) -> OsResult<()> {
        let sent = match (self.medium, &self.second) {
            _ if bytes.is_empty() => Ok(0),
            (Medium::Socket, _) => net::send(&self.fd, bytes, SendFlags::NOSIGNAL),
            (_, Some(second)) => self.set_triggers(second, bytes),
            (_, None) => rustix::io::write(&self.fd, bytes),
        };
        match sent {
            Ok(count) => drop(bytes.drain(..count)),
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(errno) => return Err(errno),
        }
        Ok(())
    }

    /// The second opening comes last: the kernel fires the newest trigger first, so its event is
    /// there when the host wakes.
    fn set_triggers(&self, second: &OwnedFd, trigger: &[u8]) -> OsResult<usize> {
        if !self.is_triggered.get() {
            rustix::io::write(&self.fd, trigger)?;
            self.is_triggered.set(true);
        }
        rustix::io::write(second, trigger)
    }

    /// Takes in one report. Fails if no more can come.
    pub(super) fn receive(&self, events: Events) -> OsResult<()> {
        self.take_kept_event();
        if self.medium == Medium::KernelFile || !events.contains(Events::IN) {
            return if events.intersects(Events::ERR | Events::HUP) {
                Err(Errno::IO)
            } else {
                Ok(())
            };
        }
        match rustix::io::read(&self.fd, &mut [0; 4096]) {
            Ok(0) => Err(Errno::IO),
            Ok(_) | Err(Errno::AGAIN | Errno::INTR) => Ok(()),
            Err(errno) => Err(errno),
        }
    }
}

fn is_plain_and_absolute(path: &[u8]) -> bool {
    let Some(rest) = path.strip_prefix(b"/") else {
        return false;
    };
    !path.windows(2).any(|pair| pair == b"//")
        && rest
            .split(|&byte| byte == b'/')
            .all(|part| part != b"." && part != b"..")
}

/// Either alphabet, padded, with any white space.
fn decode_base64(text: &[u8]) -> Option<Vec<u8>> {
    let text: Vec<u8> = text
        .iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace())
        .collect();
    let digits = text
        .strip_suffix(b"==")
        .or(text.strip_suffix(b"="))
        .unwrap_or(&text);
    let (mut bytes, mut bits, mut count) = (Vec::new(), 0_u32, 0);
    for digit in digits {
        let value = match digit {
            b'A'..=b'Z' => digit - b'A',
            b'a'..=b'z' => digit - b'a' + 26,
            b'0'..=b'9' => digit - b'0' + 52,
            b'+' | b'-' => 62,
            b'/' | b'_' => 63,
            _ => return None,
        };
        (bits, count) = (bits << 6 | u32::from(value), count + 6);
        if count >= 8 {
            count -= 8;
            bytes.push((bits >> count) as u8);
            bits %= 1 << count;
        }
    }
    (text.len().is_multiple_of(4) && bits == 0).then_some(bytes)
}
