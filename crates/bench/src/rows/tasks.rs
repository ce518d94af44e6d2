//! Async tasks. The figures count every thread of a runtime, since smol may poll on a second one.

use std::convert::Infallible;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures_lite::future::yield_now;
use futures_lite::{AsyncReadExt, AsyncWriteExt, StreamExt};
use hyper::server::conn::http1;
use hyper::service::service_fn;

use super::common::{expect_each_ran_once, expect_turns, random};
use super::load::{HTTP_BODY, Role, busy_connections};
use crate::drivers::tally;
use crate::harness::Target::{AtMost, Speedup};
use crate::harness::{Job, Peer, Row, Unit, spent_by};
use crate::probes::{self, process_cpu_time};
use crate::runtimes::{Runtime, Sdevent, Smol, Tokio};

/// The entries that run a generic workload on each runtime.
macro_rules! on_runtimes {
    ($workload:ident) => {
        &[
            (Peer::Rust, $workload::<Sdevent>),
            (Peer::Tokio, $workload::<Tokio>),
            (Peer::Smol, $workload::<Smol>),
        ]
    };
}

pub(super) fn rows() -> Vec<Row> {
    let spawn = Row::new(
        "task-spawn",
        "Spawn and finish one of n tasks",
        on_runtimes!(spawn_and_finish),
    );
    let wake = Row::new(
        "task-wake",
        "Poll one of n tasks that wake themselves",
        on_runtimes!(self_wake),
    );
    let message = Row::new(
        "task-message",
        "Pass a message between the two tasks of one of n pairs, over futures-channel",
        on_runtimes!(message),
    );
    let sleep = Row::new(
        "task-sleep",
        "Spawn one of n tasks, which sleeps for up to 50 ms and finishes",
        on_runtimes!(spawn_and_sleep),
    );
    let memory = Row::new(
        "task-memory",
        "Resident bytes for one of n sleeping tasks",
        on_runtimes!(bytes_per_task),
    );
    let blocking = Row::new(
        "task-blocking",
        "Elapsed time for one of n empty blocking jobs, all handed over and then awaited",
        on_runtimes!(blocking),
    );
    let servers = [
        Row::new(
            "task-echo",
            "The server's CPU time for a 64-byte TCP round trip on one of n busy connections, \
             each with a task",
            on_runtimes!(echo),
        ),
        Row::new(
            "task-http",
            "The same for a GET that hyper answers",
            on_runtimes!(http),
        ),
    ];
    let memory = memory.unit(Unit::Bytes).rounds(1);
    let mut rows = vec![
        spawn.at(100).rust_target(Speedup(2.0)),
        spawn.at(100_000).longer().rust_target(Speedup(2.0)),
        wake.at(100).rust_target(Speedup(2.0)),
        wake.at(100_000).rust_target(Speedup(2.0)),
        message.rust_target(Speedup(1.5)),
        sleep.at(200_000).rust_target(Speedup(3.0)),
        memory.at(200_000).rust_target(AtMost(200.0)),
        blocking.at(1_000).rust_target(Speedup(2.0)),
    ];
    for row in servers.map(|row| row.rust_target(Speedup(1.0))) {
        rows.extend([row.at(1), row.at(100), row.at(5_000).longer()]);
    }
    rows
}

/// It is never freed, so that tasks can refer to it.
fn open<R: Runtime>() -> Result<&'static R> {
    Ok(Box::leak(Box::new(R::new()?)))
}

/// Has a task spawn the numbered tasks `0..count`, since that is where programs do so.
fn spawn_each<R: Runtime, F: Future<Output = ()> + 'static>(
    runtime: &'static R,
    count: usize,
    mut task: impl FnMut(usize) -> F + 'static,
) {
    runtime.spawn(async move { (0..count).for_each(|id| runtime.spawn(task(id))) });
}

/// Times tasks that never end, in whole rounds of `job.size` reports.
fn time_rounds(job: &Job, runtime: &impl Runtime) -> Result<f64> {
    let round = job.size as u64;
    // The first round holds the set-up.
    runtime.run_for(round)?;
    job.time_by(process_cpu_time, |count| {
        runtime.run_for(count.next_multiple_of(round))
    })
}

fn spawn_and_finish<R: Runtime>(job: &Job) -> Result<f64> {
    let (runtime, size) = (open::<R>()?, job.size);
    runtime.spawn(async move {
        for round in 1.. {
            (0..size).for_each(|id| runtime.spawn(async move { tally::hit_and_wake(id) }));
            while tally::calls() < round * size as u64 {
                yield_now().await;
            }
        }
    });
    let figure = time_rounds(job, runtime)?;
    expect_turns(job).map(|()| figure)
}

fn self_wake<R: Runtime>(job: &Job) -> Result<f64> {
    let runtime = open::<R>()?;
    spawn_each(runtime, job.size, |id| async move {
        loop {
            tally::hit_and_wake(id);
            yield_now().await;
        }
    });
    let figure = time_rounds(job, runtime)?;
    expect_turns(job).map(|()| figure)
}

fn message<R: Runtime>(job: &Job) -> Result<f64> {
    async fn answer(mut input: UnboundedReceiver<usize>, output: UnboundedSender<usize>) {
        while let Some(id) = input.next().await {
            tally::hit_and_wake(id);
            output.unbounded_send(id).expect("the other task lives");
        }
    }
    let runtime = open::<R>()?;
    spawn_each(runtime, job.size, move |id| {
        let ((ping, pings), (pong, pongs)) = (unbounded(), unbounded());
        ping.unbounded_send(id).expect("the receiver is here");
        runtime.spawn(answer(pings, pong));
        answer(pongs, ping)
    });
    let figure = time_rounds(job, runtime)?;
    expect_turns(job).map(|()| figure)
}

/// Runs until each of `job.size` tasks or jobs has reported once.
fn finish_each(job: &Job, runtime: &impl Runtime) -> Result<u64> {
    runtime.run_for(job.size as u64)?;
    expect_each_ran_once(job.size as u64)
}

fn spawn_and_sleep<R: Runtime>(job: &Job) -> Result<f64> {
    let runtime = open::<R>()?;
    job.time_cycles(|| {
        let mut random = random();
        spawn_each(runtime, job.size, move |id| {
            let micros = random.u32(1_000..50_000);
            async move {
                runtime.sleep(Duration::from_micros(micros.into())).await;
                tally::hit_and_wake(id);
            }
        });
        spent_by(process_cpu_time, || finish_each(job, runtime))
    })
}

fn bytes_per_task<R: Runtime>(job: &Job) -> Result<f64> {
    let runtime = open::<R>()?;
    let put_to_sleep = |count| {
        spawn_each(runtime, count, move |id| async move {
            tally::hit_and_wake(id);
            runtime.sleep(Duration::from_secs(600)).await;
            tally::hit_and_wake(id);
        });
        runtime.run_for(count as u64)?;
        expect_each_ran_once(count as u64)
    };
    // Leaves out what the first timer sets up.
    put_to_sleep(1)?;
    let before = probes::resident_bytes()?;
    put_to_sleep(job.size)?;
    Ok((probes::resident_bytes()? - before) / job.size as f64)
}

fn blocking<R: Runtime>(job: &Job) -> Result<f64> {
    let (runtime, size, start) = (open::<R>()?, job.size, Instant::now());
    let round = |_| {
        runtime.spawn(async move {
            let jobs: Vec<_> = (0..size).map(|id| runtime.unblock(move || id)).collect();
            for result in jobs {
                tally::hit_and_wake(result.await);
            }
        });
        finish_each(job, runtime)
    };
    job.time_by(|| start.elapsed(), round)
}

/// Times a task for each busy connection, without what the clients spend.
fn time_server<R: Runtime, F: Future<Output = Result<()>> + 'static>(
    job: &Job,
    clients: Role,
    serve: fn(&'static R, TcpStream, usize) -> F,
) -> Result<f64> {
    let runtime = open::<R>()?;
    let (mut sockets, load_clock) = busy_connections(job.size, clients)?;
    spawn_each(runtime, job.size, move |id| {
        let socket = sockets.pop().expect("there is a socket for each task");
        async move {
            let ending = serve(runtime, socket, id).await;
            // A panic would end only the task.
            eprintln!("a connection ended: {ending:?}");
            std::process::exit(1);
        }
    });
    runtime.run_for(job.size as u64)?;
    let server_time = || {
        // Reading the load's clock brings its share of the process's up to date.
        let load = load_clock.read().expect("the load never ends");
        process_cpu_time().saturating_sub(load)
    };
    job.time_by(server_time, |count| runtime.run_for(count))
}

fn echo<R: Runtime>(job: &Job) -> Result<f64> {
    time_server::<R, _>(job, Role::EchoClient, |runtime, socket, id| async move {
        let (mut stream, mut bytes) = (runtime.stream(socket)?, [0; 256]);
        loop {
            let length = stream.read(&mut bytes).await?;
            ensure!(length > 0, "the client has left");
            stream.write_all(&bytes[..length]).await?;
            tally::hit_and_wake(id);
        }
    })
}

fn http<R: Runtime>(job: &Job) -> Result<f64> {
    time_server::<R, _>(job, Role::HttpClient, |runtime, socket, id| async move {
        let answer = service_fn(|_| async move {
            tally::hit_and_wake(id);
            Ok::<_, Infallible>(hyper::Response::new(HTTP_BODY.to_owned()))
        });
        let stream = runtime.http_stream(socket)?;
        Ok(http1::Builder::new()
            .serve_connection(stream, answer)
            .await?)
    })
}
