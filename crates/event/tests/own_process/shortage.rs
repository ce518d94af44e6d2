//! Accepting and connecting while descriptors are short.

use std::fs::File;
use std::net::{TcpListener, TcpStream};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sdevent::Outcome;

use crate::isolation::isolated;
use crate::support::{FOREVER, Loop, SECOND, failures, is_readable, say};

fn every_descriptor() -> Outcome<Vec<File>> {
    let limit = Rlimit {
        current: Some(64),
        ..getrlimit(Resource::Nofile)
    };
    setrlimit(Resource::Nofile, limit)?;
    Ok(std::iter::from_fn(|| File::open("/dev/null").ok()).collect())
}

#[test]
fn a_listener_rests_and_then_lets_in_those_who_waited() {
    isolated(|| {
        let (ev, listener) = (Loop::simulated()?, TcpListener::bind("127.0.0.1:0")?);
        let _clients = [(); 3].map(|()| TcpStream::connect(listener.local_addr().unwrap()));
        assert!(is_readable(&listener, FOREVER));
        let (heard, mut log) = (failures(&ev), String::new());
        let _server = ev.accept(listener).attach(say('a'))?;
        let taken = every_descriptor()?;
        ev.advance(&mut log, 60 * SECOND)?;
        assert_eq!(log, "");
        assert!((60..80).contains(&heard.borrow().len()));
        assert!(heard.borrow()[0].contains("accept: Too many open files"));
        drop(taken);
        ev.advance(&mut log, SECOND)?;
        assert_eq!(log, "aaa");
        Ok(())
    });
}

#[test]
fn a_client_hears_why_it_cannot_connect() {
    isolated(|| {
        let (ev, listener) = (Loop::simulated()?, TcpListener::bind("127.0.0.1:0")?);
        let (address, mut log) = (listener.local_addr()?, String::new());
        let _taken = every_descriptor()?;
        for host in ["127.0.0.1", "localhost"] {
            ev.connect((host, address.port()))
                .once(|log, _, stream| Ok(*log = stream.unwrap_err().to_string()))?;
            ev.advance(&mut log, SECOND)?;
            assert!(
                log.contains(host) && log.contains("Too many open files"),
                "{log}"
            );
        }
        Ok(())
    });
}
