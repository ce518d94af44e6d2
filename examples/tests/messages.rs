//! The message server as a process. Its connection is tested on simulated time, beside its source.

use std::io::{Write, read_to_string};
use std::net::TcpStream;

use anyhow::Result;
use sdevent_examples::{PATIENCE, Running, example};

#[test]
fn it_answers_and_then_stops_as_told() -> Result<()> {
    let server = Running::start(&mut example("messages")?)?;
    let mut client = TcpStream::connect(server.expect("listening on ")?)?;
    client.set_read_timeout(Some(PATIENCE))?;
    client.write_all(b"hello\nstop\n")?;
    assert_eq!(read_to_string(client)?, "HELLO\nSTOP\n");
    server.succeed().map(drop)
}
