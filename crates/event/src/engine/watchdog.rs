//! Telling the service manager that the loop is alive.

use std::ffi::OsString;
use std::time::Duration;

use rustix::io::Errno;
use sdevent_clock::{Window, micros_rounded_up};

use crate::notify::{Address, BadVariable, Pinger, watchdog_timeout};
use crate::types::{Error, Result};

pub(crate) struct Watchdog {
    timeout: u64,
    last_ping: u64,
    /// When to try again, if the last ping found no room.
    retry: Option<u64>,
    /// `None` to follow `$NOTIFY_SOCKET`.
    address: Option<OsString>,
    pinger: Pinger,
}

impl Watchdog {
    /// `None` if the service manager does not ask this process for pings.
    pub(crate) fn from_environment() -> Result<Option<Self>> {
        let timeout = watchdog_timeout().map_err(|BadVariable { name, errno }| {
            let errno = errno.raw_os_error();
            Error::Environment { name, errno }
        })?;
        let watchdog = timeout.map(|timeout| Self::new(Duration::from_micros(timeout), None));
        watchdog.transpose()
    }

    pub(crate) fn new(timeout: Duration, address: Option<OsString>) -> Result<Self> {
        if timeout.is_zero() {
            return Err(Error::InvalidArgument(
                "a watchdog's timeout cannot be zero",
            ));
        }
        // Any less would round to pinging for ever at one instant.
        Ok(Self {
            timeout: micros_rounded_up(timeout).max(4),
            last_ping: 0,
            retry: None,
            address,
            pinger: Pinger::new().map_err(Error::os("socket"))?,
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
    /// Returns when the next ping is due.
    pub(super) fn ping(&mut self, now: u64) -> u64 {
        (self.last_ping, self.retry) = (now, None);
        let address = match &self.address {
            Some(text) => Address::new(text).ok(),
            None => Address::from_environment().ok().flatten(),
        };
        // The next regular ping would come after the timeout.
        if address.is_some_and(|address| self.pinger.ping(&address) == Err(Errno::AGAIN)) {
            self.retry = Some(now.saturating_add(self.timeout.div_ceil(16)));
        }
        self.retry.unwrap_or(now.saturating_add(self.timeout / 4))
    }
}
