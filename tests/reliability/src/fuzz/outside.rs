//! The files, signals, threads and children that a random program watches, and what happens to them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::path::PathBuf;
use std::process::Command;
use std::thread::{self, JoinHandle};

use anyhow::Result;
use rustix::fs::{CWD, Mode, OFlags, mkfifoat};
use rustix::io::{read, write};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{self, Pid, PidfdFlags, WaitId, WaitIdOptions};
use sdevent::{Resource, Sender, Signal, Waker};
use sdevent_test_support::random::{Burst, CHANNELS, Dice, FILES, Recipe, Slot, Trigger};
use sdevent_test_support::signals::{Blocking, Route, Set, queue, send_together};
use tempfile::TempDir;

use super::neighbour;
use crate::scenarios::{name_pressure_file, sleeper};
use crate::signals::{blocking, handled_elsewhere, realtime};

const MOST_CHILDREN: usize = 2;

pub(super) struct Outside {
    /// What was last added in each slot.
    recipes: RefCell<BTreeMap<Slot, Recipe>>,
    folder: TempDir,
    pipes: Vec<(OwnedFd, OwnedFd)>,
    fifo: OwnedFd,
    /// Copies of the pipes that sources watch by number, and that get closed behind their backs.
    lent: RefCell<Vec<OwnedFd>>,
    children: RefCell<Vec<(u32, OwnedFd)>>,
    wakers: [Waker; 2],
    pub(super) senders: RefCell<BTreeMap<Slot, Sender<u8>>>,
    neighbour: Cell<Option<JoinHandle<()>>>,
    /// The signals whose mask the program has changed. The loop must put back the others'.
    masked: RefCell<Vec<i32>>,
    _blocking: Blocking,
}

impl Outside {
    pub(super) fn new() -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let fifo = folder.path().join("fifo");
        mkfifoat(CWD, &fifo, Mode::RUSR | Mode::WUSR)?;
        for resource in [Resource::Memory, Resource::Cpu, Resource::Io] {
            name_pressure_file(resource, &fifo, "aGk=");
        }
        let pipes = (1..CHANNELS).map(|_| pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK));
        Ok(Self {
            recipes: RefCell::default(),
            pipes: pipes.collect::<Result<_, _>>()?,
            fifo: rustix::fs::open(fifo, OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?,
            folder,
            lent: RefCell::default(),
            children: RefCell::default(),
            wakers: [Waker::new()?, Waker::new()?],
            senders: RefCell::default(),
            neighbour: Cell::default(),
            masked: RefCell::default(),
            _blocking: blocking(&[Signal::CHLD, realtime(1)]),
        })
    }

    pub(super) fn note(&self, slot: Slot, recipe: Recipe) {
        self.recipes.borrow_mut().insert(slot, recipe);
    }

    pub(super) fn trigger(&self, slot: Slot, trigger: Trigger, dice: &Dice) {
        let Some(&recipe) = self.recipes.borrow().get(&slot) else {
            return;
        };
        match (recipe, trigger) {
            (Recipe::Io { channel, .. }, Trigger::Fire) => _ = write(&self.pipe(channel).1, b"x"),
            (Recipe::Io { channel, .. }, Trigger::Calm) => {
                _ = read(&self.pipe(channel).0, &mut [0; 64]);
            }
            (Recipe::Signal { signal, .. }, _) => _ = queue(signal, 0),
            (Recipe::Inotify { file, .. }, Trigger::Disrupt) => {
                _ = fs::remove_file(self.path(file % (FILES - 1)));
            }
            (Recipe::Inotify { file, .. }, _) => _ = fs::write(self.path(file % (FILES - 1)), "x"),
            (Recipe::Pressure { .. }, _) => _ = write(&self.fifo, b"x"),
            (Recipe::Waker, _) => self.waker(slot).wake(),
            (Recipe::Channel, Trigger::Disrupt) => drop(self.senders.borrow_mut().remove(&slot)),
            (Recipe::Channel, _) => _ = self.senders.borrow().get(&slot).map(|it| it.try_send(0)),
            // Something other than the loop reaps it.
            (Recipe::Child { .. }, Trigger::Disrupt) => {
                if let Some((_, pidfd)) = self.children.borrow().last() {
                    _ = process::pidfd_send_signal(pidfd, process::Signal::KILL);
                    _ = process::waitid(WaitId::PidFd(pidfd.as_fd()), WaitIdOptions::EXITED);
                }
            }
            (Recipe::Child { .. }, _) => {
                use process::Signal as Kill;
                for (_, pidfd) in self.children.borrow().iter() {
                    let signal = dice.pick(&[Kill::STOP, Kill::CONT, Kill::KILL]);
                    _ = process::pidfd_send_signal(pidfd, signal);
                }
            }
            (_, Trigger::Disrupt) => {
                let mut lent = self.lent.borrow_mut();
                if let count @ 1.. = lent.len() {
                    lent.swap_remove(dice.below(count));
                }
            }
            _ => {}
        }
    }

    /// Whatever the loop subscribes to, the handlers that were there first must still run.
    pub(super) fn burst(&self, burst: Burst) {
        let (signals, blocked) = (Vec::from_iter(burst.signals()), Set::blocked());
        let before = Vec::from_iter(burst.signals().map(handled_elsewhere));
        send_together(&signals, burst.route);
        for (signal, before) in signals.into_iter().zip(before) {
            // The neighbour may take one that is sent to the process, and handle it later.
            let may_wait = blocked.contains(signal) || burst.route == Route::ThreadToProcess;
            let heard = handled_elsewhere(signal) > before;
            assert!(heard || may_wait, "an earlier handler of {signal} is deaf");
        }
    }

    pub(super) fn mask(&self, signal: i32, blocked: bool) {
        self.masked.borrow_mut().push(signal);
        if blocked {
            Set::of([signal]).block();
        } else {
            Set::of([signal]).unblock();
        }
    }

    pub(super) fn start_neighbour(&self) {
        self.join_neighbour();
        let wakers = self.wakers.clone();
        (self.neighbour).set(Some(thread::spawn(move || neighbour::run(&wakers))));
    }

    pub(super) fn join_neighbour(&self) {
        if let Some(thread) = self.neighbour.take() {
            thread.join().expect("a panic aborts the process");
        }
    }

    pub(super) fn waker(&self, slot: Slot) -> &Waker {
        &self.wakers[slot % self.wakers.len()]
    }

    /// A file that may not exist, or the folder.
    pub(super) fn path(&self, file: usize) -> PathBuf {
        let names: [_; FILES] = ["a", "b", "."];
        self.folder.path().join(names[file])
    }

    fn pipe(&self, channel: usize) -> &(OwnedFd, OwnedFd) {
        &self.pipes[channel % self.pipes.len()]
    }

    /// A new descriptor for a pipe's reading end. The last channel is a writing end.
    pub(super) fn descriptor(&self, channel: usize) -> std::io::Result<OwnedFd> {
        let (reader, writer) = self.pipe(channel);
        if channel < self.pipes.len() {
            reader
        } else {
            writer
        }
        .try_clone()
    }

    /// The same, but it stays ours. Now and then it is one that was lent before.
    pub(super) fn lend(&self, channel: usize, dice: &Dice) -> RawFd {
        let mut lent = self.lent.borrow_mut();
        if lent.is_empty() || !dice.one_in(4) {
            lent.extend(self.descriptor(channel));
        }
        lent.last().map_or(-1, AsRawFd::as_raw_fd)
    }

    /// A child's id and a pidfd for it, which stays open. It may have ended, but has not been reaped.
    pub(super) fn child(&self, exits_at_once: bool, dice: &Dice) -> Result<(u32, RawFd)> {
        let mut children = self.children.borrow_mut();
        if children.is_empty() || children.len() < MOST_CHILDREN && dice.one_in(2) {
            let child = if exits_at_once {
                Command::new("true")
            } else {
                sleeper()
            }
            .spawn()?;
            let flags = dice.pick(&[PidfdFlags::empty(), PidfdFlags::NONBLOCK]);
            let pidfd = process::pidfd_open(Pid::from_child(&child), flags)?;
            children.push((child.id(), pidfd));
        }
        let (id, pidfd) = &children[dice.below(children.len())];
        // Once it is reaped, its id may pass to a process that is not ours.
        let look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        process::waitid(WaitId::PidFd(pidfd.as_fd()), look)?;
        Ok((*id, pidfd.as_raw_fd()))
    }
}

impl Drop for Outside {
    fn drop(&mut self) {
        self.join_neighbour();
        for (_, pidfd) in self.children.take() {
            _ = process::pidfd_send_signal(pidfd, process::Signal::KILL);
        }
        // Those that a dropped loop leaves are the program's to reap.
        while process::waitid(WaitId::All, WaitIdOptions::EXITED).is_ok() {}
        Set::of(self.masked.take()).unblock();
    }
}
