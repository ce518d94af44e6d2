//! Steers programs round upstream's faults, where sdevent differs on purpose.
//!
//! The rules look at the state of the run, so they hold for any program, also a
//! shrunk one. Other faults are out of a program's reach: those that need tied
//! priorities, a closed descriptor or a vanished peer.
//!
//! A run that is not compared with upstream goes everywhere.

use sdevent_test_support::random::{Action, Change, Control, Kind, Mode, Recipe, Slot, Window};
use sdevent_test_support::signals::Set;

use super::steps::{ARMED, PREPARING};
use super::{Entry, Machine};

impl Entry {
    /// Whether upstream mishandles a child source that is on. Its loop fails once the child is reaped,
    /// and it reports a zombie again only at the next SIGCHLD if stops are watched too.
    pub(super) fn is_spent(self) -> bool {
        let reaps =
            matches!(self.recipe, Recipe::Child { options, .. } if options & libc::WNOWAIT == 0);
        self.saw_exit && (reaps || self.watches_stops())
    }

    /// Upstream spins if such a source is not live beside a child source.
    fn watches_sigchld(self) -> bool {
        self.signal() == Some(libc::SIGCHLD)
    }

    fn watches_stops(self) -> bool {
        let pauses = libc::WSTOPPED | libc::WCONTINUED;
        matches!(self.recipe, Recipe::Child { options, .. } if options & pauses != 0)
    }

    /// The channel whose own descriptor the source watches, as opposed to a duplicate.
    fn borrowed_channel(self) -> Option<usize> {
        if let Recipe::Io {
            channel,
            owned: false,
            ..
        } = self.recipe
        {
            Some(channel)
        } else {
            None
        }
    }
}

impl Machine {
    pub(super) fn meets_upstream_fault(&self, action: Action) -> bool {
        self.compared
            && match action {
                Action::Trigger(slot, _) => self.entry(slot).is_some_and(|entry| {
                    self.would_miss_sigchld(entry)
                        || (entry.window != Window::ZERO && self.has_signal(entry))
                }),
                Action::Add(_, blueprint) => self.recipe_meets_fault(blueprint.recipe),
                Action::Change(slot, change) => self
                    .entry(slot)
                    .is_some_and(|entry| self.change_meets_fault(entry, change)),
                // Upstream arms the loop although an exit was requested while preparing.
                Action::Control(Control::Exit(_)) => self.state() == PREPARING,
                Action::Control(Control::ExitOnIdle(true)) => self.is_past_idle_check(),
                Action::Control(Control::SignalExit(false)) => self.could_idle_unnoticed(),
                _ => false,
            }
    }

    /// Whether a callback must not fail, since that turns its source off and may end the loop.
    pub(super) fn failure_meets_upstream_fault(&self, slot: Slot) -> bool {
        let exits = |entry: Entry| (self.lib.source.get_exit_on_failure)(entry.source) > 0;
        let preparing = self.state() == PREPARING;
        let harmful = |entry| self.must_stay_on(entry) || (preparing && exits(entry));
        self.compared
            && (self.could_idle_unnoticed() || self.entry(slot).map_or(preparing, harmful))
    }

    /// Upstream runs an expiry callback when it has looked at the timers of only some clocks.
    pub(super) fn pending_is_unsettled(&self, entry: Entry) -> bool {
        entry.recipe.kind() == Kind::Time && self.saw_expiry.get()
    }

    /// Upstream's `prepare` reports nothing to do if its own poll runs an expiry callback.
    pub(super) fn expiry_would_stall_upstream(&self) -> bool {
        self.compared
            && self.entries().any(|(_, entry)| {
                entry.window == Window::Brief && entry.notifies_expiry && self.is_limited(entry)
            })
    }

    fn recipe_meets_fault(&self, recipe: Recipe) -> bool {
        match recipe {
            Recipe::Io {
                channel,
                owned: false,
                ..
            } => self.is_reserved(channel),
            // Upstream goes on swallowing the signal after the last source that needed it has gone.
            Recipe::Signal {
                signal: libc::SIGCHLD,
                ..
            } => self.iteration() > 0,
            _ => false,
        }
    }

    fn change_meets_fault(&self, entry: Entry, change: Change) -> bool {
        match change {
            Change::Enabled(Mode::Off) | Change::DisableUnref => {
                self.could_idle_unnoticed() || self.must_stay_on(entry)
            }
            // Upstream stops reading a signalfd that outlives a pending source.
            Change::Unref | Change::Floating(false) => {
                self.could_idle_unnoticed() || (entry.watches_sigchld() && self.is_pending(entry))
            }
            Change::Enabled(Mode::Oneshot) if entry.watches_sigchld() => true,
            // Only a handler could turn it off before it is spent.
            Change::Enabled(Mode::On)
                if entry.null_handler && entry.recipe.kind() == Kind::Child =>
            {
                true
            }
            Change::Enabled(_) if entry.is_spent() => true,
            Change::Enabled(_) => {
                !self.is_limited(entry)
                    && entry
                        .borrowed_channel()
                        .is_some_and(|channel| self.is_reserved(channel))
            }
            Change::IoChannel(channel) => {
                entry.borrowed_channel().is_some()
                    && (self.is_limited(entry) || self.is_reserved(channel))
            }
            Change::SignalChild(_) => self.would_miss_sigchld(entry),
            // Upstream discards the event of a pending source that moves to another descriptor.
            Change::Priority(_) => {
                matches!(entry.recipe.kind(), Kind::Inotify | Kind::Signal)
                    && self.is_pending(entry)
            }
            // It spins on events that wait for a limited source, or loses them.
            Change::Ratelimit { .. } => {
                entry.recipe.kind() == Kind::Inotify
                    || entry.watches_sigchld()
                    || self.has_signal(entry)
            }
            _ => false,
        }
    }

    /// Upstream's loop fails if a limited source's descriptor is taken when its limit ends.
    fn is_reserved(&self, channel: usize) -> bool {
        self.entries()
            .any(|(_, entry)| entry.borrowed_channel() == Some(channel) && self.is_limited(entry))
    }

    /// Upstream looks at a child that is watched for stops only when a SIGCHLD
    /// arrives, and passes over a source that is off or pending just then.
    fn would_miss_sigchld(&self, entry: Entry) -> bool {
        entry.watches_stops() && (!self.is_on(entry) || self.is_pending(entry))
    }

    /// Whether a signal awaits the source. Upstream loses the next one if the source is then limited.
    fn has_signal(&self, entry: Entry) -> bool {
        let Some(signal) = entry.signal() else {
            return false;
        };
        self.is_pending(entry) || Set::pending().contains(signal)
    }

    /// Upstream checks for idleness only before the prepare callbacks.
    fn is_past_idle_check(&self) -> bool {
        matches!(self.state(), PREPARING | ARMED)
    }

    fn could_idle_unnoticed(&self) -> bool {
        self.exit_on_idle.get() && self.is_past_idle_check()
    }

    fn must_stay_on(&self, entry: Entry) -> bool {
        // Upstream loses track of a limit's end while the source is off.
        let resting = entry.window == Window::Brief && self.is_limited(entry);
        resting
            || match entry.recipe {
                Recipe::Signal { .. } => entry.watches_sigchld(),
                // It loses an undelivered exit, if stops are watched too.
                Recipe::Child { .. } => {
                    entry.watches_stops() && (self.is_pending(entry) || self.has_child_news(entry))
                }
                // It is slow to let go of an event that was pending when the source went off.
                Recipe::Inotify { .. } => self.is_pending(entry),
                // It keeps polling a source that was off when it sent its bytes.
                Recipe::Pressure { greets, .. } => greets && self.iteration() <= entry.born + 1,
                _ => false,
            }
    }
}
