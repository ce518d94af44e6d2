//! Clients and signals.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::thread;

use anyhow::Result;
use rustix::process::{Resource, Rlimit, Signal, prlimit};
use sdevent_examples::{Running, example};

use crate::{Daemon, assert_echoes};

#[test]
fn sigint_and_sigterm_end_it_cleanly() -> Result<()> {
    for signal in [Signal::INT, Signal::TERM] {
        let daemon = Daemon::start(&mut example("daemon")?)?;
        let mut client = daemon.connect()?;
        assert_echoes(&client)?;

        daemon.process.signal(signal)?;
        daemon.process.expect("stopped: 1 open")?;
        daemon.process.succeed()?;
        assert_eq!(client.read(&mut [0])?, 0);
    }
    Ok(())
}

#[test]
fn sigusr1_prints_statistics() -> Result<()> {
    let daemon = Daemon::start(&mut example("daemon")?)?;
    let client = daemon.connect()?;
    assert_echoes(&client)?;
    daemon.process.signal(Signal::USR1)?;
    assert_eq!(
        daemon.process.expect("statistics: ")?,
        "1 open, 1 accepted, 0 timed out, 5 bytes echoed"
    );
    Ok(())
}

#[test]
fn a_client_that_shuts_its_half_still_gets_everything_back() -> Result<()> {
    let daemon = Daemon::start(&mut example("daemon")?)?;
    let client = daemon.connect()?;
    let sent: Vec<u8> = (0..=250).collect::<Vec<u8>>().repeat(64 << 10);

    let mut received = Vec::new();
    thread::scope(|scope| {
        scope.spawn(|| {
            (&client).write_all(&sent).expect("sending");
            client.shutdown(Shutdown::Write).expect("shutting down");
        });
        (&client).read_to_end(&mut received)
    })?;
    assert!(received == sent);
    Ok(())
}

#[test]
fn it_accepts_again_after_running_out_of_descriptors() -> Result<()> {
    const LIMIT: u64 = 40;
    let daemon = Daemon::start(&mut example("daemon")?)?;
    let limit = Rlimit {
        current: Some(LIMIT),
        maximum: Some(LIMIT),
    };
    prlimit(Some(daemon.process.pid()), Resource::Nofile, limit)?;
    let mut clients: Vec<_> = (0..LIMIT)
        .map(|_| daemon.connect())
        .collect::<Result<_>>()?;

    daemon.process.expect("(os error 24)")?;
    assert_echoes(&clients[0])?;
    daemon.process.signal(Signal::USR1)?;
    daemon.process.expect("statistics: ")?;

    let waiting = clients.split_off(clients.len() - 1);
    drop(clients);
    assert_echoes(&waiting[0])
}

#[test]
fn an_address_in_use_is_named() -> Result<()> {
    let first = Daemon::start(&mut example("daemon")?)?;
    let second = Running::start(example("daemon")?.args(["--listen", &first.address]))?;
    second.expect(&format!("cannot listen on {}", first.address))?;
    assert_eq!(second.finish()?.0.code(), Some(1));
    Ok(())
}
