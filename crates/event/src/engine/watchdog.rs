//! Telling the service manager that the loop is alive.

use std::env;
use std::ffi::OsString;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SendFlags, SocketAddrUnix, SocketFlags, SocketType};
use sdevent_clock::{NEVER, Window, micros_rounded_up};

use super::Inner;
use crate::sys::descriptor::above_stdio;
use crate::{ClockId, Error, Result};

pub(crate) struct Watchdog {
    timeout: u64,
    last_ping: u64,
    /// When to try again, if the last ping found no room.
    retry: Option<u64>,
    /// `None` to follow `$NOTIFY_SOCKET`.
    address: Option<OsString>,
    /// Kept open, so that a service which runs out of descriptors is not killed for it.
    socket: OwnedFd,
}

/// The variable's value, which must lie in `valid`. Any other number gives `out_of_range`.
fn number(name: &'static str, valid: Range<u64>, out_of_range: i32) -> Result<Option<u64>> {
    let Some(text) = env::var_os(name) else {
        return Ok(None);
    };
    let parsed = text.to_string_lossy().trim_start().parse::<i128>();
    let errno = match parsed.map(u64::try_from) {
        Ok(Ok(number)) if valid.contains(&number) => return Ok(Some(number)),
        Ok(Ok(_)) => out_of_range,
        Ok(Err(_)) => libc::ERANGE,
        Err(_) => libc::EINVAL,
    };
    Err(Error::Environment { name, errno })
}

impl Watchdog {
    /// `None` if the service manager does not ask this process for pings.
    pub(crate) fn from_environment() -> Result<Option<Self>> {
        let Some(timeout) = number("WATCHDOG_USEC", 1..NEVER, libc::EINVAL)? else {
            return Ok(None);
        };
        let pid = number("WATCHDOG_PID", 1..1 << 31, libc::ERANGE)?;
        if pid.is_some_and(|pid| pid != u64::from(std::process::id())) {
            return Ok(None);
        }
        Self::new(Duration::from_micros(timeout), None).map(Some)
    }

    pub(crate) fn new(timeout: Duration, address: Option<OsString>) -> Result<Self> {
        if timeout.is_zero() {
            return Err(Error::InvalidArgument(
                "a watchdog's timeout cannot be zero",
            ));
        }
        let socket = net::socket_with(
            AddressFamily::UNIX,
            SocketType::DGRAM,
            SocketFlags::CLOEXEC,
            None,
        )
        .and_then(above_stdio)
        .map_err(Error::os("socket"))?;
        // Any less would round to pinging for ever at one instant.
        Ok(Self {
            timeout: micros_rounded_up(timeout).max(4),
            last_ping: 0,
            retry: None,
            address,
            socket,
        })
    }

    pub(super) fn window(&self) -> Window {
        self.retry.map(Window::exactly).unwrap_or(Window {
            earliest: self.last_ping.saturating_add(self.timeout / 2),
            latest: self
                .last_ping
                .saturating_add(self.timeout - self.timeout.div_ceil(4)),
        })
    }

    /// A manager that is absent or not reading must not hold the loop up, so failure is not reported.
    fn ping(&mut self, now: u64) {
        (self.last_ping, self.retry) = (now, None);
        let Some(name) = self
            .address
            .clone()
            .or_else(|| env::var_os("NOTIFY_SOCKET"))
        else {
            return;
        };
        let address = match name.as_bytes() {
            [b'@', name @ ..] => SocketAddrUnix::new_abstract_name(name),
            path => SocketAddrUnix::new(path),
        };
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        let sent =
            address.and_then(|address| net::sendto(&self.socket, b"WATCHDOG=1", flags, &address));
        // The next regular ping would come after the timeout.
        if let Err(Errno::AGAIN | Errno::INTR | Errno::NOBUFS | Errno::NOMEM) = sent {
            self.retry = Some(now.saturating_add(self.timeout.div_ceil(16)));
        }
    }
}

impl Inner {
    pub(crate) fn set_watchdog(&mut self, mut watchdog: Option<Watchdog>) -> Result<()> {
        if let Some(watchdog) = &mut watchdog {
            self.open_clock(ClockId::Monotonic)?;
            watchdog.ping(self.time.read(ClockId::Monotonic));
        }
        self.watchdog = watchdog;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn feed_watchdog(&mut self) {
        if self.watchdog.is_some() {
            self.ping_if_due();
        }
    }

    #[inline(never)]
    fn ping_if_due(&mut self) {
        if let Some(watchdog) = &mut self.watchdog {
            let now = self.time.now(ClockId::Monotonic);
            let regular = watchdog.last_ping.saturating_add(watchdog.timeout / 4);
            if now >= watchdog.retry.unwrap_or(regular) {
                watchdog.ping(now);
            }
        }
    }
}
