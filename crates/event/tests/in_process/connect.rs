//! Connecting by name, by address and by path.

use std::io::{self, ErrorKind};
use std::net::{Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use rustix::net::{AddressFamily, SocketType, bind, getsockname, listen, socket};
use sdevent::kind::Connect;
use sdevent::{Accuracy, Builder, Destination, Enabled, EventLoop, Outcome, Source, Timestamp};

use crate::support::{SECOND, say};
use crate::{MILLISECOND, advance, simulated};

/// Each result, and when it came.
type Results<T = TcpStream> = Vec<(io::Result<T>, Timestamp)>;

/// The one result of a source, and how much simulated time it took.
fn outcome<T: From<OwnedFd> + 'static>(
    connect: impl FnOnce(&EventLoop<Results<T>>) -> Builder<'_, Results<T>, Connect<T>>,
) -> Outcome<(io::Result<T>, Duration)> {
    let (ev, mut results) = (EventLoop::simulated()?, Vec::new());
    let (start, _source) = (ev.now(), record(connect(&ev))?);
    ev.advance(&mut results, 3600 * SECOND)?;
    assert_eq!(results.len(), 1);
    let (result, end) = results.remove(0);
    Ok((result, end - start))
}

fn record<T: From<OwnedFd> + 'static>(
    connect: Builder<'_, Results<T>, Connect<T>>,
) -> Outcome<Source<Connect<T>>> {
    Ok(connect.attach(|results, cx, result| Ok(results.push((result, cx.now()))))?)
}

fn open_port() -> Outcome<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    Ok((listener, address))
}

/// A port that refuses, and that nobody else can take meanwhile.
fn closed_port() -> Outcome<(Vec<OwnedFd>, SocketAddr)> {
    let bound = |family, address: SocketAddr| {
        let socket = socket(family, SocketType::STREAM, None)?;
        bind(&socket, &address).map(|()| socket)
    };
    let four = bound(AddressFamily::INET, "127.0.0.1:0".parse()?)?;
    let address = SocketAddr::try_from(getsockname(&four)?)?;
    // `localhost` may mean this too, on a machine that has it.
    let six = bound(
        AddressFamily::INET6,
        (Ipv6Addr::LOCALHOST, address.port()).into(),
    );
    Ok(([four].into_iter().chain(six).collect(), address))
}

/// A port that does not answer, as its queue is full.
fn silent_port() -> Outcome<((TcpListener, TcpStream), SocketAddr)> {
    let (listener, address) = open_port()?;
    listen(&listener, 0)?;
    let filler = TcpStream::connect(address)?;
    assert!(crate::support::is_readable(&listener, 10 * SECOND));
    Ok(((listener, filler), address))
}

#[test]
fn every_way_to_name_a_server_gives_a_non_blocking_stream() -> Outcome {
    let (_listener, address) = open_port()?;
    let ways: [Destination; 5] = [
        format!("localhost:{}", address.port()).into(),
        ("localhost", address.port()).into(),
        ("127.0.0.1", address.port()).into(),
        address.to_string().as_str().into(),
        address.into(),
    ];
    for to in ways {
        let (stream, took) = outcome(|ev| ev.connect(to))?;
        let stream = stream?;
        assert_eq!((stream.peer_addr()?, took), (address, Duration::ZERO));
        assert!(rustix::fs::fcntl_getfl(&stream)?.contains(rustix::fs::OFlags::NONBLOCK));
    }
    Ok(())
}

#[test]
fn a_failure_names_the_destination_and_the_cause() -> Outcome {
    let (_closed, address) = closed_port()?;
    let refusal = outcome(|ev| ev.connect(address))?.0.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::ConnectionRefused);
    assert!(
        refusal
            .to_string()
            .starts_with(&format!("cannot connect to {address}: "))
    );
    // None of these gets as far as a name server.
    for name in ["localhost", "localhost:http!", "local\0host:80", ""] {
        let error = outcome(|ev| ev.connect(name))?.0.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(&format!("{name:?}")));
    }
    assert!(outcome(|ev| ev.connect(Vec::new()))?.0.is_err());
    Ok(())
}

#[test]
fn the_next_address_is_tried_at_once_after_a_refusal_and_soon_after_silence() -> Outcome {
    let (closed, silent, open) = (closed_port()?, silent_port()?, open_port()?);
    let (stream, took) = outcome(|ev| ev.connect(vec![closed.1, closed.1, open.1]))?;
    assert_eq!((stream?.peer_addr()?, took), (open.1, Duration::ZERO));
    let (stream, took) = outcome(|ev| ev.connect(vec![silent.1, open.1]))?;
    assert_eq!((stream?.peer_addr()?, took), (open.1, 250 * MILLISECOND));
    Ok(())
}

#[test]
fn silence_ends_in_a_timeout() -> Outcome {
    let (_silent, address) = silent_port()?;
    let (result, took) = outcome(|ev| ev.connect(address))?;
    assert_eq!(
        (result.unwrap_err().kind(), took),
        (ErrorKind::TimedOut, 30 * SECOND)
    );
    let (result, took) = outcome(|ev| ev.connect(address).timeout(MILLISECOND))?;
    assert_eq!(
        (result.unwrap_err().kind(), took),
        (ErrorKind::TimedOut, MILLISECOND)
    );
    Ok(())
}

#[test]
fn the_timeout_covers_a_lookup_that_waits_for_the_pool() -> Outcome {
    let (ev, mut results) = (EventLoop::<Results>::simulated()?, Vec::new());
    let (_release, released) = std::sync::mpsc::channel::<()>();
    ev.set_blocking_threads(1)?;
    let hog = ev
        .blocking(move |_| released.recv())
        .attach(|_, _, _| Ok(()))?;
    hog.pause()?;
    let _source = record(ev.connect("localhost").timeout(MILLISECOND))?;
    ev.advance(&mut results, SECOND)?;
    assert_eq!(results.remove(0).0.unwrap_err().kind(), ErrorKind::TimedOut);
    Ok(())
}

#[test]
fn a_unix_client_waits_for_room_in_the_queue() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("socket");
    let missing = outcome(|ev| ev.connect_unix(&path))?.0.unwrap_err();
    assert_eq!(missing.kind(), ErrorKind::NotFound);
    assert!(outcome(|ev| ev.connect_unix("x".repeat(200)))?.0.is_err());

    let listener = UnixListener::bind(&path)?;
    listen(&listener, 0)?;
    let _filler = UnixStream::connect(&path)?;
    let (ev, mut results) = (EventLoop::simulated()?, Vec::new());
    let _source = record(ev.connect_unix(&path))?;
    ev.advance(&mut results, SECOND)?;
    assert!(results.is_empty());
    listener.accept()?;
    ev.advance(&mut results, SECOND)?;
    assert_eq!(
        results.remove(0).0?.peer_addr()?.as_pathname(),
        Some(&*path)
    );
    Ok(())
}

#[test]
fn a_source_that_is_oneshot_or_paused_on_the_way_still_connects_once() -> Outcome {
    let (ev, (_listener, address)) = (simulated(), open_port()?);
    let connect = ev.connect(("localhost", address.port()));
    let source = connect.enabled(Enabled::Oneshot).attach(say('c'))?;
    crate::support::steps(&ev, 1);
    source.pause()?;
    assert_eq!(advance(&ev, SECOND), "");
    source.resume()?;
    assert_eq!(advance(&ev, SECOND), "c");
    source.set_enabled(Enabled::On)?;
    assert_eq!(advance(&ev, 60 * SECOND), "");
    Ok(())
}

/// When each attempt failed, in seconds.
type Retries = Vec<u64>;

fn keep_trying(ev: &EventLoop<Retries>, port: u16, start: Timestamp, pause: Duration) -> Outcome {
    ev.connect(("localhost", port))
        .once(move |retries, cx, stream| {
            assert_eq!(stream.unwrap_err().kind(), ErrorKind::ConnectionRefused);
            retries.push((cx.now() - start).as_secs());
            cx.after(pause, Accuracy::EXACT)
                .once(move |_, cx, _| keep_trying(cx, port, start, (2 * pause).min(30 * SECOND)))?;
            Ok(())
        })?;
    Ok(())
}

#[test]
fn a_client_that_looks_up_a_name_and_backs_off_retries_alike_in_every_run() -> Outcome {
    let (_closed, address) = closed_port()?;
    let due = [0, 1, 3, 7, 15].into_iter().chain((31..600).step_by(30));
    for _ in 0..20 {
        let (ev, mut retries) = (EventLoop::simulated()?, Retries::new());
        keep_trying(&ev, address.port(), ev.now(), SECOND)?;
        ev.advance(&mut retries, 600 * SECOND)?;
        assert_eq!(retries, due.clone().collect::<Retries>());
    }
    Ok(())
}
