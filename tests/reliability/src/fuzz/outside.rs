//! The files, signals and children that a random program watches, and what happens to them.

use std::cell::RefCell;
use std::fs;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::PathBuf;

use anyhow::Result;
use rustix::fs::{CWD, Mode, OFlags, mkfifoat};
use rustix::io::{read, write};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{self, Pid, PidfdFlags, WaitId, WaitIdOptions};
use sdevent::{Resource, Sender, Signal, Waker};
use tempfile::TempDir;

use super::world::World;
use crate::scenarios::{name_pressure_file, sleeper};
use crate::signals::{self, Blocking, realtime};

const MOST_CHILDREN: usize = 2;

pub(super) struct Files {
    folder: TempDir,
    pipes: Vec<(OwnedFd, OwnedFd)>,
    fifo: OwnedFd,
    /// Copies of the pipes that sources watch by number, and that get closed behind their backs.
    lent: RefCell<Vec<OwnedFd>>,
    children: RefCell<Vec<(u32, OwnedFd)>>,
    pub(super) wakers: [Waker; 2],
    pub(super) senders: RefCell<Vec<Sender<u8>>>,
    _blocking: Blocking,
}

impl Files {
    pub(super) fn new() -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let fifo = folder.path().join("fifo");
        mkfifoat(CWD, &fifo, Mode::RUSR | Mode::WUSR)?;
        name_pressure_file(Resource::Memory, &fifo, "aGk=");
        let pipes = (0..3).map(|_| pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK));
        Ok(Self {
            pipes: pipes.collect::<Result<_, _>>()?,
            fifo: rustix::fs::open(fifo, OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?,
            folder,
            lent: RefCell::default(),
            children: RefCell::default(),
            wakers: [Waker::new()?, Waker::new()?],
            senders: RefCell::default(),
            _blocking: Blocking::new(&[Signal::CHLD, realtime(1), realtime(2)]),
        })
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        for (_, pidfd) in self.children.take() {
            _ = process::pidfd_send_signal(pidfd, process::Signal::KILL);
        }
        // Those that a dropped loop leaves are the program's to reap.
        while process::waitid(WaitId::All, WaitIdOptions::EXITED).is_ok() {}
    }
}

impl World {
    pub(super) fn stimulate(&self) {
        let files = &self.files;
        let (reader, writer) = &files.pipes[self.below(files.pipes.len())];
        match self.below(14) {
            0 | 1 => _ = write(writer, b"x"),
            2 | 3 => _ = read(reader, &mut [0; 64]),
            4 => drop(self.take_one(&files.lent)),
            5 | 6 => _ = signals::send(self.signal(), 0),
            7 | 8 => _ = fs::write(self.path(), "x"),
            9 => _ = fs::remove_file(self.path()),
            10 => _ = write(&files.fifo, b"x"),
            11 => self.pick(&files.wakers).wake(),
            12 => {
                let sender = self.take_one(&files.senders);
                let kept = sender.filter(|sender| sender.try_send(0).is_ok() && !self.one_in(3));
                files.senders.borrow_mut().extend(kept);
            }
            _ => {
                use process::Signal as Kill;
                for (_, pidfd) in files.children.borrow().iter() {
                    _ = process::pidfd_send_signal(
                        pidfd,
                        self.pick(&[Kill::STOP, Kill::CONT, Kill::KILL]),
                    );
                }
            }
        }
    }

    /// Each is blocked or does nothing by default.
    pub(super) fn signal(&self) -> Signal {
        self.pick(&[
            Signal::URG,
            Signal::WINCH,
            Signal::CHLD,
            realtime(1),
            realtime(2),
        ])
    }

    /// The folder, or a file in it that may not exist.
    pub(super) fn path(&self) -> PathBuf {
        self.files.folder.path().join(self.pick(&[".", "a", "b"]))
    }

    /// A new descriptor for one end of a pipe.
    pub(super) fn descriptor(&self) -> std::io::Result<OwnedFd> {
        let (reader, writer) = &self.files.pipes[self.below(self.files.pipes.len())];
        self.pick(&[reader, reader, writer]).try_clone()
    }

    pub(super) fn lent_descriptor(&self) -> RawFd {
        let mut lent = self.files.lent.borrow_mut();
        if lent.is_empty() || !self.one_in(4) {
            lent.extend(self.descriptor());
        }
        lent.last().map_or(-1, AsRawFd::as_raw_fd)
    }

    /// A child's id and a pidfd for it, which stays open. It may have ended, but has not been reaped.
    pub(super) fn child(&self) -> Result<(u32, RawFd)> {
        let mut children = self.files.children.borrow_mut();
        if children.is_empty() || children.len() < MOST_CHILDREN && self.one_in(2) {
            let child = sleeper().spawn()?;
            let flags = self.pick(&[PidfdFlags::empty(), PidfdFlags::NONBLOCK]);
            children.push((
                child.id(),
                process::pidfd_open(Pid::from_child(&child), flags)?,
            ));
        }
        let (id, pidfd) = &children[self.below(children.len())];
        // Once it is reaped, its id may pass to a process that is not ours.
        let look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        process::waitid(WaitId::PidFd(std::os::fd::AsFd::as_fd(pidfd)), look)?;
        Ok((*id, pidfd.as_raw_fd()))
    }
}
