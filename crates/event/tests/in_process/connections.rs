//! What a daemon does with a connection: read it, pause it, hand it on, and fail on it.

use std::collections::HashMap;
use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use sdevent::kind::Io;
use sdevent::{Error, EventLoop, Events, Outcome, Source};

use crate::support::*;
use crate::{advance, simulated};

/// Our end as std's `accept` returns it, and the client's.
fn accepted() -> Outcome<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let client = TcpStream::connect(listener.local_addr()?)?;
    client.set_read_timeout(Some(FOREVER))?;
    Ok((listener.accept()?.0, client))
}

/// Whether the source of `ours` is still there after its handler has failed.
fn outlives_a_failure(ours: impl Into<OwnedFd>, events: Events) -> Outcome<bool> {
    let ev = simulated();
    let heard = failures(&ev);
    let source = ev.io(ours.into(), events);
    let source = source.attach(|_, _, _| Err("bad request".into()))?;
    run_until(&ev, &mut String::new(), |_| !heard.borrow().is_empty());
    Ok(source.exists())
}

#[test]
fn a_failure_closes_a_connected_stream() -> Outcome {
    let (ours, mut client) = accepted()?;
    assert!(!outlives_a_failure(ours, Events::OUT)? && client.read(&mut [0])? == 0);
    let (ours, mut client) = UnixStream::pair()?;
    assert!(!outlives_a_failure(ours, Events::OUT)? && client.read(&mut [0])? == 0);
    Ok(())
}

#[test]
fn a_failure_closes_a_pipe_only_once_its_other_end_has_gone() -> Outcome {
    let (reader, mut writer) = std::io::pipe()?;
    writer.write_all(b".")?;
    assert!(outlives_a_failure(reader.try_clone()?, Events::IN)?);
    assert!(outlives_a_failure(writer, Events::OUT)?);
    assert!(!outlives_a_failure(reader, Events::IN)?);
    let (_, writer) = std::io::pipe()?;
    Ok(assert!(!outlives_a_failure(writer, Events::OUT)?))
}

#[test]
fn a_failure_removes_the_source_of_a_borrowed_connection_but_leaves_it_open() -> Outcome {
    let (ev, (mut ours, _client)) = (simulated(), UnixStream::pair()?);
    let _heard = failures(&ev);
    let source = ev.raw_io(ours.as_raw_fd(), Events::OUT);
    let source = source.attach(|_, _, _| Err("no".into()))?;
    drain(&ev);
    assert!(!source.exists());
    Ok(ours.write_all(b"still open")?)
}

#[test]
fn the_failure_callback_keeps_a_table_free_of_dead_entries() -> Outcome {
    let (ev, mut table) = (EventLoop::<HashMap<u8, Source>>::new()?, HashMap::new());
    let (heard, mut clients) = (failures(&ev), Vec::new());
    for number in 0..6 {
        let (ours, mut client) = UnixStream::pair()?;
        client.write_all(b".")?;
        let source = ev
            .io(ours, Events::IN)
            .on_failure(move |table, cx, failure| {
                assert!(!cx.source().exists() && failure.error.to_string() == "odd");
                table.remove(&number).unwrap().remove();
            });
        let source = source.attach(move |_, _, (stream, _)| {
            stream.read_exact(&mut [0])?;
            (number % 2 == 0).then_some(()).ok_or("odd".into())
        })?;
        table.insert(number, source.erase());
        clients.push(client);
    }
    ev.run_until_idle(&mut table)?;
    assert!(table.keys().all(|number| number % 2 == 0));
    Ok(assert_eq!((table.len(), heard.borrow().len()), (3, 3)))
}

#[test]
fn a_second_read_of_an_accepted_stream_does_not_block() -> Outcome {
    let (ev, (ours, mut client)) = (Loop::new()?, accepted()?);
    client.write_all(b"all")?;
    let _source = ev.io(ours, Events::IN).attach(|log, _, (stream, _)| {
        assert!(!is_blocking(&*stream));
        let error = stream.read_to_string(log).unwrap_err();
        Ok(assert_eq!(error.kind(), ErrorKind::WouldBlock))
    })?;
    Ok(assert_eq!(wait_for(&ev, 3), "all"))
}

#[test]
fn a_successor_becomes_non_blocking_and_a_borrowed_descriptor_does_not() -> Outcome {
    let (ev, (first, second)) = (simulated(), UnixStream::pair()?);
    let borrowed = ev.raw_io(second.as_raw_fd(), Events::IN);
    drop(borrowed.attach(say('x'))?);
    assert!(is_blocking(second.as_fd()));
    let source = ev.io(first, Events::IN).attach(|_, _, _| Ok(()))?;
    source.with(|stream| *stream = second)?;
    Ok(assert!(!source.with(|stream| is_blocking(stream))?))
}

#[test]
fn a_connection_is_handed_on_after_its_handshake_with_what_is_unread() -> Outcome {
    let (ev, (ours, mut client)) = (simulated(), UnixStream::pair()?);
    client.write_all(b"!body")?;
    let handshake = ev.io(ours, Events::IN).attach(|_, cx, (stream, _)| {
        stream.read_exact(&mut [0])?;
        cx.hand_over(|_, ev, stream| {
            let session = ev.io(stream, Events::IN);
            let session =
                session.attach(|log, _, (stream, _)| Ok(_ = stream.read_to_string(log)))?;
            Ok(drop(session.float()))
        })?;
        let again = cx.hand_over(|_, _, _| unreachable!());
        Ok(assert_eq!(again, Err(Error::Stale)))
    })?;
    assert_eq!((drain(&ev), handshake.exists()), ("body".into(), false));
    client.write_all(b"more")?;
    Ok(assert_eq!(drain(&ev), "more"))
}

#[test]
fn taking_the_object_in_its_own_handler_is_refused_and_closes_nothing() -> Outcome {
    let ev = EventLoop::<Option<Source<Io<UnixStream>>>>::simulated()?;
    let (ours, mut client) = UnixStream::pair()?;
    let source = ev.io(ours, Events::IN).attach(|own, _, (stream, _)| {
        if let Some(own) = own.take() {
            assert_eq!(own.into_inner().err(), Some(Error::InUse));
        }
        stream.read_exact(&mut [0])?;
        Ok(stream.write_all(b"+")?)
    })?;
    let mut own = Some(source);
    for _ in 0..2 {
        client.write_all(b".")?;
        ev.run_until_idle(&mut own)?;
        client.read_exact(&mut [0])?;
    }
    Ok(())
}

#[test]
fn a_paused_connection_whose_peer_hangs_up_lets_the_loop_sleep() -> Outcome {
    let (ev, (ours, mut client)) = (simulated(), UnixStream::pair()?);
    let source = ev.io(ours, Events::IN).attach(|log, cx, (stream, _)| {
        stream.read_to_string(log)?;
        Ok(cx.source().remove())
    })?;
    source.pause()?;
    client.write_all(b"bye")?;
    drop(client);
    assert!(advance(&ev, SECOND).is_empty() && !is_readable(ev.fd()?, Duration::ZERO));
    source.resume()?;
    Ok(assert_eq!(drain(&ev), "bye"))
}

#[test]
fn a_resumed_connection_is_not_run_for_what_was_read_while_it_was_paused() -> Outcome {
    let (ev, (ours, mut client)) = (simulated(), UnixStream::pair()?);
    let source = ev.io(ours, Events::IN);
    let source = source.attach(|_, _, (stream, _)| Ok(stream.read_exact(&mut [0])?))?;
    client.write_all(b".")?;
    let _urgent = defer(&ev, 'u', -1);
    assert!(steps(&ev, 1) == "u" && source.is_pending()?);
    source.pause()?;
    source.with(|stream| stream.read_exact(&mut [0]))??;
    source.resume()?;
    drain(&ev);
    Ok(assert!(source.exists()))
}
