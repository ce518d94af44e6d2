//! A client sends one request and gets one reply, each a line of JSON.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    List,
    Start { name: String, wait: bool },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Timers(Vec<TimerRow>),
    /// Another runner may have it.
    NoSuchJob,
    Refused(String),
    Started {
        job: String,
    },
    AlreadyRunning {
        job: String,
    },
    Ended {
        job: String,
        summary: String,
        status: u8,
    },
}

/// One timer, as `list --json` prints it.
#[derive(Serialize, Deserialize)]
pub(crate) struct TimerRow {
    pub(crate) timer: String,
    pub(crate) service: String,
    /// `waiting`, `running`, `elapsed` or `inactive`.
    pub(crate) state: String,
    pub(crate) running: bool,
    pub(crate) next: Option<Timestamp>,
    /// The start of the last run, or of the one in progress.
    pub(crate) last: Option<Timestamp>,
    pub(crate) result: Option<String>,
    /// As a shell has it in `$?`.
    pub(crate) status: Option<u8>,
    /// In seconds.
    pub(crate) duration: Option<f64>,
}

pub(crate) fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

pub(super) fn receive<T: DeserializeOwned>(stream: impl io::Read) -> io::Result<T> {
    let mut line = String::new();
    match BufReader::new(stream).read_line(&mut line)? {
        0 => Err(io::Error::new(
            io::ErrorKind::UnexpectedEof,
            "the connection was closed",
        )),
        _ => Ok(serde_json::from_str(&line)?),
    }
}
