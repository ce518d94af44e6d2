//! Accepting connections.

use std::io::{ErrorKind, Read};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};

use rustix::net::{Shutdown, shutdown};
use sdevent::{Enabled, Error, EventLoop, Outcome};

use crate::support::{FOREVER, Flag, SECOND, drain, failures, reader, run_until, say, steps};
use crate::{advance, simulated};

/// A listener with `count` clients in its queue.
fn queue_of(count: usize) -> Outcome<(UnixListener, Vec<UnixStream>)> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("socket");
    let listener = UnixListener::bind(&path)?;
    let clients = (0..count).map(|_| UnixStream::connect(&path));
    Ok((listener, clients.collect::<Result<_, _>>()?))
}

#[test]
fn a_tcp_client_comes_non_blocking_and_with_its_address() -> Outcome {
    let (ev, mut accepted) = (EventLoop::<Vec<_>>::new()?, Vec::new());
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let client = TcpStream::connect(listener.local_addr()?)?;
    let _server = ev
        .accept(listener)
        .attach(|all, _, one| Ok(all.push(one)))?;
    run_until(&ev, &mut accepted, |accepted| !accepted.is_empty());
    let (mut stream, address) = accepted.remove(0);
    assert_eq!(address, client.local_addr()?);
    stream.set_read_timeout(Some(FOREVER))?;
    assert!(rustix::fs::fcntl_getfl(&stream)?.contains(rustix::fs::OFlags::NONBLOCK));
    assert_eq!(
        stream.read(&mut [0]).unwrap_err().kind(),
        ErrorKind::WouldBlock
    );
    Ok(())
}

#[test]
fn a_client_that_has_gone_or_that_another_took_is_no_failure() -> Outcome {
    let (ev, (listener, clients)) = (simulated(), queue_of(1)?);
    drop(clients);
    let _first = ev
        .accept(listener.try_clone()?)
        .attach(|log, _, (_, address)| {
            assert!(address.is_unnamed());
            Ok(log.push('a'))
        })?;
    let _second = ev.accept(listener).attach(say('a'))?;
    assert_eq!(drain(&ev), "a");
    Ok(())
}

#[test]
fn a_failing_handler_loses_only_its_own_client() -> Outcome {
    let (ev, (listener, _clients)) = (simulated(), queue_of(5)?);
    let heard = failures(&ev);
    let _server = ev.accept(listener).attach(|log, _, _| {
        log.push('a');
        Err("bad client".into())
    })?;
    assert_eq!(advance(&ev, SECOND), "aaaaa");
    assert_eq!(heard.borrow().len(), 5);
    Ok(())
}

#[test]
fn a_rate_limit_counts_clients() -> Outcome {
    let (ev, (listener, _clients)) = (simulated(), queue_of(5)?);
    let _server = ev.accept(listener).ratelimit(SECOND, 2).attach(say('a'))?;
    assert_eq!(advance(&ev, SECOND / 2), "aa");
    assert_eq!(advance(&ev, SECOND), "aa");
    Ok(())
}

#[test]
fn a_crowd_is_let_in_by_the_dozen_and_starves_nobody() -> Outcome {
    let (ev, (listener, _clients), flag) = (simulated(), queue_of(100)?, Flag::lowered());
    let _server = ev.accept(listener).attach(say('a'))?;
    let _other = reader(&ev, 'r', 0, &flag);
    assert_eq!(steps(&ev, 1), "a");
    flag.raise();
    let log = drain(&ev);
    assert_eq!(log.len(), 100);
    assert!((12..50).contains(&log.find('r').unwrap()), "{log}");
    Ok(())
}

#[test]
fn a_socket_that_does_not_listen_is_refused_or_turned_off() -> Outcome {
    let ev = simulated();
    let stream = UnixListener::from(OwnedFd::from(UnixStream::pair()?.0));
    let refusal = ev.accept(stream).attach(say('x')).err();
    assert!(matches!(refusal, Some(Error::InvalidArgument(_))));

    let (heard, listener) = (failures(&ev), TcpListener::bind("127.0.0.1:0")?);
    let server = ev.accept(listener.try_clone()?).attach(say('x'))?;
    shutdown(listener, Shutdown::Both)?;
    assert_eq!(advance(&ev, 10 * SECOND), "");
    assert_eq!((heard.borrow().len(), server.enabled()?), (1, Enabled::Off));
    Ok(())
}

#[test]
fn a_unix_listener_that_is_shut_down_does_not_spin() -> Outcome {
    let (ev, (listener, _clients)) = (simulated(), queue_of(1)?);
    let heard = failures(&ev);
    let _server = ev.accept(listener.try_clone()?).attach(say('a'))?;
    shutdown(listener, Shutdown::Both)?;
    assert_eq!(advance(&ev, 10 * SECOND), "a");
    assert_eq!(heard.borrow().len(), 1);
    Ok(())
}
