//! The connection on simulated time, with real sockets.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use sdevent::{Enabled, EventLoop, Outcome, Source};

use crate::buffers::LONGEST_MESSAGE;
use crate::connection::{Connection, Sends};
use crate::{KEEP_ALIVE, serve};

thread_local! {
    static CALLS: RefCell<BTreeMap<&'static str, usize>> = RefCell::default();
}

pub(crate) fn count(call: &'static str) {
    CALLS.with_borrow_mut(|calls| *calls.entry(call).or_default() += 1);
}

/// A stream that counts its reads and writes.
struct Counted(UnixStream);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        count("read");
        self.0.read(buffer)
    }
}

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        count("write");
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsFd for Counted {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn client_of(ev: &EventLoop) -> Outcome<(Source<Connection<Counted>>, UnixStream)> {
    let (served, client) = UnixStream::pair()?;
    client.set_nonblocking(true)?;
    Ok((serve(ev, Counted(served))?, client))
}

/// All that the client can read once the loop is idle.
fn replies(ev: &EventLoop, mut client: &UnixStream) -> Outcome<String> {
    ev.run_until_idle(&mut ())?;
    let mut text = String::new();
    match client.read_to_string(&mut text) {
        Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error.into()),
        _ => Ok(text),
    }
}

#[test]
fn the_handler_gets_whole_messages_however_they_are_cut() -> Outcome {
    let ev = EventLoop::simulated()?;
    let (_source, mut client) = client_of(&ev)?;
    for (piece, reply) in [("on", ""), ("e\r\ntw", "ONE\n"), ("o\n\nth", "TWO\n\n")] {
        client.write_all(piece.as_bytes())?;
        assert_eq!(replies(&ev, &client)?, reply);
    }
    Ok(())
}

#[test]
fn a_batch_takes_one_read_and_one_write() -> Outcome {
    for size in [1, 10, 1_000, 8_000] {
        let ev = EventLoop::simulated()?;
        let (_source, mut client) = client_of(&ev)?;
        CALLS.take();
        client.write_all("a\n".repeat(size).as_bytes())?;
        assert!(replies(&ev, &client)? == "A\n".repeat(size));
        let calls = CALLS.take();
        assert_eq!((calls["read"], calls["write"]), (1, 1), "{size}");
    }
    Ok(())
}

#[test]
fn replies_are_sent_before_an_exit_even_from_an_exit_source() -> Outcome {
    let ev = EventLoop::simulated()?;
    let (source, mut client) = client_of(&ev)?;
    client.write_all(b"one\nstop\nlate\n")?;
    let handle = source.handle();
    ev.on_exit()
        .once(move |(), _, ()| Ok(handle.send("bye")?))?;
    ev.run(&mut ())?;
    let mut buffer = [0; 64];
    let count = client.read(&mut buffer)?;
    assert_eq!(&buffer[..count], b"ONE\nSTOP\nbye\n");
    assert_eq!(CALLS.take()["write"], 2);
    Ok(())
}

/// With prepare callbacks in place of these hooks, each source would be called for each event.
#[test]
fn one_event_for_each_of_400_sources_takes_400_calls_of_each_hook() -> Outcome {
    for size in [40, 400] {
        let ev = EventLoop::simulated()?;
        let all = (0..size)
            .map(|_| client_of(&ev))
            .collect::<Outcome<Vec<_>>>()?;
        let linear = ["dispatch", "flush", "notice", "read", "write"].map(|call| (call, size));
        for is_one_batch in [true, false] {
            CALLS.take();
            for (_, client) in &all {
                { client }.write_all(b"a\n")?;
                if !is_one_batch {
                    ev.run_until_idle(&mut ())?;
                }
            }
            for (_, client) in &all {
                assert_eq!(replies(&ev, client)?, "A\n");
            }
            assert_eq!(CALLS.take(), linear.into());
        }
    }
    Ok(())
}

#[test]
fn a_silent_peer_is_pinged_and_then_dropped() -> Outcome {
    let (ev, moment) = (EventLoop::simulated()?, Duration::from_micros(1));
    let (source, mut client) = client_of(&ev)?;
    for _ in 0..3 {
        client.write_all(b"PING\nPONG\n")?;
        ev.advance(&mut (), KEEP_ALIVE - moment)?;
        assert_eq!(replies(&ev, &client)?, "PONG\n");
        ev.advance(&mut (), moment)?;
        assert_eq!(replies(&ev, &client)?, "PING\n");
    }
    let failure = ev.advance(&mut (), KEEP_ALIVE).unwrap_err().to_string();
    assert!(failure.ends_with("is now removed: timed out"), "{failure}");
    assert!(!source.exists() && client.read(&mut [0])? == 0);
    Ok(())
}

#[test]
fn a_slow_reader_is_held_back_and_has_every_reply_before_the_end() -> Outcome {
    let (ev, line) = (EventLoop::simulated()?, "a".repeat(999) + "\n");
    let (source, mut client) = client_of(&ev)?;
    let mut sent = 0;
    while client.write(line.as_bytes()).is_ok() {
        sent += 1;
        assert!(sent < 10_000, "it buffers without end");
        ev.run_until_idle(&mut ())?;
    }
    client.shutdown(Shutdown::Write)?;
    let mut received = String::new();
    while source.exists() {
        received += &replies(&ev, &client)?;
    }
    assert!(received == line.to_uppercase().repeat(sent));
    Ok(())
}

#[test]
fn messages_that_were_read_outlast_being_off_and_last_words_a_drop() -> Outcome {
    let ev = EventLoop::simulated()?;
    let (source, mut client) = client_of(&ev)?;
    client.write_all(b"a\nb\nc\n")?;
    for reply in ["A\n", "B\n", "C\n"] {
        source.set_enabled(Enabled::Oneshot)?;
        assert_eq!(replies(&ev, &client)?, reply);
    }
    assert!(source.send("two\nlines").is_err());
    source.send("bye")?;
    drop(source);
    assert_eq!(replies(&ev, &client)?, "bye\n");
    Ok(())
}

#[test]
fn bad_input_ends_the_connection_and_is_explained() -> Outcome {
    let too_long = vec![b'a'; LONGEST_MESSAGE + 1];
    for (input, cause) in [
        (&too_long[..], "longer than 64 KiB"),
        (b"\xff\n", "invalid utf-8"),
        (b"half", "cut short"),
    ] {
        let ev = EventLoop::simulated()?;
        let (source, mut client) = client_of(&ev)?;
        client.write_all(input)?;
        client.shutdown(Shutdown::Write)?;
        let failure = ev.run_until_idle(&mut ()).unwrap_err().to_string();
        assert!(failure.contains(cause) && !source.exists(), "{failure}");
    }
    Ok(())
}
