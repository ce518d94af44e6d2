//! A web server: hyper, on the loop's one thread.
//!
//! It prints its address, answers any GET, and on SIGTERM lets requests finish and exits.

use std::convert::Infallible;
use std::net::{TcpListener, TcpStream};
use std::pin::pin;
use std::time::Duration;

use async_channel::Receiver;
use futures_lite::FutureExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, header};
use sdevent::{Exit, Outcome, Signal};
use sdevent_async::prelude::*;
use sdevent_async::{Async, TaskSet, http, incoming, timeout};

/// How long requests may take to finish after the signal.
const GRACE: Duration = Duration::from_secs(2);

fn main() -> Outcome<Exit> {
    sdevent_async::run(async |ev| {
        let terminated = ev.signal(Signal::TERM).wait();
        let listener = TcpListener::bind("127.0.0.1:0")?;
        eprintln!("listening on {}", listener.local_addr()?);

        let (mut connections, (running, stopped)) = (TaskSet::new(), async_channel::bounded(1));
        let accept = async {
            let mut clients = incoming(listener)?;
            loop {
                connections.spawn(serve(clients.accept().await?.0, stopped.clone()))?;
            }
        };
        terminated.or(accept).await?;
        running.close();
        _ = timeout(GRACE, connections.join()).await;
        Ok(())
    })
}

async fn serve(stream: Async<TcpStream>, stopped: Receiver<()>) -> Outcome {
    let answer = service_fn(async |request| Ok::<_, Infallible>(answer(&request)));
    let mut server = http1::Builder::new();
    // With a timer, hyper drops a client that has not sent its request within 30 s.
    server.timer(http::Timer::new()).half_close(true);
    let mut connection = pin!(server.serve_connection(stream, answer));
    let stop = async { stopped.recv().await.map(|()| Ok(())).ok() };
    let served = match async { Some(connection.as_mut().await) }.or(stop).await {
        Some(served) => served,
        None => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    // The loop reports the error, and that is the end of only this connection.
    Ok(served?)
}

fn answer<B>(request: &Request<B>) -> Response<String> {
    if matches!(*request.method(), Method::GET | Method::HEAD) {
        return Response::new(format!("hello from {}\n", request.uri().path()));
    }
    let (mut refusal, allowed) = (Response::default(), "GET, HEAD");
    *refusal.status_mut() = StatusCode::METHOD_NOT_ALLOWED;
    (refusal.headers_mut()).insert(header::ALLOW, header::HeaderValue::from_static(allowed));
    refusal
}
