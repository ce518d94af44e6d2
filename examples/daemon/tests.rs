//! The daemon's timeouts on simulated time, with real sockets. No test here waits.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use sdevent::{EventLoop, Outcome};

use crate::server::{ACCEPT_WINDOW, ACCEPTS_PER_WINDOW, Server, accept_from};

const SECOND: Duration = Duration::from_secs(1);

/// A server with the default timeout of a minute, and one client.
fn connected() -> Outcome<(EventLoop<Server>, Server, UnixStream)> {
    let (ev, mut server) = (EventLoop::simulated()?, Server::default());
    let (served, client) = UnixStream::pair()?;
    client.set_nonblocking(true)?;
    server.serve(&ev, served)?;
    Ok((ev, server, client))
}

/// Sends until the server stops reading, and returns what was sent.
fn flood(ev: &EventLoop<Server>, server: &mut Server, mut client: &UnixStream) -> Outcome<Vec<u8>> {
    let mut sent = Vec::new();
    while sent.len() < 64 << 20 {
        let chunk = (sent.len() as u32).to_le_bytes().repeat(1024);
        match client.write(&chunk) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(sent),
            written => sent.extend(&chunk[..written?]),
        }
        ev.run_until_idle(server)?;
    }
    Err("the server buffers without end".into())
}

#[track_caller]
fn assert_statistics(server: &Server, start: &str) {
    assert!(server.to_string().starts_with(start), "{server}");
}

#[test]
fn a_silent_client_is_closed_after_a_minute_and_no_sooner() -> Outcome {
    let (ev, mut server, mut client) = connected()?;
    ev.advance(&mut server, 60 * SECOND - Duration::from_micros(1))?;
    assert_statistics(&server, "1 open");

    ev.advance(&mut server, Duration::from_micros(1))?;
    assert_statistics(&server, "0 open, 1 accepted, 1 timed out");
    assert_eq!(client.read(&mut [0])?, 0);
    Ok(())
}

#[test]
fn a_client_that_speaks_now_and_then_stays_for_a_day() -> Outcome {
    let (ev, mut server, mut client) = connected()?;
    for _ in 0..24 * 62 {
        client.write_all(b"x")?;
        ev.advance(&mut server, 59 * SECOND)?;
        client.read_exact(&mut [0])?;
    }
    assert_statistics(&server, "1 open");
    Ok(())
}

#[test]
fn a_new_timeout_counts_from_a_clients_next_message() -> Outcome {
    let (ev, mut server, mut client) = connected()?;
    server.config.idle_timeout = 5 * SECOND;
    client.write_all(b"x")?;
    ev.advance(&mut server, 5 * SECOND)?;
    assert_statistics(&server, "0 open");
    Ok(())
}

#[test]
fn a_slow_reader_is_held_back_and_then_gets_every_byte() -> Outcome {
    let (ev, mut server, mut client) = connected()?;
    let sent = flood(&ev, &mut server, &client)?;

    let mut received = Vec::new();
    while received.len() < sent.len() {
        ev.advance(&mut server, 50 * SECOND)?;
        let drained = client.read_to_end(&mut received);
        assert_eq!(
            drained.map_err(|error| error.kind()),
            Err(ErrorKind::WouldBlock)
        );
    }
    assert!(received == sent);
    Ok(())
}

#[test]
fn a_client_that_never_reads_times_out() -> Outcome {
    let (ev, mut server, client) = connected()?;
    flood(&ev, &mut server, &client)?;
    ev.advance(&mut server, 60 * SECOND)?;
    assert_statistics(&server, "0 open, 1 accepted, 1 timed out");
    Ok(())
}

#[test]
fn a_client_that_leaves_takes_its_timer_along() -> Outcome {
    let (ev, mut server, client) = connected()?;
    drop(client);
    ev.run_until_idle(&mut server)?;
    assert_eq!(ev.snapshot()?.sources, []);
    Ok(())
}

#[test]
fn a_rush_of_clients_is_let_in_one_window_at_a_time() -> Outcome {
    let (ev, mut server) = (EventLoop::simulated()?, Server::default());
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    accept_from(&ev, listener)?;
    let clients = (0..ACCEPTS_PER_WINDOW + 10).map(|_| TcpStream::connect(address));
    let _clients = clients.collect::<Result<Vec<_>, _>>()?;

    ev.advance(&mut server, ACCEPT_WINDOW / 2)?;
    assert_statistics(&server, "100 open");
    ev.advance(&mut server, ACCEPT_WINDOW / 2)?;
    assert_statistics(&server, "110 open");
    Ok(())
}
