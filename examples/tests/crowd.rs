//! The echo daemon with a thousand clients. It is alone in its process, which needs nearly all
//! the descriptors that the usual limit allows.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use anyhow::Result;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use sdevent_examples::{PATIENCE, Running, example};

/// Whatever the test's runner left open would count against the limit, here and in the daemon.
fn close_inherited_descriptors() -> io::Result<()> {
    // SAFETY: the only test of this process has nothing open beyond the standard streams.
    match unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[test]
fn a_thousand_clients_are_served_at_once_within_the_usual_descriptor_limit() -> Result<()> {
    let mut command = example("daemon")?;
    let usual = Rlimit {
        current: Some(1024),
        ..getrlimit(Resource::Nofile)
    };
    setrlimit(Resource::Nofile, usual)?;
    close_inherited_descriptors()?;
    let daemon = Running::start(&mut command)?;
    let address = daemon.expect("listening on ")?;

    let clients = (0..1000).map(|_| TcpStream::connect(&address));
    let clients = clients.collect::<Result<Vec<_>, _>>()?;
    for round in 0..3_u32 {
        for (number, mut client) in (round * 1000..).zip(&clients) {
            client.write_all(&number.to_be_bytes())?;
        }
        for (number, mut client) in (round * 1000..).zip(&clients) {
            let mut reply = [0; 4];
            client.set_read_timeout(Some(PATIENCE))?;
            client.read_exact(&mut reply)?;
            assert_eq!(u32::from_be_bytes(reply), number);
        }
    }

    daemon.signal(Signal::TERM)?;
    assert_eq!(
        daemon.expect("stopped: ")?,
        "1000 open, 1000 accepted, 0 timed out, 12000 bytes echoed"
    );
    daemon.succeed().map(drop)
}
