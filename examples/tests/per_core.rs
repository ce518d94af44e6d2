//! One loop on each core.

use std::collections::BTreeMap;
use std::io;
use std::net::TcpStream;

use anyhow::Result;
use rustix::process::Signal;
use sdevent_examples::{PATIENCE, Running, example};

#[test]
fn every_loop_serves_clients_and_one_signal_stops_them_all() -> Result<()> {
    let server = Running::start(example("per_core")?.arg("3"))?;
    let address = server.expect("listening on ")?;
    let address = address.split(' ').next().unwrap_or_default();

    let mut served = BTreeMap::<String, u32>::new();
    for _ in 0..200 {
        let client = TcpStream::connect(address)?;
        client.set_read_timeout(Some(PATIENCE))?;
        let name = io::read_to_string(client)?.replace("hello from ", "");
        *served.entry(name.trim().to_owned()).or_default() += 1;
    }
    assert_eq!(served.len(), 3);

    server.signal(Signal::TERM)?;
    let mut reports = server.succeed()?;
    reports.sort();
    let counted = served
        .iter()
        .map(|(name, count)| format!("{name} served {count}"));
    assert_eq!(reports, counted.collect::<Vec<_>>());
    Ok(())
}
