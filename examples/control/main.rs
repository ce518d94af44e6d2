//! `control SOCKET HOST:PORT` relays each client's lines to a server, and the answers back.

use std::os::unix::net::{UnixListener, UnixStream};
use std::{env, fs, time::Duration};

use async_channel::{Receiver, Sender, bounded};
use futures_lite::{io::BufReader, prelude::*};
use sdevent::{Exit, Outcome, Signal};
use sdevent_async::{Async, TaskSet, connect, incoming, prelude::*, sleep, spawn, timeout};

#[cfg(test)]
mod tests;

type Request = (String, Sender<String>);
const TIMEOUT: Duration = Duration::from_secs(5);

fn main() -> Outcome<Exit> {
    sdevent_async::run(async |ev| {
        let usage = |_| "usage: control SOCKET HOST:PORT";
        let [_, path, server] = Vec::from_iter(env::args()).try_into().map_err(usage)?;
        let stop = ev.signal(Signal::TERM).wait();
        serve(UnixListener::bind(&path)?, server, stop).await?;
        Ok(fs::remove_file(path)?)
    })
}

async fn serve(socket: UnixListener, server: String, stop: impl Future + Unpin) -> Outcome {
    let (mut sessions, (queue, queued)) = (TaskSet::new(), bounded(16));
    let _relay = spawn(reconnect(server, queued))?;
    let mut clients = futures_util::StreamExt::take_until(incoming(socket)?, stop);
    while let Some((stream, _)) = clients.try_next().await? {
        sessions.spawn(session(stream, queue.clone()))?;
    }
    queue.close();
    drop(clients);
    sessions.join().await;
    Ok(())
}

/// It reads no request before the last is answered, so a full queue holds the client back.
async fn session(stream: Async<UnixStream>, queue: Sender<Request>) -> Outcome {
    let mut client = BufReader::new(stream);
    let stopping = || futures_util::FutureExt::map(queue.closed(), |()| Ok(None));
    while let Some(line) = stopping().or(read_line(&mut client)).await? {
        let (reply, replied) = bounded(1);
        let ask = async {
            _ = queue.send((line, reply)).await;
            replied.recv().await.unwrap_or("lost\n".into())
        };
        let answer = timeout(TIMEOUT, ask).await.unwrap_or("timed out\n".into());
        timeout(TIMEOUT, client.write_all(answer.as_bytes())).await??;
    }
    Ok(())
}

async fn reconnect(server: String, queued: Receiver<Request>) -> Outcome {
    let mut failures = 0;
    while let Err(error) = relay(&server, &queued, &mut failures).await {
        eprintln!("{error}");
        sleep(Duration::from_secs(1 << failures.min(5))).await?;
        failures += 1;
    }
    Ok(())
}

async fn relay(server: &str, queued: &Receiver<Request>, failures: &mut u32) -> Outcome {
    let mut server = BufReader::new(connect(server).await?);
    while let Ok((line, reply)) = queued.recv().await {
        if !reply.is_closed() {
            timeout(TIMEOUT, server.write_all(line.as_bytes())).await??;
            let answer = timeout(TIMEOUT, read_line(&mut server)).await??;
            _ = reply.try_send(answer.ok_or("the server has hung up")?);
            *failures = 0;
        }
    }
    Ok(())
}

async fn read_line(stream: impl AsyncBufRead + Unpin) -> Outcome<Option<String>> {
    let mut line = String::new();
    match stream.take(4096).read_line(&mut line).await? {
        0 => Ok(None),
        _ if line.ends_with('\n') => Ok(Some(line)),
        _ => Err("a line is unfinished, or longer than 4096 bytes".into()),
    }
}
