//! Connections on loopback that open, get an echo, and close.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};

use anyhow::{Result, ensure};
use sdevent::{Accuracy, Events, Outcome};

use super::{Loop, PATIENCE, Senders, Sent};

const CONNECTIONS_PER_BEAT: usize = 25;
const MESSAGE: [u8; 512] = [b'x'; 512];
const KINDS: [&str; 2] = ["connections", "bytes"];

#[derive(Default)]
pub(super) struct Connections {
    closed: u64,
    bytes: u64,
}

impl Connections {
    pub(super) fn delivered(&self) -> Sent {
        KINDS.into_iter().zip([self.closed, self.bytes]).collect()
    }
}

pub(super) fn start(ev: &Loop, senders: &mut Senders) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    ev.io(listener, Events::IN)
        .attach(|_, cx, (listener, _)| serve(cx, listener.accept()?.0))?
        .float();
    send_echoes(senders, KINDS, address);
    Ok(())
}

/// `kinds` name the connections and the bytes.
pub(super) fn send_echoes(senders: &mut Senders, kinds: [&'static str; 2], address: SocketAddr) {
    senders.start(kinds, move |[connections, bytes]| {
        let open = (0..CONNECTIONS_PER_BEAT).map(|_| TcpStream::connect(address));
        let mut open = open.collect::<Result<Vec<_>, _>>()?;
        open.iter_mut()
            .try_for_each(|stream| stream.write_all(&MESSAGE))?;
        for mut stream in open {
            let mut echo = [0; MESSAGE.len()];
            stream.read_exact(&mut echo)?;
            ensure!(echo == MESSAGE, "the echo differs");
            *connections += 1;
            *bytes += MESSAGE.len() as u64;
        }
        Ok(())
    });
}

fn serve(ev: &Loop, stream: TcpStream) -> Outcome {
    stream.set_nonblocking(true)?;
    let idle = ev
        .after(PATIENCE, Accuracy::DEFAULT)
        .attach(|_, _, _| Err("a connection was forgotten".into()))?;
    let connection = ev.io(stream, Events::IN).priority(fastrand::i64(-1..2));
    let connection = connection.attach(move |soak, cx, (stream, _)| {
        idle.restart(PATIENCE)?;
        let mut buffer = [0; MESSAGE.len()];
        match stream.read(&mut buffer)? {
            0 => {
                soak.connections.closed += 1;
                cx.source().remove();
            }
            count => {
                soak.connections.bytes += count as u64;
                stream.write_all(&buffer[..count])?;
            }
        }
        Ok(())
    });
    connection?.float();
    Ok(())
}
