//! Clients that each keep one request in flight and check its answer. They share one thread, which
//! leaves the server a core of its own on a small machine.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};
use std::{process, thread};

use anyhow::{Context, Result, ensure};
use rustix::buffer::spare_capacity;
use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::net::sockopt::set_socket_linger;

use crate::probes::CpuClock;

type Message = [u8; 64];

const HTTP_REQUEST: &[u8] = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
pub(super) const HTTP_BODY: &str = "Hello, world!";

pub(super) const STALLED: Timespec = Timespec {
    tv_sec: 30,
    tv_nsec: 0,
};

/// What this thread does at one socket.
#[derive(Clone, Copy)]
pub(super) enum Role {
    /// Sends 64 bytes that differ each time, and expects them back.
    EchoClient,
    /// Sends a GET, and expects [`HTTP_BODY`].
    HttpClient,
    /// Stands behind a proxy.
    EchoServer,
}

struct End {
    socket: File,
    role: Role,
    /// The request that awaits its echo.
    request: Message,
}

pub(super) struct Load {
    set: OwnedFd,
    ends: Vec<End>,
    /// Makes every request different.
    sent: u64,
}

/// Opens `count` TCP connections on loopback, whose clients stay busy for the rest of the process.
/// Returns the server's ends, non-blocking, and the clients' CPU clock. A wrong or missing answer
/// ends the process.
pub(super) fn busy_connections(count: usize, role: Role) -> Result<(Vec<TcpStream>, CpuClock)> {
    let (listener, mut load) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, Load::new()?);
    let connect = |_| {
        let client = TcpStream::connect(listener.local_addr()?);
        let client = client.context("cannot connect; see ulimit -Hn")?;
        let (server, _) = listener.accept()?;
        server.set_nonblocking(true)?;
        for end in [&client, &server] {
            end.set_nodelay(true)?;
            // Or the ports of one run would be held for a minute, and the next would lack them.
            set_socket_linger(end, Some(Duration::ZERO))?;
        }
        load.add(client, role)?;
        Ok(server)
    };
    let servers = (0..count).map(connect).collect::<Result<_>>()?;
    let clients = thread::spawn(move || {
        if let Err(error) = load.run(Duration::MAX) {
            eprintln!("{error}");
            process::exit(1);
        }
    });
    Ok((servers, CpuClock::of_thread(&clients)?))
}

impl Load {
    pub(super) fn new() -> Result<Self> {
        Ok(Self {
            set: epoll::create(CreateFlags::CLOEXEC)?,
            ends: Vec::new(),
            sent: 0,
        })
    }

    pub(super) fn add(&mut self, socket: impl Into<OwnedFd>, role: Role) -> Result<()> {
        let socket = File::from(socket.into());
        let index = EventData::new_u64(self.ends.len() as u64);
        epoll::add(&self.set, &socket, index, EventFlags::IN)?;
        self.ends.push(End {
            socket,
            role,
            request: [0; _],
        });
        Ok(())
    }

    /// Keeps one request in flight on each connection for `time`, and returns the round trips.
    pub(super) fn run(&mut self, time: Duration) -> Result<u64> {
        let (start, sent_before) = (Instant::now(), self.sent);
        (0..self.ends.len()).try_for_each(|index| self.send(index))?;
        let (mut trips, mut events) = (0, Vec::with_capacity(256));
        while trips < self.sent - sent_before {
            epoll::wait(&self.set, spare_capacity(&mut events), Some(&STALLED))?;
            ensure!(!events.is_empty(), "the server stalled");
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
        let end = &mut self.ends[index];
        match end.role {
            Role::EchoServer => return Ok(()),
            Role::HttpClient => end.socket.write_all(HTTP_REQUEST)?,
            Role::EchoClient => {
                end.request.as_chunks_mut().0.fill(self.sent.to_ne_bytes());
                end.socket.write_all(&end.request)?;
            }
        }
        self.sent += 1;
        Ok(())
    }

    /// Takes one message, and returns whether it completes a round trip.
    fn receive(&mut self, index: usize) -> Result<bool> {
        let (end, mut message) = (&mut self.ends[index], [0; size_of::<Message>()]);
        match end.role {
            Role::EchoServer => {
                end.socket.read_exact(&mut message)?;
                end.socket.write_all(&message)?;
                return Ok(false);
            }
            Role::EchoClient => {
                end.socket.read_exact(&mut message)?;
                ensure!(message == end.request, "an echo differs from its request");
            }
            Role::HttpClient => {
                let (mut response, mut length) = ([0; 512], 0);
                while !response[..length].ends_with(HTTP_BODY.as_bytes()) {
                    let more = end.socket.read(&mut response[length..])?;
                    ensure!(more > 0, "a response lacks its body");
                    length += more;
                }
                ensure!(response.starts_with(b"HTTP/1.1 200 "), "a request failed");
            }
        }
        Ok(true)
    }
}
