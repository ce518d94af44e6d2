//! Handing events to sources: one event at a time for each priority, and each sharer gets its own copy.

use std::cell::RefCell;
use std::os::fd::{AsFd, BorrowedFd};
use std::rc::{Rc, Weak};

use rustix::fs::inotify::{self, CreateFlags};
use rustix::io::Errno;

use super::event::{InotifyEvent, InotifyMask, LARGEST, OVERSIZED};
use super::recipient::Recipient;
use super::watches::Watches;
use crate::kind::{Cause, Control};
use crate::sources::group::{Group, Reader, Reads};
use crate::sys::Descriptor;
use crate::sys::descriptor::above_stdio;
use crate::{Error, EventLoop, Priority, Result, State};

/// The inotify descriptor of one priority.
pub(super) struct Instance {
    pub(super) fd: Descriptor,
    pub(super) watches: RefCell<Watches>,
    /// Read from the kernel, and not handed out yet. Reading little lets the kernel merge repeats.
    bytes: RefCell<Vec<u8>>,
    /// The sources that got the last event, which may not all have run.
    recipients: RefCell<Vec<Weak<Recipient>>>,
}

impl Instance {
    pub(super) fn join(ev: &EventLoop, priority: Priority) -> Result<Rc<Group<Self>>> {
        Group::join(ev, priority, || {
            let fd =
                inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).and_then(above_stdio);
            let fd = fd.map_err(Error::os("inotify_init1"))?;
            Ok(Self {
                fd: fd.into(),
                watches: RefCell::default(),
                bytes: RefCell::default(),
                recipients: RefCell::default(),
            })
        })
    }

    /// Whether a source is still queued for the last event. One that is held back holds nobody up.
    fn is_busy(&self, reader: &Control<Reader<Self>>) -> bool {
        let waits = |Recipient { source, .. }: &Recipient| {
            source.is_live() && source.is_ready() && source.priority() == reader.priority()
        };
        let mut recipients = self.recipients.borrow_mut();
        while recipients
            .pop_if(|recipient| !recipient.upgrade().is_some_and(|it| waits(&it)))
            .is_some()
        {}
        !recipients.is_empty()
    }

    fn read(&self, bytes: &mut Vec<u8>) -> Result<()> {
        let mut read = |buffer: &mut [u8]| {
            rustix::io::read(&self.fd, &mut *buffer).map(|count| bytes.extend(&buffer[..count]))
        };
        // An event that does not fit would block the queue for ever.
        let result = match read(&mut [0; LARGEST]) {
            Err(Errno::INVAL) => read(&mut vec![0; OVERSIZED]),
            result => result,
        };
        match result {
            Err(Errno::AGAIN | Errno::INTR) => Ok(()),
            result => result.map_err(Error::os("reading inotify events")),
        }
    }

    fn hand_out(&self, event: &InotifyEvent) {
        let (mut watches, mut recipients) =
            (self.watches.borrow_mut(), self.recipients.borrow_mut());
        let mut offer = |sharer: &Rc<Recipient>| {
            recipients.extend(sharer.offer(event).then(|| Rc::downgrade(sharer)))
        };
        if event.mask().contains(InotifyMask::Q_OVERFLOW) {
            watches
                .inodes
                .iter()
                .flat_map(|(_, inode)| inode.sharers.values())
                .for_each(offer);
        } else if let Some(inode) =
            watches.inode_of(event.watch(), event.mask().contains(InotifyMask::IGNORED))
        {
            inode.sharers.values().for_each(&mut offer);
        }
    }
}

impl AsFd for Instance {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Reads for Instance {
    /// Hands out events until one finds a source to run.
    fn notice(&self, reader: &Control<Reader<Self>>, cause: Cause) -> Result<()> {
        let mut bytes = self.bytes.borrow_mut();
        if cause != Cause::Check && bytes.is_empty() && !self.is_busy(reader) {
            self.read(&mut bytes)?;
        }
        while !bytes.is_empty() && !self.is_busy(reader) {
            self.hand_out(&InotifyEvent::take_from(&mut bytes));
        }
        // No descriptor will announce the rest.
        if !bytes.is_empty() {
            reader.request_check();
        }
        Ok(())
    }

    fn flush(&self, reader: &Control<Reader<Self>>) {
        if reader.ev().state() != State::Exiting {
            self.watches.borrow_mut().close_files();
        }
    }
}
