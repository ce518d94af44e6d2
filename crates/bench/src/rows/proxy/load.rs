//! Clients and the echo server behind the proxy. They share one thread, which leaves the proxy a
//! core of its own on a small machine.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

type Message = [u8; 64];

const STALLED: Timespec = Timespec {
    tv_sec: 10,
    tv_nsec: 0,
};

enum End {
    /// Holds the request that awaits its echo.
    Client(UnixStream, Message),
    Server(UnixStream),
}

pub(super) struct Load {
    set: OwnedFd,
    ends: Vec<End>,
    /// Makes every request different.
    sent: u64,
}

impl Load {
    /// Opens `count` connections through the proxy, one at a time so that no backlog overflows.
    pub(super) fn connect(front: &Path, backend: &UnixListener, count: usize) -> Result<Self> {
        let (set, mut ends) = (epoll::create(CreateFlags::CLOEXEC)?, Vec::new());
        for _ in 0..count {
            let client = UnixStream::connect(front)?;
            let called = poll(&mut [PollFd::new(backend, PollFlags::IN)], Some(&STALLED))?;
            ensure!(called == 1, "the proxy did not connect");
            let (server, _) = backend.accept()?;
            for (offset, stream) in [&client, &server].into_iter().enumerate() {
                let index = EventData::new_u64((ends.len() + offset) as u64);
                epoll::add(&set, stream, index, EventFlags::IN)?;
            }
            ends.extend([End::Client(client, [0; _]), End::Server(server)]);
        }
        Ok(Self { set, ends, sent: 0 })
    }

    /// Keeps one request in flight on each connection for `time`, and returns the round trips.
    pub(super) fn run(&mut self, time: Duration) -> Result<u64> {
        let (start, sent_before) = (Instant::now(), self.sent);
        (0..self.ends.len()).try_for_each(|index| self.send(index))?;
        let (mut trips, mut events) = (0, Vec::with_capacity(256));
        while trips < self.sent - sent_before {
            epoll::wait(&self.set, spare_capacity(&mut events), Some(&STALLED))?;
            ensure!(!events.is_empty(), "the proxy stalled");
            let in_time = start.elapsed() < time;
            for index in events.drain(..).map(|event| event.data.u64() as usize) {
                if self.receive(index)? {
                    trips += 1;
                    if in_time {
                        self.send(index)?;
                    }
                }
            }
        }
        Ok(trips)
    }

    fn send(&mut self, index: usize) -> Result<()> {
        if let End::Client(stream, request) = &mut self.ends[index] {
            self.sent += 1;
            request.as_chunks_mut().0.fill(self.sent.to_ne_bytes());
            stream.write_all(request)?;
        }
        Ok(())
    }

    /// Takes one message, and returns whether it completes a round trip.
    fn receive(&mut self, index: usize) -> Result<bool> {
        let mut message: Message = [0; _];
        match &mut self.ends[index] {
            End::Server(stream) => {
                stream.read_exact(&mut message)?;
                stream.write_all(&message)?;
                Ok(false)
            }
            End::Client(stream, request) => {
                stream.read_exact(&mut message)?;
                ensure!(message == *request, "an echo differs from its request");
                Ok(true)
            }
        }
    }
}
