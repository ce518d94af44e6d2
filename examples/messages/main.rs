//! A kind of source from outside the library, and a server on it that answers each line in capitals.
//!
//! It listens on a free loopback port, and exits when a client says `stop`.
#![forbid(unsafe_code)]

mod buffers;
mod connection;
#[cfg(test)]
mod tests;

use std::net::TcpListener;
use std::time::Duration;

use sdevent::{EventLoop, Exit, Outcome, Source};

use crate::buffers::Incoming;
use crate::connection::{Connection, Sends, Stream};

const KEEP_ALIVE: Duration = Duration::from_secs(30);

fn main() -> Outcome<Exit> {
    let (ev, listener) = (EventLoop::new()?, TcpListener::bind("127.0.0.1:0")?);
    ev.set_signal_exit(true)?;
    eprintln!("listening on {}", listener.local_addr()?);
    let _server = ev.accept(listener).attach(|(), cx, (stream, address)| {
        Ok(serve(cx, stream)?
            .float()
            .set_description(address.to_string())?)
    })?;
    Ok(ev.run(&mut ())?)
}

fn serve<T: Stream>(ev: &EventLoop, stream: T) -> sdevent::Result<Source<Connection<T>>> {
    let connection = ev.add(Connection::new(stream, KEEP_ALIVE));
    connection.attach(|(), cx, incoming| {
        if let Incoming::Message(message) = incoming {
            cx.source().send(&message.to_uppercase())?;
            if message == "stop" {
                cx.exit(0)?;
            }
        }
        Ok(())
    })
}
