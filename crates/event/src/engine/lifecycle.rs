//! How any source is added, turned on and off, and moved.
//!
//! A source is *live* while it is neither off, paused nor held back. Only then is it in
//! epoll, a timer queue or the prepare queue, and only then can it be queued to run.
//! The records are always in order before a kind hears of a change, as its hook may make another.

use std::rc::Rc;

use sdevent_clock::{Accuracy, ClockId};

use super::extras::{Extras, Hook};
use super::state::{Core, Node, Parts};
use crate::node::{Behaviour, Flags, Header, Notice, Role};
use crate::types::{Enabled, Error, Events, OnError, Priority, Result};

/// The flags that together say whether a source runs.
const MODE: Flags = Flags::ENABLED
    .union(Flags::ONESHOT)
    .union(Flags::PAUSED)
    .union(Flags::HELD_BACK);

/// Drops the body of a source that was removed while user code had it, also if that unwinds.
pub(super) struct InUse<'a>(pub(super) &'a Core, pub(super) &'a Node);

impl Drop for InUse<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.1.has(Flags::REMOVED) && self.1.can_drop_body() {
            self.0.release(self.1);
        }
    }
}

pub(super) fn note_position((_, extras): &(Node, Rc<Extras<Parts>>), position: usize) {
    extras.prepare_position.set(Some(position));
}

#[inline(always)]
fn keeps_loop_awake(node: &Node) -> bool {
    !matches!(node.class().role, Role::Post | Role::Exit) && !node.class().is_helper
}

impl Core {
    /// Adds a source that is off.
    #[inline(always)]
    pub(crate) fn add<B: Behaviour<Parts>>(
        self: &Rc<Self>,
        parts: (B::Data, B::Kind, B::Handler),
        priority: i64,
        on_error: OnError,
    ) -> Node {
        self.last_serial.update(|serial| serial + 1);
        let node = Node::new::<B>(self, Header::new(self.last_serial.get(), on_error), parts);
        self.store_priority(&node, priority);
        if !B::CLASS.is_helper {
            self.note_policy(on_error);
        }
        self.wake_host();
        node
    }

    #[inline(always)]
    fn note_policy(&self, on_error: OnError) {
        if matches!(on_error, OnError::Auto | OnError::Continue) && !self.may_rest.get() {
            self.may_rest.set(true);
            self.wake_c_host_if_needed();
        }
    }

    /// Gives a new timer without extras its deadline and turns it on, which takes no more than this.
    #[inline(always)]
    pub(crate) fn start_bare_timer(
        &self,
        node: &Node,
        priority: i64,
        deadline: (ClockId, u64, Accuracy),
        enabled: Enabled,
    ) -> Result<()> {
        node.set(Flags::of(enabled));
        self.awake
            .update(|count| count + usize::from(enabled != Enabled::Off));
        self.join_lane(node, priority, deadline, enabled != Enabled::Off)
    }

    /// Lends a source's kind to user code, unless it has been dropped or is no `K`.
    #[inline]
    pub(crate) fn lend_kind<K: 'static, R>(
        &self,
        node: &Node,
        action: impl FnOnce(&K) -> R,
    ) -> Option<R> {
        let _in_use = InUse(self, node);
        node.lend_as(action)
    }

    /// Tells an open kind what has happened. A forked child must leave the kernel's side alone.
    #[inline(never)]
    pub(super) fn notify(&self, node: &Node, notice: Notice) -> Result<()> {
        let _in_use = InUse(self, node);
        let told = (!self.is_forked()).then(|| node.lend(|kind| kind.notify(node, notice)));
        told.flatten().unwrap_or(Ok(()))
    }

    #[inline]
    pub(crate) fn set_enabled(&self, node: &Node, enabled: Enabled) -> Result<()> {
        let old = node.flags.get();
        if enabled == Enabled::Off {
            self.turn_off(node);
        } else if enabled != old.enabled() {
            self.set_mode(node, (old - Flags::ONESHOT) | Flags::of(enabled))?;
            if old.is_live() && node.class().role == Role::Io {
                self.renew_io(node);
            }
        }
        Ok(())
    }

    /// Also drops the source's event.
    #[inline]
    pub(crate) fn turn_off(&self, node: &Node) {
        node.clear(Flags::PENDING);
        // Only becoming live can fail.
        _ = self.set_mode(node, node.flags.get() - Flags::ENABLED - Flags::ONESHOT);
    }

    /// Turns a live one-shot source off for the run that is about to start.
    #[inline(always)]
    pub(super) fn spend(&self, node: &Node) {
        if node.class().role == Role::Timer && !node.has(Flags::HAS_EXTRAS) {
            // It has left the timer queue and the ready queue, and is in no other.
            node.clear(Flags::ENABLED);
            self.awake.update(|count| count - 1);
        } else {
            _ = self.set_mode(node, node.flags.get() - Flags::ENABLED);
        }
    }

    /// Undoes [`spend`](Self::spend) after a run that found no event, unless the mode has been set since.
    #[inline]
    pub(crate) fn give_shot_back(&self, node: &Node) -> Result<()> {
        let is_spent = node.flags.get() & (Flags::ENABLED | Flags::ONESHOT) == Flags::ONESHOT;
        if is_spent && self.is_open() {
            self.set_enabled(node, Enabled::Oneshot)
        } else {
            Ok(())
        }
    }

    pub(crate) fn set_paused(&self, node: &Node, paused: bool) -> Result<()> {
        let mut mode = node.flags.get();
        mode.set(Flags::PAUSED, paused);
        // Resuming asks the kernel afresh, and by then the program may have read what was there.
        // Only `PRI` may be reported just once.
        if paused && node.class().role == Role::Io && !node.watch().revents.contains(Events::PRI) {
            self.clear_ready(node);
        }
        self.set_mode(node, mode)
    }

    /// Takes the [`MODE`] flags from `new`. On failure nothing has changed.
    #[inline(never)]
    pub(super) fn set_mode(&self, node: &Node, new: Flags) -> Result<()> {
        let old = node.flags.get();
        self.record_mode(node, new);
        let is_open = node.class().role == Role::Open;
        if old.is_live() && !new.is_live() {
            self.stop_waiting(node);
            if is_open {
                _ = self.notify(node, Notice::Stopped);
            }
        } else if new.is_live() && !old.is_live() {
            self.wake_host();
            self.start_waiting(node)
                .inspect_err(|_| self.record_mode(node, old))?;
            if is_open {
                return self
                    .notify(node, Notice::Started)
                    .inspect_err(|_| self.undo_start(node, old));
            }
        }
        Ok(())
    }

    /// Turns on a new source of an open kind that waits for nothing yet, as a task does.
    #[inline(always)]
    pub(crate) fn start_bare<K: 'static>(
        &self,
        node: &Node,
        started: impl FnOnce(&K) -> Result<()>,
    ) -> Result<()> {
        self.record_mode(node, Flags::ENABLED);
        self.lend_kind(node, started)
            .unwrap_or(Ok(()))
            .inspect_err(|_| self.undo_start(node, Flags::empty()))
    }

    #[cold]
    fn undo_start(&self, node: &Node, old: Flags) {
        if node.is_live() {
            self.record_mode(node, old);
            self.stop_waiting(node);
        }
    }

    #[inline(always)]
    pub(super) fn record_mode(&self, node: &Node, new: Flags) {
        let old = node.flags.get();
        node.flags.set((old - MODE) | new & MODE);
        if keeps_loop_awake(node) {
            self.awake.update(|count| {
                count + usize::from(new.is_active()) - usize::from(old.is_active())
            });
        }
        if (old | new).contains(Flags::HELD_BACK) {
            self.refile_held_back(node);
        }
    }

    #[cold]
    fn refile_held_back(&self, node: &Node) {
        let key = (self.extras(node).held_until.get(), node.serial);
        let mut held_back = self.held_back.borrow_mut();
        held_back
            .iter_mut()
            .for_each(|sources| _ = sources.remove(&key));
        if node.has(Flags::HELD_BACK) {
            held_back[usize::from(node.flags.get().is_active())].insert(key, node.clone());
            self.need_attention();
        }
    }

    /// Follows a change that made the source live. On failure it has done nothing.
    #[inline(always)]
    fn start_waiting(&self, node: &Node) -> Result<()> {
        match node.class().role {
            Role::Timer => self.queue_deadline(node),
            Role::Io => self.register_io(node, node.watch().fd)?,
            Role::Defer => node.set(Flags::PENDING),
            Role::Post | Role::Exit => self.park(node),
            Role::Open => {
                self.register_all(node)?;
                self.queue_deadline(node);
            }
        }
        if node.has(Flags::PENDING) {
            self.mark_ready(node);
        }
        self.start_preparing(node);
        Ok(())
    }

    /// Follows a change that made the source no longer live.
    #[inline(always)]
    pub(super) fn stop_waiting(&self, node: &Node) {
        self.dequeue(node);
        self.stop_preparing(node);
        match node.class().role {
            Role::Timer => self.unqueue_deadline(node),
            Role::Io => self.unregister(node, node.watch().fd),
            Role::Defer => {}
            Role::Post | Role::Exit => self.unpark(node),
            Role::Open => {
                self.unregister_all(node);
                self.unqueue_deadline(node);
            }
        }
    }

    /// Makes a live post or exit source wait for its phase, unless it does or is pending.
    pub(super) fn park(&self, node: &Node) {
        if node.has(Flags::PARKED | Flags::PENDING) {
            return;
        }
        node.set(Flags::PARKED);
        if node.class().role == Role::Exit {
            self.exits
                .borrow_mut()
                .push(node.clone(), self.priority(node));
        } else {
            self.idle_posts.borrow_mut().push(node.clone());
            self.may_have_idle_posts.set(true);
        }
    }

    fn unpark(&self, node: &Node) {
        match node.class().role {
            _ if !node.take(Flags::PARKED) => {}
            Role::Exit => _ = self.exits.borrow_mut().remove(node, self.priority(node)),
            _ => self.idle_posts.borrow_mut().remove(node),
        }
    }

    #[inline]
    fn start_preparing(&self, node: &Node) {
        if let Some(extras) = self
            .extras_if_any(node)
            .filter(|extras| extras.prepare.borrow().is_some())
        {
            let key = (extras.last_prepared.get(), self.priority(node), node.serial);
            self.preparers
                .borrow_mut()
                .push(key, (node.clone(), extras), note_position);
            self.need_attention();
        }
    }

    #[inline]
    fn stop_preparing(&self, node: &Node) {
        if let Some(position) = self
            .extras_if_any(node)
            .and_then(|extras| extras.prepare_position.take())
        {
            self.preparers.borrow_mut().remove(position, note_position);
        }
    }

    pub(crate) fn set_prepare(&self, node: &Node, hook: Option<Hook<Parts>>) -> Result<()> {
        refuse_exit_source(node)?;
        self.stop_preparing(node);
        let _old = self.extras(node).prepare.replace(hook);
        if node.is_live() {
            self.start_preparing(node);
        }
        Ok(())
    }

    pub(crate) fn set_on_error(&self, node: &Node, on_error: OnError) -> Result<()> {
        if on_error == OnError::Exit {
            refuse_exit_source(node)?;
        }
        node.set_on_error(on_error);
        self.note_policy(on_error);
        Ok(())
    }

    pub(crate) fn is_pending(&self, node: &Node) -> Result<bool> {
        refuse_exit_source(node)
            .map(|()| node.class().role == Role::Defer || node.has(Flags::PENDING))
    }

    pub(crate) fn set_priority(&self, node: &Node, priority: i64) -> Result<()> {
        let role = node.class().role;
        if priority != self.priority(node) && role == Role::Open {
            self.notify(node, Notice::MovingTo(Priority(priority)))?;
        }
        if node.has(Flags::REMOVED) || priority == self.priority(node) {
            return Ok(());
        }
        let (queued, is_exit) = (
            node.has(Flags::QUEUED),
            role == Role::Exit && node.has(Flags::PARKED),
        );
        self.dequeue(node);
        self.stop_preparing(node);
        if is_exit {
            self.unpark(node);
        }
        self.store_priority(node, priority);
        if node.has(Flags::WANTS_FLUSH) {
            self.flushes.borrow_mut().set_priority(node.id(), priority);
        }
        if is_exit {
            self.park(node);
        } else if queued {
            self.mark_ready(node);
        }
        if node.is_live() {
            self.start_preparing(node);
            let set_priority = |fd| self.poller.borrow_mut().set_priority(fd, node, priority);
            match role {
                Role::Io => set_priority(node.watch().fd),
                _ => self.each_watch(node, |watch| {
                    _ = (!watch.in_background).then(|| set_priority(watch.fd))
                }),
            }
        }
        // A poll that skipped this source has now skipped too much.
        self.partial_poll_limit
            .update(|limit| limit.map(|_| i64::MIN));
        self.need_attention();
        self.timing(node).map_or(Ok(()), |(clock, accuracy)| {
            self.change_lane(node, clock, accuracy)
        })
    }
}

fn refuse_exit_source(node: &Node) -> Result<()> {
    if node.class().role == Role::Exit {
        Err(Error::WrongKind(node.class().kind))
    } else {
        Ok(())
    }
}
