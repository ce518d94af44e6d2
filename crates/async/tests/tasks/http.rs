//! hyper's timer and executor.

use std::convert::Infallible;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use hyper::rt::Executor;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use sdevent_async::{Async, http};

use super::*;

#[test]
fn a_slow_client_is_dropped_on_simulated_time() -> Outcome {
    let (ev, (ours, mut client)) = (simulated(), UnixStream::pair()?);
    let _server = start(&ev, 0, async {
        let answer = service_fn(async |_| Ok::<_, Infallible>(hyper::Response::new(String::new())));
        let mut server = http1::Builder::new();
        server
            .timer(http::Timer::new())
            .header_read_timeout(30 * SECOND);
        let error = server.serve_connection(Async::new(ours)?, answer).await;
        Ok(say(error.unwrap_err().is_timeout()))
    });
    assert_eq!(advance(&ev, 20 * SECOND), "");
    client.write_all(b"GET / HTTP/1.1\r\n\r\nGET / H")?;
    assert_eq!([29, 2].map(|n| advance(&ev, n * SECOND)), ["", "true"]);
    let mut answers = String::new();
    client.read_to_string(&mut answers)?;
    Ok(assert!(answers.starts_with("HTTP/1.1 200 OK")))
}

#[test]
fn background_work_has_the_priority_of_its_connection() {
    let ev = simulated();
    let _lesser = start(&ev, 0, async { Ok(say('b')) });
    let _connection = start(&ev, -1, async {
        Ok(http::Executor.execute(async { say('a') }))
    });
    assert_eq!(drain(&ev), "ab");
}
