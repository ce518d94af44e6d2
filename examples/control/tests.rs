//! The control server on simulated time. The test plays its clients and the server behind it.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;

use futures_channel::oneshot;
use sdevent::EventLoop;
use sdevent_async::Task;
use sdevent_async::prelude::*;
use sdevent_examples::PATIENCE;
use socket2::{Domain, Socket, Type};

use super::{Duration, Outcome, TIMEOUT, UnixListener, UnixStream, serve};

const SECOND: Duration = Duration::from_secs(1);

struct Rig {
    ev: EventLoop,
    control: Task,
    stop: Option<oneshot::Sender<()>>,
    /// It refuses connections until it listens.
    server: Socket,
    path: PathBuf,
    _folder: tempfile::TempDir,
}

impl Rig {
    fn new() -> Outcome<Self> {
        let (ev, folder) = (EventLoop::simulated()?, tempfile::tempdir()?);
        let server = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        server.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into())?;
        let address = server.local_addr()?.as_socket().unwrap().to_string();
        let (path, (stop, stopped)) = (folder.path().join("socket"), oneshot::channel());
        let serving = serve(UnixListener::bind(&path)?, address, stopped);
        Ok(Self {
            control: ev.task().spawn(serving)?,
            ev,
            stop: Some(stop),
            server,
            path,
            _folder: folder,
        })
    }

    fn pass(&self, duration: Duration) {
        self.ev.advance(&mut (), duration).unwrap();
    }

    /// Brings the server up, and returns its end if the relay connects within `duration`.
    fn link_within(&self, duration: Duration) -> Option<TcpStream> {
        self.server.listen(8).unwrap();
        self.server.set_nonblocking(true).unwrap();
        self.pass(duration);
        let link = TcpListener::from(self.server.try_clone().unwrap()).accept();
        let (link, _) = link.ok()?;
        link.set_read_timeout(Some(PATIENCE)).unwrap();
        Some(link)
    }

    fn client(&self, request: &str) -> UnixStream {
        let mut client = UnixStream::connect(&self.path).unwrap();
        client.write_all(request.as_bytes()).unwrap();
        client.set_nonblocking(true).unwrap();
        self.pass(Duration::ZERO);
        client
    }

    /// Has the server read `request` and send `answer`, and checks that `client` gets that.
    fn answer(&self, link: &mut TcpStream, request: &str, answer: &str, client: &UnixStream) {
        let mut seen = vec![0; request.len()];
        link.read_exact(&mut seen).unwrap();
        assert_eq!(seen, request.as_bytes());
        link.write_all(answer.as_bytes()).unwrap();
        let mut got = String::new();
        let has_all = |(): &()| {
            got += &received(client);
            got.len() >= answer.len()
        };
        self.ev.run_until(&mut (), PATIENCE, has_all).unwrap();
        assert_eq!(got.trim_end_matches("<end>"), answer);
        self.pass(Duration::ZERO);
    }
}

fn received(mut client: &UnixStream) -> String {
    let mut text = String::new();
    match client.read_to_string(&mut text) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => text,
        _ => text + "<end>",
    }
}

#[test]
fn each_client_gets_its_own_answer() -> Outcome {
    let rig = Rig::new()?;
    let mut link = rig.link_within(Duration::ZERO).unwrap();
    let (first, second) = (rig.client("one\n"), rig.client("two\n"));
    rig.answer(&mut link, "one\n", "1\n", &first);
    rig.answer(&mut link, "two\n", "2\n", &second);
    Ok(())
}

#[test]
fn a_request_times_out_and_is_not_sent_afterwards() -> Outcome {
    let rig = Rig::new()?;
    let mut client = rig.client("stale\n");
    rig.pass(TIMEOUT - SECOND / 1000);
    assert_eq!(received(&client), "");
    rig.pass(SECOND / 1000);
    assert_eq!(received(&client), "timed out\n");

    client.write_all(b"fresh\n")?;
    let mut link = rig.link_within(2 * SECOND).unwrap();
    rig.answer(&mut link, "fresh\n", "ok\n", &client);
    Ok(())
}

#[test]
fn the_relay_backs_off_and_starts_afresh_after_an_answer() -> Outcome {
    let rig = Rig::new()?;
    let start = rig.ev.now();
    rig.pass(100 * SECOND);
    let retries = rig.ev.take_wakeups()?.into_iter();
    let retries = Vec::from_iter(retries.map(|time| (time - start).as_secs()));
    assert_eq!(retries, [1, 3, 7, 15, 31, 63, 95]);

    let mut link = rig.link_within(27 * SECOND).unwrap();
    let mut client = rig.client("one\n");
    rig.answer(&mut link, "one\n", "1\n", &client);
    // The server stays silent, so the relay gives the connection up.
    client.write_all(b"two\n")?;
    assert!(rig.link_within(TIMEOUT).is_none());
    assert!(rig.link_within(SECOND).is_some());
    Ok(())
}

#[test]
fn a_client_that_floods_is_held_back() -> Outcome {
    let rig = Rig::new()?;
    let (mut client, flood) = (rig.client(""), "request\n".repeat(512));
    while client.write(flood.as_bytes()).is_ok() {
        rig.pass(Duration::ZERO);
    }
    rig.pass(3 * TIMEOUT);
    assert_eq!(received(&client), "timed out\n".repeat(3));
    Ok(())
}

#[test]
fn an_endless_line_ends_only_its_own_session() -> Outcome {
    let rig = Rig::new()?;
    rig.ev
        .set_error_hook(|failure| assert!(failure.to_string().contains("4096")));
    let (rude, polite) = (rig.client(&"x".repeat(5000)), rig.client(""));
    assert_eq!([received(&rude), received(&polite)], ["<end>", ""]);
    Ok(())
}

#[test]
fn a_stop_closes_idle_sessions_and_answers_what_is_under_way() -> Outcome {
    let mut rig = Rig::new()?;
    let mut link = rig.link_within(Duration::ZERO).unwrap();
    let [idle, served, queued] = ["", "one\n", "two\n"].map(|request| rig.client(request));
    rig.stop.take();
    rig.pass(SECOND);
    assert_eq!(received(&idle), "<end>");
    assert!(UnixStream::connect(&rig.path).is_err());

    rig.answer(&mut link, "one\n", "1\n", &served);
    assert!(!rig.control.is_finished());
    rig.pass(TIMEOUT);
    assert_eq!(received(&queued), "timed out\n<end>");
    assert!(rig.control.is_finished());
    Ok(())
}
