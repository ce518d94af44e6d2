//! The examples that are async, as processes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};
use rustix::process::Signal;
use sdevent_examples::{PATIENCE, Running, example, lines_of};

fn threads_of(program: &Running) -> Result<usize> {
    let pid = program.pid().as_raw_nonzero();
    Ok(fs::read_dir(format!("/proc/{pid}/task"))?.count())
}

#[test]
fn http_answers_on_one_thread_and_stops_although_clients_linger() -> Result<()> {
    let server = Running::start(&mut example("http")?)?;
    let address = server.expect("listening on ")?;
    let send = |request: &str| {
        let mut client = TcpStream::connect(&address)?;
        client.set_read_timeout(Some(PATIENCE))?;
        client.write_all(request.as_bytes()).map(|()| client)
    };
    let ask = |request| io::read_to_string(send(request)?);

    let _stalled = send("GET / HT")?;
    let mut kept_alive = send("GET /a HTTP/1.1\r\nHost: x\r\n\r\n")?;
    kept_alive.read_exact(&mut [0; 12])?;
    assert!(ask("\0\r\n\r\n")?.starts_with("HTTP/1.1 400"));
    assert!(ask("PUT / HTTP/1.0\r\n\r\n")?.starts_with("HTTP/1.0 405"));
    let answer = ask("GET /any?thing HTTP/1.0\r\n\r\n")?;
    assert!(answer.starts_with("HTTP/1.0 200") && answer.ends_with("hello from /any\n"));
    assert_eq!(threads_of(&server)?, 1);

    server.signal(Signal::TERM)?;
    assert!(io::read_to_string(kept_alive)?.ends_with("hello from /a\n"));
    server.succeed().map(drop)
}

#[test]
fn dbus_counts_on_one_thread_and_ends_on_a_signal_or_with_its_bus() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let address = format!("unix:path={}/bus", folder.path().display());
    let mut daemon = Command::new("dbus-daemon");
    daemon.args(["--session", "--print-address", "--address", &address]);
    let bus = Running::start(&mut daemon).context("this test needs Debian's dbus")?;
    bus.expect(&address)?;
    let start = || {
        let service = Running::start(example("dbus")?.env("DBUS_SESSION_BUS_ADDRESS", &address))?;
        service.expect("serving").map(|_| service)
    };

    let service = start()?;
    for count in 1..=3 {
        let mut call = Command::new("dbus-send");
        call.arg(format!("--bus={address}")).args([
            "--print-reply=literal",
            "--dest=org.example.Counter",
            "/org/example/Counter",
            "org.example.Counter.Next",
        ]);
        assert_eq!(lines_of(&mut call)?[0].trim(), format!("uint32 {count}"));
    }
    assert_eq!(threads_of(&service)?, 1);
    service.signal(Signal::TERM)?;
    service.succeed()?;

    let service = start()?;
    drop(bus);
    service.expect("the bus has gone")?;
    assert_eq!(service.finish()?.0.code(), Some(1));
    Ok(())
}

#[test]
fn control_relays_a_line_and_removes_its_socket() -> Result<()> {
    let (folder, server) = (tempfile::tempdir()?, TcpListener::bind("127.0.0.1:0")?);
    let (path, port) = (folder.path().join("socket"), server.local_addr()?.port());
    let control = Running::start(
        example("control")?
            .arg(&path)
            .arg(format!("localhost:{port}")),
    )?;
    server.set_nonblocking(true)?;
    let start = Instant::now();
    // It connects after it has begun to listen.
    let link = loop {
        match server.accept() {
            Err(_) if start.elapsed() < PATIENCE => thread::sleep(Duration::from_millis(5)),
            link => break link?.0,
        }
    };
    thread::spawn(move || io::copy(&mut &link, &mut &link));

    let (mut client, mut answer) = (UnixStream::connect(&path)?, String::new());
    client.write_all(b"ping\n")?;
    BufReader::new(&client).read_line(&mut answer)?;
    assert_eq!(answer, "ping\n");
    control.signal(Signal::TERM)?;
    control.succeed()?;
    assert!(!path.exists());
    Ok(())
}
