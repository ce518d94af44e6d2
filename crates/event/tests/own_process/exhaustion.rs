//! Daemons that have no descriptor left.

use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sdevent::{EventLoop, Events, InotifyMask, Outcome};

use crate::descriptors::exhaust;
use crate::isolation::*;
use crate::support::*;

#[derive(Default)]
struct Server {
    attempts: u32,
    clients: Vec<UnixStream>,
}

type Ev = EventLoop<Server>;

/// Has a listener run into `EMFILE`, and recover. `turn` is one iteration, given what `embed` returned.
fn outlast_a_shortage<H>(
    events: Events,
    embed: impl FnOnce(&Ev) -> Outcome<H>,
    turn: impl Fn(&Ev, &mut Server, &H) -> Outcome,
) -> Outcome {
    let (ev, server, folder) = (Ev::new()?, &mut Server::default(), tempfile::tempdir()?);
    let (heard, host) = (failures(&ev), embed(&ev)?);
    let listener = UnixListener::bind(folder.path().join("socket"))?;
    let _listener = ev.io(listener, events).attach(|server, _, (listener, _)| {
        server.attempts += 1;
        Ok(server.clients.push(listener.accept()?.0))
    })?;
    let _client = UnixStream::connect(folder.path().join("socket"))?;
    let (hoard, start) = (exhaust()?, Instant::now());
    let mut run_until = |done: fn(&Server) -> bool| {
        let mut turns = 0;
        while !done(server) {
            turn(&ev, server, &host)?;
            turns += 1;
            assert!(start.elapsed() < FOREVER, "the listener is deaf");
            assert!(turns < 100, "the loop spins");
        }
        Outcome::Ok(())
    };
    run_until(|server| server.attempts == 8)?;
    assert!(start.elapsed() >= Duration::from_millis(1 + 2 + 4 + 8 + 16 + 32));
    assert!(heard.borrow()[7].contains("Too many open files"));
    drop(hoard);
    run_until(|server| server.clients.len() == 1)
}

fn own_wait(ev: &Ev, server: &mut Server, (): &()) -> Outcome {
    Ok(_ = ev.run_once(server, Some(FOREVER))?)
}

fn hosts_wait(ev: &Ev, server: &mut Server, &fd: &RawFd) -> Outcome {
    // SAFETY: it is open for as long as the loop.
    let fd = unsafe { BorrowedFd::borrow_raw(fd) };
    if ev.prepare(server)? || is_readable(fd, FOREVER) && ev.wait(server, Some(Duration::ZERO))? {
        ev.dispatch(server)?;
    }
    Ok(())
}

#[test]
fn a_listener_neither_spins_nor_goes_deaf() {
    isolated(|| outlast_a_shortage(Events::IN, |_| Ok(()), own_wait));
}

#[test]
fn nor_does_one_that_is_edge_triggered() {
    isolated(|| outlast_a_shortage(Events::IN | Events::EDGE, |_| Ok(()), own_wait));
}

#[test]
fn nor_does_one_inside_a_host() {
    use std::os::fd::AsRawFd;
    isolated(|| outlast_a_shortage(Events::IN, |ev| Ok(ev.fd()?.as_raw_fd()), hosts_wait));
}

#[test]
fn nor_does_one_inside_a_host_written_in_c() {
    isolated(|| outlast_a_shortage(Events::IN, |ev| Ok(ev.raw_fd()?), hosts_wait));
}

#[test]
fn more_files_can_be_watched_at_once_than_can_be_open() {
    isolated(|| {
        let (current, limit) = (Some(1024), getrlimit(Resource::Nofile));
        setrlimit(Resource::Nofile, Rlimit { current, ..limit })?;
        let (ev, folder) = (EventLoop::<Vec<u32>>::new()?, tempfile::tempdir()?);
        let path = |number: u32| folder.path().join(number.to_string());
        for number in 0..2000 {
            std::fs::write(path(number), "")?;
            let watch = ev.inotify(path(number), InotifyMask::CLOSE_WRITE);
            let watch = watch.attach(move |seen, _, _| Ok(seen.push(number)))?;
            watch.float();
        }
        (0..2000).try_for_each(|number| std::fs::write(path(number), "new"))?;
        let mut seen = Vec::new();
        ev.run_until_idle(&mut seen)?;
        Ok(assert_eq!(seen, Vec::from_iter(0..2000)))
    });
}
