//! Takes requests on threads, so that no client can hold up the loop.

use std::io::{self, Read};
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread;
use std::time::Duration;

use rustix::net::sockopt::socket_peercred;
use sdevent::Sender;

use super::messages::{self, Reply, Request};

/// How long a client may take to ask, or to read.
const PATIENCE: Duration = Duration::from_secs(120);
const LONGEST_REQUEST: u64 = 1 << 16;

/// Someone who waits for a reply.
pub(crate) struct Client(UnixStream);

impl Client {
    /// A client that has gone needs no reply, so this cannot fail.
    pub(crate) fn reply(self, reply: Reply) {
        let is_long = matches!(reply, Reply::Timers(_));
        let send = move || drop(messages::send(&self.0, &reply));
        // A short reply fits in the socket's buffer, and is there even if the runner exits next.
        match is_long {
            true => drop(thread::Builder::new().spawn(send)),
            false => send(),
        }
    }
}

pub(crate) fn serve(listener: UnixListener, requests: Sender<(Request, Client)>) -> io::Result<()> {
    let accept = move || {
        for stream in listener.incoming() {
            let Ok(client) = stream.map(Client) else {
                // Descriptors have run out, and a job that ends will free some.
                thread::sleep(Duration::from_millis(100));
                continue;
            };
            let peer = socket_peercred(&client.0);
            if !peer.is_ok_and(|peer| peer.uid.is_root() || peer.uid == rustix::process::geteuid())
            {
                client.reply(Reply::Refused(
                    "only the runner's own user and root may use it".into(),
                ));
                continue;
            }
            let requests = requests.clone();
            let _ = thread::Builder::new().spawn(move || {
                if let Ok(request) = read_request(&client.0) {
                    drop(requests.send((request, client)));
                }
            });
        }
    };
    thread::Builder::new()
        .name("control".into())
        .spawn(accept)
        .map(drop)
}

fn read_request(stream: &UnixStream) -> io::Result<Request> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    messages::receive(stream.take(LONGEST_REQUEST))
}
