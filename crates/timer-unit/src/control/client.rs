//! Asks the runners of a state folder.

use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::messages::{self, Reply, Request};
use super::place::{SOCKET, runners_folder, with_short_path};
use crate::unit_file::search::{files_in, is_absent};

const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Connection(UnixStream);

/// A connection to each runner. There is at least one.
pub(crate) fn connect(state_folder: &Path) -> Result<Vec<Connection>> {
    let shown = state_folder.display();
    let unreachable =
        || format!("cannot reach the runner of {shown}, which only its own user and root may");
    let sockets = match files_in(&runners_folder(state_folder), SOCKET) {
        Err(error) if is_absent(&error) => Vec::new(),
        sockets => sockets.with_context(unreachable)?,
    };
    let mut connections = Vec::new();
    for socket in sockets {
        match with_short_path(&socket, UnixStream::connect) {
            // Its runner has died.
            Err(error) if error.kind() == ErrorKind::ConnectionRefused || is_absent(&error) => {}
            stream => connections.push(Connection(stream.with_context(unreachable)?)),
        }
    }
    ensure!(
        !connections.is_empty(),
        "no runner is using the state folder {shown}; give the same --state-dir as to `run`"
    );
    Ok(connections)
}

impl Connection {
    pub(crate) fn ask(self, request: &Request) -> Result<Reply> {
        let waits_for_job = matches!(request, Request::Start { wait: true, .. });
        self.0
            .set_read_timeout((!waits_for_job).then_some(PATIENCE))?;
        // A runner that refuses may close before it has read, and its reply says more.
        let _ = messages::send(&self.0, request);
        match messages::receive(&self.0).context("the runner did not answer")? {
            Reply::Refused(reason) => Err(anyhow::Error::msg(reason)),
            reply => Ok(reply),
        }
    }
}
