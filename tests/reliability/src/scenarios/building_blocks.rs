//! Scenarios with blocking work, listeners, clients, a command's output and a watched path.

use std::fmt::Display;
use std::fs;
use std::net::TcpListener;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Command;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use sdevent::{Error, Outcome};

use super::common::SOON;
use crate::faults::supervisor;
use crate::rig::{Rig, hear, unharmed};

/// The pool's threads that have done work and not ended.
static THREADS: AtomicUsize = AtomicUsize::new(0);

struct Counted;

impl Drop for Counted {
    fn drop(&mut self) {
        THREADS.fetch_sub(1, SeqCst);
    }
}

thread_local! {
    static COUNTED: Counted = {
        THREADS.fetch_add(1, SeqCst);
        Counted
    };
}

pub(super) fn blocking(rig: &Rig) -> Result<()> {
    // Dropping the loop does not wait for its thread, whose memory is no leak.
    rig.before_census.set(|| {
        while THREADS.load(SeqCst) > 0 {
            thread::sleep(Duration::from_millis(1));
        }
    });
    rig.retry(|| rig.ev.set_blocking_threads(1))?;
    for number in [1, 2] {
        rig.retry(|| {
            let work = rig.ev.blocking(move |_| {
                COUNTED.with(|_| thread::sleep(SOON));
                number
            });
            work.once(|(), _, result| hear(format!("work {}", result?)))
        })?;
    }
    rig.wait_for(&["work 1", "work 2"])
}

pub(super) fn accept(rig: &Rig) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("socket");
    let listener = UnixListener::bind(&path)?;
    // With stdin closed and no other descriptor left, a client is turned away.
    let _clients = [(); 4].map(|()| UnixStream::connect(&path));
    let _server = rig.retry(|| {
        let listener = unharmed(|| rustix::io::fcntl_dupfd_cloexec(&listener, 3));
        let listener = listener.map_err(|errno| Error::io("fcntl")(errno.into()))?;
        rig.ev
            .accept(UnixListener::from(listener))
            .attach(|(), cx, _| {
                cx.source().remove();
                hear("accepted")
            })
    })?;
    rig.wait_for(&["accepted"])
}

/// For a source whose event may be an error, which only a fault excuses.
fn hear_end(result: Result<bool, impl Display>) -> Outcome {
    match result {
        Ok(true) => hear("ended"),
        Ok(false) => hear("ended with the wrong result"),
        Err(_) if supervisor::injected() > 0 => hear("ended"),
        Err(error) => hear(format!("ended without a fault: {error}")),
    }
}

pub(super) fn connect(rig: &Rig) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    rig.retry(|| {
        rig.ev.connect(address).once(move |(), _, stream| {
            hear_end(stream.map(|stream| unharmed(|| stream.peer_addr().ok() == Some(address))))
        })
    })?;
    rig.wait_for(&["ended"])
}

pub(super) fn output(rig: &Rig) -> Result<()> {
    rig.retry(|| {
        let output = rig.ev.output(Command::new("echo").arg("hello"));
        output
            .timeout(Duration::from_secs(60))
            .once(|(), _, output| {
                hear_end(
                    output.map(|output| output.status.success() && output.stdout == b"hello\n"),
                )
            })
    })?;
    rig.wait_for(&["ended"])
}

pub(super) fn watch_path(rig: &Rig) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("conf");
    let source = rig.retry(|| {
        let watch = rig.ev.watch_path(&path);
        watch.attach(|(), _, change| hear(format!("{change:?}")))
    })?;
    for text in ["made", "written again"] {
        fs::write(&path, text)?;
        rig.wait_for(&["Saved"])?;
    }
    rig.call(|| drop(source))
}
