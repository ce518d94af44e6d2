//! A bare `epoll_wait` loop with room for every event: the floor for descriptors. It has no
//! priorities and no timers.

use std::os::fd::OwnedFd;

use anyhow::Result;
use rustix::buffer::spare_capacity;
use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, Event, EventData, EventFlags};

use super::{Driver, Fd, Readers, Servers, Work, tally};
use crate::harness::Job;

pub(crate) struct Epoll {
    set: OwnedFd,
    events: Vec<Event>,
    sources: u64,
    work: Option<Box<dyn Fn(usize)>>,
}

impl Epoll {
    fn iterate(&mut self, timeout: Option<&Timespec>) -> Result<()> {
        self.events.clear();
        epoll::wait(&self.set, spare_capacity(&mut self.events), timeout)?;
        let ids = self.events.iter().map(|event| event.data.u64() as usize);
        match &self.work {
            Some(work) => ids.for_each(work),
            None => ids.for_each(tally::hit),
        }
        Ok(())
    }
}

impl Driver for Epoll {
    fn new(job: &Job) -> Result<Self> {
        Ok(Self {
            set: epoll::create(CreateFlags::CLOEXEC)?,
            events: Vec::with_capacity(job.size),
            sources: 0,
            work: None,
        })
    }

    fn poll(&mut self) -> Result<()> {
        self.iterate(Some(&Timespec::default()))
    }

    fn run(&mut self) -> Result<()> {
        while !tally::reached() {
            self.iterate(None)?;
        }
        Ok(())
    }
}

impl Readers for Epoll {
    fn add_reader(&mut self, fd: Fd) -> Result<()> {
        let id = EventData::new_u64(self.sources);
        self.sources += 1;
        Ok(epoll::add(&self.set, fd, id, EventFlags::IN)?)
    }
}

impl Servers for Epoll {
    fn add_connection<W: Work>(&mut self, work: &'static W, id: usize) -> Result<()> {
        self.work = Some(Box::new(|id| work.handle(id)));
        self.add_reader(work.input(id))
    }
}
