//! The daemon under a service manager, which the test plays.

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use rustix::process::Signal;
use sdevent_examples::{PATIENCE, example, wrapped_example};
use tempfile::TempDir;

use crate::{Daemon, assert_echoes, connect};

struct Manager {
    folder: TempDir,
    socket: UnixDatagram,
}

impl Manager {
    fn new() -> Result<Self> {
        let folder = TempDir::new()?;
        let socket = UnixDatagram::bind(folder.path().join("notify"))?;
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(Self { folder, socket })
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("notify")
    }

    /// Skips to the next message that starts with `start`, and returns the rest of it.
    fn expect(&self, start: &str) -> Result<String> {
        let mut buffer = [0; 256];
        // The status comes every ten seconds, so the socket's timeout alone would never end this.
        for _ in 0..10 {
            let length = self.socket.recv(&mut buffer)?;
            if let Some(rest) = str::from_utf8(&buffer[..length])?.strip_prefix(start) {
                return Ok(rest.to_owned());
            }
        }
        anyhow::bail!("no message starts with {start:?}")
    }
}

#[test]
fn it_reports_readiness_status_reloading_and_stopping() -> Result<()> {
    let manager = Manager::new()?;
    let daemon = Daemon::start(example("daemon")?.env("NOTIFY_SOCKET", manager.path()))?;
    manager.expect("READY=1\nSTATUS=0 open")?;

    let client = daemon.connect()?;
    assert_echoes(&client)?;
    daemon.process.signal(Signal::HUP)?;
    let time = manager.expect("RELOADING=1\nMONOTONIC_USEC=")?;
    assert!(time.trim().parse::<u64>()? > 0);
    manager.expect("READY=1\nSTATUS=1 open")?;

    daemon.process.signal(Signal::TERM)?;
    manager.expect("STOPPING=1")?;
    daemon.process.succeed().map(drop)
}

#[test]
fn it_feeds_the_watchdog() -> Result<()> {
    let manager = Manager::new()?;
    let mut command = example("daemon")?;
    command.env("NOTIFY_SOCKET", manager.path());
    let _daemon = Daemon::start(command.env("WATCHDOG_USEC", "100000"))?;
    (0..3).try_for_each(|_| manager.expect("WATCHDOG=1").map(drop))
}

#[test]
fn it_serves_a_client_that_waited_on_an_inherited_socket() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let client = connect(&listener.local_addr()?.to_string())?;
    let mut sh = Command::new("sh");
    sh.args([
        "-c",
        r#"LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" 3<&0 </dev/null"#,
    ]);
    sh.stdin(OwnedFd::from(listener));
    let _daemon = Daemon::start(&mut wrapped_example(sh, "daemon")?)?;
    assert_echoes(&client)
}

#[cfg(feature = "systemd")]
#[test]
fn systemd_socket_activate_starts_it_for_the_first_client() -> Result<()> {
    let manager = Manager::new()?;
    // It takes no port 0, so find one that is free.
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
    let mut activator = Command::new("systemd-socket-activate");
    activator.args(["--listen", &address]);
    activator.arg(format!(
        "--setenv=NOTIFY_SOCKET={}",
        manager.path().display()
    ));
    activator.env("SYSTEMD_LOG_TARGET", "console");
    let daemon = sdevent_examples::Running::start(&mut wrapped_example(activator, "daemon")?)?;
    daemon.expect("Listening on")?;

    assert_echoes(&connect(&address)?)?;
    manager.expect("READY=1")?;
    daemon.signal(Signal::TERM)?;
    manager.expect("STOPPING=1")?;
    daemon.succeed().map(drop)
}
