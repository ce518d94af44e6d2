//! Async tasks: one for each connection, others that are cancelled, and wakes from another thread.

use std::net::{Ipv4Addr, TcpListener, TcpStream};

use anyhow::Result;
use futures_channel::mpsc::unbounded;
use futures_util::StreamExt;
use futures_util::io::copy;
use sdevent::Outcome;
use sdevent_async::prelude::*;
use sdevent_async::{Async, TaskSet, incoming, sleep, spawn, timeout, with_state};

use super::connections::send_echoes;
use super::{BEAT, Loop, PATIENCE, Senders, Sent, Soak};

const WAKES_PER_BEAT: u64 = 50;
const KINDS: [&str; 3] = ["tasks' connections", "tasks' bytes", "tasks' messages"];

#[derive(Default)]
pub(super) struct Tasks {
    connections: u64,
    bytes: u64,
    messages: u64,
}

impl Tasks {
    pub(super) fn delivered(&self) -> Sent {
        let counts = [self.connections, self.bytes, self.messages];
        KINDS.into_iter().zip(counts).collect()
    }
}

pub(super) fn start(ev: &Loop, senders: &mut Senders) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    send_echoes(senders, [KINDS[0], KINDS[1]], listener.local_addr()?);
    let server = ev.task().spawn::<()>(async {
        let (mut clients, connections) = (incoming(listener)?, TaskSet::new());
        loop {
            let connection = spawn(serve(clients.accept().await?.0))?;
            connection.set_priority(fastrand::i64(-1..2))?;
            connections.insert(connection);
        }
    });
    server?.detach();

    let (sender, mut messages) = unbounded();
    senders.start([KINDS[2]], move |[sent]| {
        (0..WAKES_PER_BEAT).try_for_each(|_| sender.unbounded_send(()))?;
        *sent += WAKES_PER_BEAT;
        Ok(())
    });
    let receiver = ev.task().spawn(async move {
        while messages.next().await.is_some() {
            let counter = spawn(async {
                sleep(BEAT.mul_f32(fastrand::f32())).await?;
                Ok(with_state(|soak: &mut Soak| soak.tasks.messages += 1)?)
            });
            counter?.detach();
        }
        Ok(())
    });
    receiver?.detach();
    Ok(())
}

async fn serve(stream: Async<TcpStream>) -> Outcome {
    let _guard = spawn::<()>(async {
        sleep(PATIENCE).await?;
        Err("a task outlived its handle".into())
    })?;
    let bytes = timeout(PATIENCE, copy(&stream, &mut &stream)).await??;
    Ok(with_state(|soak: &mut Soak| {
        soak.tasks.connections += 1;
        soak.tasks.bytes += bytes;
    })?)
}
