//! The echo daemon as a process. Its timeouts are tested on simulated time, beside its source.

mod manager;
mod reload;
mod serving;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use anyhow::Result;
use sdevent_examples::{PATIENCE, Running};

struct Daemon {
    process: Running,
    address: String,
}

impl Daemon {
    fn start(command: &mut Command) -> Result<Self> {
        let process = Running::start(command)?;
        let address = process.expect("listening on ")?;
        Ok(Self { process, address })
    }

    fn connect(&self) -> Result<TcpStream> {
        connect(&self.address)
    }
}

fn connect(address: &str) -> Result<TcpStream> {
    let stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    Ok(stream)
}

fn assert_echoes(mut stream: &TcpStream) -> Result<()> {
    let mut reply = [0; 5];
    stream.write_all(b"hello")?;
    stream.read_exact(&mut reply)?;
    assert_eq!(&reply, b"hello");
    Ok(())
}
