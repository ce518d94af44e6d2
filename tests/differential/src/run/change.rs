//! Changes sources.

use std::ffi::CStr;
use std::ptr;

use sdevent_test_support::c_api::get;
use sdevent_test_support::random::{Change, Kind, Recipe, Slot, When, Window};

use super::callbacks::{on_expiry, on_prepare};
use super::{Counterpart, Entry, Machine};

impl Machine {
    pub(super) fn change(&self, slot: Slot, change: Change) {
        let Some(entry @ Entry { source, .. }) = self.entry(slot) else {
            return;
        };
        let api = &self.lib.source;
        self.excuse(slot, entry, change);
        let result = match change {
            Change::Enabled(mode) => (api.set_enabled)(source, mode as i32),
            Change::Priority(priority) => (api.set_priority)(source, priority),
            Change::Unref | Change::DisableUnref => {
                if entry.held {
                    self.update(slot, |entry| entry.held = false);
                    (if matches!(change, Change::Unref) {
                        api.unref
                    } else {
                        api.disable_unref
                    })(source);
                }
                return;
            }
            Change::Floating(floating) => {
                // The call may free the source, so the entry must be right before it.
                self.update(slot, |entry| entry.floating = floating);
                (api.set_floating)(source, floating.into())
            }
            Change::Prepare(on) => (api.set_prepare)(source, on.then_some(on_prepare)),
            Change::ExitOnFailure(on) => (api.set_exit_on_failure)(source, on.into()),
            Change::Ratelimit {
                window,
                burst,
                notify,
            } => {
                // Only a handler can tell the stopwatch that a window has opened.
                let window = if entry.null_handler && window == Window::Brief {
                    Window::LONG
                } else {
                    window
                };
                let interval = match window {
                    Window::Micros(micros) => micros,
                    Window::Brief => self.stopwatch.borrow().brief_micros(),
                };
                self.update(slot, |entry| {
                    (entry.window, entry.notifies_expiry) = (window, notify)
                });
                self.result((api.set_ratelimit)(source, interval, burst));
                (api.set_ratelimit_expire_callback)(source, notify.then_some(on_expiry))
            }
            Change::LeaveRatelimit => (api.leave_ratelimit)(source),
            Change::IoEvents(events) => (api.set_io_events)(source, events),
            Change::IoChannel(channel) => self.switch_channel(slot, entry, channel),
            Change::Time(when) => {
                let set = if matches!(when, When::Relative(_)) {
                    api.set_time_relative
                } else {
                    api.set_time
                };
                let clock = if let Recipe::Time { clock, .. } = entry.recipe {
                    clock
                } else {
                    libc::CLOCK_MONOTONIC
                };
                set(source, self.micros(clock, when))
            }
            Change::Accuracy(accuracy) => (api.set_time_accuracy)(source, accuracy),
            Change::OwnProcess(own) => (api.set_child_process_own)(source, own.into()),
            Change::SignalChild(signal) => {
                let send = || self.result((api.send_child_signal)(source, signal, None, 0));
                match &mut self.counterparts.borrow_mut()[entry.serial] {
                    Counterpart::Child(child) => child.signal_by(signal, send),
                    _ => _ = send(),
                }
                return;
            }
            Change::Inspect => return self.inspect(entry),
            _ => unreachable!("{change:?} is not in the profile"),
        };
        self.result(result);
    }

    /// Tells the referee of events that the change may rightly drop or delay.
    fn excuse(&self, slot: Slot, entry: Entry, change: Change) {
        let mut referee = self.referee.borrow_mut();
        match change {
            Change::IoEvents(_) | Change::IoChannel(_) | Change::Time(_) | Change::Accuracy(_) => {
                referee.forget(slot)
            }
            // Signals of one priority are read one at a time, and the next only at a later poll.
            Change::Priority(_)
            | Change::Enabled(_)
            | Change::Unref
            | Change::DisableUnref
            | Change::Floating(_)
                if entry.recipe.kind() == Kind::Signal =>
            {
                let kin = self
                    .entries()
                    .filter(|(_, other)| other.recipe.kind() == Kind::Signal);
                kin.for_each(|(slot, _)| referee.forget(slot));
            }
            _ => {}
        }
    }

    fn switch_channel(&self, slot: Slot, entry: Entry, channel: usize) -> i32 {
        let owned = matches!(entry.recipe, Recipe::Io { owned: true, .. });
        let result = self.lend(channel, owned, |fd| {
            (self.lib.source.set_io_fd)(entry.source, fd)
        });
        self.update(slot, |entry| match &mut entry.recipe {
            Recipe::Io {
                channel: current, ..
            } if result >= 0 => *current = channel,
            _ => {}
        });
        result
    }

    fn inspect(&self, Entry { source, .. }: Entry) {
        let api = &self.lib.source;
        let mut text = ptr::null();
        let result = (api.get_description)(source, &mut text);
        // SAFETY: on success the pointer is to a string that the source keeps.
        let description = (result >= 0).then(|| unsafe { CStr::from_ptr(text) });
        self.log(format_args!(
            "  {description:?}, priority {:?}, exit on failure {}, events {:?}, revents {:?}, accuracy {:?}, \
             signal {}, owns pidfd {}, mask {:?}, now {}; {}",
            get(api.get_priority, source),
            (api.get_exit_on_failure)(source),
            get(api.get_io_events, source),
            get(api.get_io_revents, source),
            get(api.get_time_accuracy, source),
            (api.get_signal)(source),
            (api.get_child_pidfd_own)(source),
            get(api.get_inotify_mask, source),
            (self.lib.event.now)(self.ev, libc::CLOCK_MONOTONIC, &mut 0),
            self.summary(),
        ));
    }
}
