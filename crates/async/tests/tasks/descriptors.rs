//! Reading and writing.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::rc::Rc;

use futures_lite::future::{poll_once, zip};
use futures_lite::{AsyncReadExt, AsyncWriteExt, StreamExt};
use futures_util::stream::FuturesUnordered;
use sdevent::Events;
use sdevent_async::{Async, sleep, spawn, timeout};

use super::*;

fn tcp_pair() -> Outcome<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let client = TcpStream::connect(listener.local_addr()?)?;
    Ok((listener.accept()?.0, client))
}

async fn say_bytes(stream: UnixStream) -> Outcome {
    let (mut stream, mut byte) = (Async::new(stream)?, [0]);
    while stream.read(&mut byte).await? > 0 {
        say(char::from(byte[0]));
    }
    Ok(())
}

#[test]
fn megabytes_pass_both_ways_at_once_and_closing_ends_the_stream() -> Outcome {
    let (server, client) = tcp_pair()?;
    let sent: Vec<u8> = (0..8_000_000_u32).map(|n| (n % 251) as u8).collect();
    finish(&simulated(), async move {
        let (server, client) = (Async::new(server)?, Async::new(client)?);
        let _echo = spawn(async move { Ok(futures_lite::io::copy(&server, &server).await?) })?;
        let (mut reader, mut writer, mut echoed) = (&client, &client, Vec::new());
        let write = async { writer.write_all(&sent).await.and(writer.close().await) };
        let (written, read) = zip(write, reader.read_to_end(&mut echoed)).await;
        written.and(read)?;
        Ok(assert!(echoed == sent))
    })
}

#[test]
fn the_end_of_a_tcp_stream_is_seen_when_it_comes_with_the_last_bytes() -> Outcome {
    let (ev, (ours, mut theirs)) = (simulated(), tcp_pair()?);
    let task = start(&ev, 0, async {
        let mut text = String::new();
        Async::new(ours)?.read_to_string(&mut text).await?;
        Ok(say(text))
    });
    drain(&ev);
    theirs.write_all(b"bye")?;
    theirs.shutdown(Shutdown::Write)?;
    let mut log = String::new();
    ev.run_until(&mut log, PATIENCE, |_| task.is_finished())?;
    Ok(assert_eq!(log, "bye"))
}

#[test]
fn an_urgent_tasks_descriptor_interrupts_a_batch_also_after_a_change_of_priority() -> Outcome {
    let (ev, (ours, mut theirs)) = (simulated(), UnixStream::pair()?);
    let urgent = start(&ev, 9, say_bytes(ours));
    drain(&ev);
    urgent.set_priority(-1)?;
    let _batch = [(); 50].map(|()| start(&ev, 0, async { Ok(say('.')) }));
    assert_eq!(steps(&ev, 3), "..");
    for _ in 0..10 {
        theirs.write_all(b"!")?;
        assert_eq!(steps(&ev, 3), "!..");
    }
    Ok(())
}

#[test]
fn a_reader_that_never_has_to_wait_lets_its_equals_run() -> Outcome {
    let (ev, (ours, mut theirs)) = (simulated(), UnixStream::pair()?);
    theirs.write_all(&[b'.'; 1000])?;
    let _tasks = (
        start(&ev, 0, say_bytes(ours)),
        start(&ev, 0, async { Ok(say('!')) }),
    );
    let log = drain(&ev);
    Ok(assert_eq!((log.find('!'), log.len()), (Some(64), 1001)))
}

#[test]
fn unread_input_and_a_hang_up_do_not_keep_the_loop_busy() -> Outcome {
    let (ev, (ours, mut theirs)) = (simulated(), UnixStream::pair()?);
    let _task = start(&ev, 0, async {
        let stream = Async::new(ours)?;
        stream.readable().await?;
        sleep(SECOND).await?;
        stream.readable().await?;
        Ok(say(stream.into_inner().read(&mut [0; 9])?))
    });
    drain(&ev);
    theirs.write_all(b"abc")?;
    drop(theirs);
    assert_eq!(advance(&ev, SECOND), "3");
    Ok(assert!(ev.iteration() < 20))
}

#[test]
fn readiness_is_that_of_the_moment() -> Outcome {
    finish(&simulated(), async {
        let (ours, mut theirs) = UnixStream::pair()?;
        let mut stream = Async::new(ours)?;
        theirs.write_all(b"x")?;
        stream.readable().await?;
        stream.writable().await?;
        stream.read_exact(&mut [0]).await?;
        while stream.get_ref().write(&[0; 4096]).is_ok() {}
        assert!(poll_once(stream.readable()).await.is_none());
        Ok(assert!(poll_once(stream.writable()).await.is_none()))
    })
}

#[test]
fn all_who_wait_on_one_socket_are_served() -> Outcome {
    async fn receive(socket: Rc<Async<UnixDatagram>>) -> Outcome {
        Ok(say(socket
            .read_with(|socket| socket.recv(&mut [0; 9]))
            .await?))
    }
    let (ev, (ours, theirs)) = (simulated(), UnixDatagram::pair()?);
    let socket = Rc::new(Async::new(ours)?);
    let gives_up = timeout(SECOND, receive(socket.clone()));
    let _gives_up = start(&ev, 0, async { Ok(say(gives_up.await.is_err())) });
    let _tasks = [(); 2].map(|()| start(&ev, 0, receive(socket.clone())));
    let both = FuturesUnordered::from_iter([receive(socket.clone()), receive(socket)]);
    let _combined = start(&ev, 0, both.try_collect::<(), _, ()>());
    assert_eq!(advance(&ev, SECOND), "true");
    for length in 1..=4 {
        theirs.send(&[0; 4][..length])?;
        assert_eq!(drain(&ev), length.to_string());
    }
    Ok(())
}

#[test]
fn a_descriptor_can_move_to_another_loop_and_to_a_callback() -> Outcome {
    let (ours, mut theirs) = UnixStream::pair()?;
    let mut stream = Async::new(ours)?;
    let loops = [simulated(), simulated()];
    for ev in &loops {
        let task = ev.task().spawn(async move {
            stream.read_exact(&mut [0]).await?;
            Ok(stream)
        })?;
        drain(ev);
        theirs.write_all(b"x")?;
        stream = finish(ev, task)?;
    }
    Ok(drop(
        loops[1]
            .io(stream.into_inner(), Events::IN)
            .attach(|_, _, _| Ok(()))?,
    ))
}

#[test]
fn a_regular_file_is_always_ready() -> Outcome {
    let text = finish(&simulated(), async {
        let (mut file, mut text) = (
            Async::new(std::fs::File::open("Cargo.toml")?)?,
            String::new(),
        );
        file.readable().await?;
        file.read_to_string(&mut text).await?;
        Ok(text)
    })?;
    Ok(assert!(text.starts_with("[package]")))
}

#[test]
fn a_reader_that_never_has_to_wait_does_not_starve_the_other_branch_of_its_task() -> Outcome {
    let (ev, (ours, mut theirs)) = (simulated(), UnixStream::pair()?);
    let (sender, receiver) = sdevent::unbounded_channel()?;
    let message = ev.channel(receiver).wait();
    let _task = start(&ev, 0, async {
        let mut zeros = Async::new(std::fs::File::open("/dev/zero")?)?;
        let flood = async {
            loop {
                zeros.read_exact(&mut [0]).await?;
            }
        };
        let rest = async { say_bytes(ours).await.and(message.await.map(say)) };
        futures_lite::future::or(flood, rest).await
    });
    theirs.write_all(b"a")?;
    drop(theirs);
    sender.send('b')?;
    Ok(assert_eq!(steps(&ev, 50), "ab"))
}

#[test]
fn a_write_waits_for_room() -> Outcome {
    let (ev, (ours, theirs)) = (simulated(), UnixDatagram::pair()?);
    let socket = Async::new(ours)?;
    while socket.get_ref().send(b"x").is_ok() {}
    let _task = start(&ev, 0, async move {
        Ok(say(socket.write_with(|socket| socket.send(b"abc")).await?))
    });
    assert_eq!(drain(&ev), "");
    theirs.set_nonblocking(true)?;
    while theirs.recv(&mut [0]).is_ok() {}
    Ok(assert_eq!(drain(&ev), "3"))
}
