//! Accepting and connecting.

use std::io::ErrorKind;
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixListener;

use futures_lite::future::poll_once;
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use sdevent_async::{connect, connect_unix, incoming, sleep};

use super::*;

#[test]
fn a_unix_client_meets_its_server() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("socket");
    finish(&simulated(), async move {
        let missing = connect_unix(&path).await.unwrap_err();
        assert_eq!(missing.kind(), ErrorKind::NotFound);
        let mut clients = incoming(UnixListener::bind(&path)?)?;
        connect_unix(&path).await?.write_all(b"hello").await?;
        let mut text = String::new();
        clients.accept().await?.0.read_to_string(&mut text).await?;
        Ok(assert_eq!(text, "hello"))
    })
}

#[test]
fn clients_come_in_order_although_waits_for_them_are_dropped() -> Outcome {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    let peers = [(); 8].map(|()| TcpStream::connect(address).unwrap());
    let ev = simulated();
    let task = start(&ev, 0, async move {
        let mut clients = incoming(listener)?;
        for peer in &peers {
            let client = loop {
                sleep(SECOND).await?;
                if let Some(client) = poll_once(clients.accept()).await {
                    break client?;
                }
            };
            assert_eq!(client.1, peer.local_addr()?);
        }
        Ok(())
    });
    advance(&ev, 60 * SECOND);
    Ok(assert!(task.is_finished()))
}

#[test]
fn a_client_that_looks_up_a_name_and_backs_off_retries_alike_in_every_run() -> Outcome {
    // Bound, so that nothing else can listen there, but not listening.
    use rustix::net::{AddressFamily, SocketType, bind, getsockname, socket};
    let closed = socket(AddressFamily::INET, SocketType::STREAM, None)?;
    bind(&closed, &"127.0.0.1:0".parse::<std::net::SocketAddr>()?)?;
    let port = std::net::SocketAddr::try_from(getsockname(&closed)?)?.port();

    let ev = simulated();
    let _client = start(&ev, 0, async move {
        let mut pause = SECOND;
        while connect(format!("localhost:{port}")).await.is_err() {
            say('x');
            sleep(pause).await?;
            pause = (2 * pause).min(30 * SECOND);
        }
        Ok(())
    });
    // At 0, 1, 3, 7, 15 and 31 s, and then every 30 s.
    Ok(assert_eq!(advance(&ev, 600 * SECOND).len(), 6 + 18))
}
