//! A source's descriptors, which are in the epoll set while it is live.

use std::os::fd::RawFd;

use super::extras::OpenWatch;
use super::poller::Interest;
use super::state::{Core, Node};
use crate::node::{Flags, Watch};
use crate::types::{Error, Events, Result};

fn check_mask(events: Events) -> Result<()> {
    let refusal = Error::InvalidArgument("the event mask has bits that a source cannot ask for");
    Events::all().contains(events).then_some(()).ok_or(refusal)
}

/// Asking for edges again makes the kernel report a descriptor that is still ready.
fn needs_the_kernel(old: Events, new: Events) -> bool {
    old != new || new.contains(Events::EDGE)
}

/// # The one descriptor of an I/O source
impl Core {
    fn io_interest(&self, node: &Node, events: Events) -> Interest {
        // Keeps the kernel from reporting a one-shot source at every poll while it waits for its turn.
        let oneshot = if node.has(Flags::ONESHOT) {
            libc::EPOLLONESHOT
        } else {
            0
        };
        Interest {
            events: events | Events::from_bits_retain(oneshot as u32),
            priority: self.priority(node),
            pollable_only: node.has(Flags::POLLABLE_ONLY),
        }
    }

    #[inline(always)]
    pub(super) fn register_io(&self, node: &Node, fd: RawFd) -> Result<()> {
        self.register(node, fd, self.io_interest(node, node.watch().events))
    }

    #[inline(always)]
    fn register(&self, node: &Node, fd: RawFd, interest: Interest) -> Result<()> {
        self.need_attention_for(interest.priority);
        self.poller.borrow_mut().add(fd, node, interest)
    }

    #[inline(always)]
    pub(super) fn unregister(&self, node: &Node, fd: RawFd) {
        let mut poller = self.poller.borrow_mut();
        // A forked child shares the parent's epoll sets.
        if self.is_forked() {
            poller.forget(fd, node)
        } else {
            poller.delete(fd, node)
        }
    }

    /// Gives a new source its descriptor.
    pub(crate) fn give_watch(&self, node: &Node, fd: RawFd, events: Events) -> Result<()> {
        node.set_watch(Watch {
            fd,
            events,
            revents: Events::empty(),
        });
        if fd < 0 {
            Err(Error::BadDescriptor(fd))
        } else {
            check_mask(events)
        }
    }

    pub(crate) fn set_fd(&self, node: &Node, fd: RawFd) -> Result<()> {
        let watch = node.watch();
        if fd < 0 {
            return Err(Error::BadDescriptor(fd));
        }
        if node.is_live() && watch.fd != fd {
            self.register_io(node, fd)?;
            self.unregister(node, watch.fd);
        }
        node.set_watch(Watch { fd, ..watch });
        Ok(())
    }

    /// Registers `fd` afresh, since its number may now mean another file. On
    /// failure the source watches nothing, and the caller must turn it off.
    pub(crate) fn follow_fd(&self, node: &Node, fd: RawFd) -> Result<()> {
        self.unregister(node, node.watch().fd);
        self.clear_ready(node);
        node.set_watch(Watch { fd, ..node.watch() });
        if node.is_live() {
            self.register_io(node, fd)
        } else {
            Ok(())
        }
    }

    pub(crate) fn set_events(&self, node: &Node, events: Events) -> Result<()> {
        check_mask(events)?;
        let watch = node.watch();
        if needs_the_kernel(watch.events, events) {
            if node.is_live() {
                self.poller.borrow_mut().modify(
                    watch.fd,
                    node,
                    self.io_interest(node, events).events,
                )?;
            }
            node.set_watch(Watch { events, ..watch });
            self.clear_ready(node);
        }
        Ok(())
    }

    /// Follows a switch between on and oneshot. As upstream, that reports a ready descriptor again.
    pub(super) fn renew_io(&self, node: &Node) {
        let Watch { fd, events, .. } = node.watch();
        // It fails only if the descriptor was closed, and is silent anyway.
        _ = self
            .poller
            .borrow_mut()
            .modify(fd, node, self.io_interest(node, events).events);
    }
}

/// # The descriptors of an open kind
impl Core {
    /// Calls `action` for each. It must not change them.
    #[inline]
    pub(super) fn each_watch(&self, node: &Node, action: impl FnMut(&OpenWatch)) {
        if let Some(extras) = self.extras_if_any(node) {
            extras.watches.borrow().iter().for_each(action);
        }
    }

    fn register_open(&self, node: &Node, watch: &OpenWatch) -> Result<()> {
        let priority = if watch.in_background {
            i64::MAX
        } else {
            self.priority(node)
        };
        self.register(
            node,
            watch.fd,
            Interest {
                events: watch.events,
                priority,
                pollable_only: false,
            },
        )
    }

    /// Registers all, or none.
    #[inline]
    pub(super) fn register_all(&self, node: &Node) -> Result<()> {
        let mut result = Ok(());
        self.each_watch(node, |watch| {
            if result.is_ok() {
                result = self.register_open(node, watch);
            }
        });
        result.inspect_err(|_| self.unregister_all(node))
    }

    #[inline]
    pub(super) fn unregister_all(&self, node: &Node) {
        self.each_watch(node, |watch| self.unregister(node, watch.fd));
    }

    /// Adds a descriptor, or changes what it is watched for.
    pub(crate) fn watch(
        &self,
        node: &Node,
        fd: RawFd,
        events: Events,
        in_background: bool,
    ) -> Result<()> {
        check_mask(events)?;
        let extras = self.extras(node);
        let mut watches = extras.watches.borrow_mut();
        if let Some(watch) = watches.iter_mut().find(|watch| watch.fd == fd) {
            if node.is_live() && needs_the_kernel(watch.events, events) {
                self.poller.borrow_mut().modify(fd, node, events)?;
            }
            watch.events = events;
        } else {
            let watch = OpenWatch {
                fd,
                events,
                in_background,
            };
            if node.is_live() {
                self.register_open(node, &watch)?;
            }
            watches.push(watch);
        }
        Ok(())
    }

    pub(crate) fn unwatch(&self, node: &Node, fd: RawFd) {
        self.extras(node)
            .watches
            .borrow_mut()
            .retain(|watch| watch.fd != fd);
        self.unregister(node, fd);
    }
}
