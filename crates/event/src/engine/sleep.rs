//! Going to sleep, in the loop's own wait or in a host's.

use super::deadlines::HOLD_CLOCK;
use super::poll::AT_ONCE;
use super::state::Core;
use super::timers::SLICE;
use crate::types::{Error, Result};
use sdevent_clock::NEVER;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

/// # Sleeping
impl Core {
    /// Whether there is work that no descriptor would announce.
    #[inline]
    pub(super) fn has_work(&self) -> bool {
        !self.ready.borrow().is_empty()
            || self.has_mail()
            || self.flushes.borrow().is_owed()
            || !self.checks.borrow().is_empty()
            || self.parked_priority.get().is_some()
            || self.poller.borrow().has_always_ready()
            || self.has_unreported_failures()
    }

    #[inline]
    pub(super) fn is_idle_for_good(&self) -> bool {
        self.exit_on_idle.get() && self.awake.get() == 0 && self.ready.borrow().is_empty()
    }

    /// Waits until a source may be ready. Returns whether a signal cut that short.
    /// `prepared` says that the public `prepare` has armed the timers.
    #[inline(always)]
    pub(super) fn sleep(&self, timeout: Option<Duration>, prepared: bool) -> Result<bool> {
        // A host may poll our descriptor after any call, so it needs the timers armed.
        let hosted = !prepared && self.is_embedded();
        if hosted {
            self.arm_for_host()?;
        }
        let armed = (prepared || hosted) && !self.is_behind.get();
        let mut timeout = timeout;
        if timeout == AT_ONCE || self.has_work() || self.is_idle_for_good() {
            self.skipped_arming.set(!armed);
            timeout = AT_ONCE;
        } else if !self.get_ready_to_sleep(armed)? {
            self.skipped_arming.set(!armed);
            return self.finish_full_poll().map(|()| false);
        } else {
            timeout = self.shorten(timeout)?;
        }
        let inbox = self.inbox.get().filter(|_| timeout != AT_ONCE);
        if inbox.is_some_and(|inbox| inbox.listen()) {
            timeout = AT_ONCE;
        }
        let polled = self.poll_descriptors(timeout);
        if let Some(inbox) = inbox.filter(|_| !self.is_embedded()) {
            inbox.stop_listening();
        }
        let (_, interrupted) = polled?;
        self.finish_full_poll().map(|()| interrupted)
    }

    /// Arms the timers and gives memory back. Returns `false` if a poll on the way found work.
    #[inline(always)]
    fn get_ready_to_sleep(&self, armed: bool) -> Result<bool> {
        if !armed && !self.is_armed() {
            // Arming costs more than a poll, and a busy loop would not have slept.
            let times = loop {
                if self.probe()? {
                    return Ok(false);
                }
                if let Ok(times) = self.wake_times(SLICE) {
                    break times;
                }
                if self.has_timer_come()? {
                    return Ok(false);
                }
            };
            if self.has_come(&times) {
                return Ok(false);
            }
            self.arm(&times)?;
        }
        while self.trim_pool() {
            if self.probe()? || self.has_timer_come()? {
                return Ok(false);
            }
        }
        self.ready.borrow_mut().shrink();
        self.poller.borrow_mut().shrink();
        Ok(true)
    }

    /// Keeps timers punctual between two slices of bookkeeping.
    #[cold]
    fn has_timer_come(&self) -> Result<bool> {
        self.finish_full_poll().map(|()| self.has_work())
    }

    /// Whether the wake-up times are known without sorting, and the kernel has them.
    fn is_armed(&self) -> bool {
        let has_clock = self.timers.borrow().is_open.contains(&true);
        let armed = !has_clock
            || self
                .wake_times(0)
                .is_ok_and(|times| self.timers.borrow().are_armed_for(&times));
        self.skipped_arming.update(|skipped| skipped && !armed);
        armed
    }

    /// Ends a wait in time for what no timerfd will announce.
    #[inline]
    fn shorten(&self, timeout: Option<Duration>) -> Result<Option<Duration>> {
        if self.time.is_simulated() {
            // It could wake nobody.
            self.spare_letter.take();
            let has_remote = self
                .inbox
                .get()
                .is_some_and(|inbox| Arc::strong_count(inbox) > 1);
            if self
                .wake_times(usize::MAX)
                .is_ok_and(|times| self.has_come(&times))
            {
                return Ok(AT_ONCE);
            } else if timeout.is_none() && !has_remote && !self.poller.borrow().has_watches() {
                return Err(Error::WouldHang);
            }
        } else if self.next_release() != NEVER && !self.timers.borrow().is_open[HOLD_CLOCK as usize]
        {
            let left = Duration::from_micros(
                self.next_release()
                    .saturating_sub(self.time.read(HOLD_CLOCK)),
            );
            return Ok(Some(timeout.map_or(left, |timeout| timeout.min(left))));
        }
        Ok(timeout)
    }
}

/// # Inside another loop
impl Core {
    #[inline]
    pub(crate) fn is_embedded(&self) -> bool {
        self.poller.borrow().host_set().is_some()
    }

    /// Arms the timers for a host's poll, or wakes it at once if there is more to sort.
    pub(super) fn arm_for_host(&self) -> Result<()> {
        // After a failed rebuild, nothing would wake the host.
        self.poller.borrow_mut().open()?;
        let times = self.wake_times(SLICE);
        self.arm(&times.unwrap_or_default())?;
        self.is_behind.set(times.is_err());
        self.listen_for_host();
        Ok(())
    }

    fn listen_for_host(&self) {
        if let Some(inbox) = self.inbox.get().filter(|inbox| inbox.listen()) {
            inbox.ring();
        }
    }

    pub(crate) fn host_fd(&self) -> Result<Rc<OwnedFd>> {
        self.check_exists()?;
        if let Some(fd) = self.poller.borrow().host_set() {
            return Ok(Rc::clone(fd));
        }
        // A host that arrives after an idle iteration expects that to have armed the timers.
        if self.skipped_arming.get() {
            self.arm_for_host()?;
        }
        self.listen_for_host();
        let fd = self.poller.borrow_mut().open_host_set();
        fd.inspect(|_| self.wake_c_host_if_needed())
    }

    pub(crate) fn lend_host_fd(&self) -> Result<BorrowedFd<'_>> {
        let fd = self.host_fd()?;
        if !self.wakes_host.get() {
            self.start_waking_host();
        }
        Ok(self.lent_host_fd.get_or_init(|| fd).as_fd())
    }
}
