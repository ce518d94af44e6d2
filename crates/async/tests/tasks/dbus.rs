//! What zbus asks of a runtime. The `dbus` example's test has a real bus.

use std::future::{pending, poll_fn};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread;

use futures_lite::future::block_on;
use sdevent_async::dbus;
use zbus::runtime::traits::{PollIo, Runtime, TaskHandle};
use zbus::runtime::{Interest, IoSource};

use super::*;

fn runtime(ev: &Loop) -> dbus::Runtime {
    finish(ev, async { Ok(dbus::Runtime::new()?) }).unwrap()
}

#[test]
fn tasks_are_cancelled_or_detached_from_any_thread_and_sleep_on_simulated_time() {
    let ev = simulated();
    let runtime = runtime(&ev);
    let [dropped, detached] = ['x', 'a'].map(|name| {
        let sleep = runtime.sleep(60 * SECOND);
        runtime.spawn("test", async move {
            sleep.await;
            say(name);
        })
    });
    assert_eq!(advance(&ev, 59 * SECOND), "");
    thread::spawn(|| (drop(dropped), detached.detach()))
        .join()
        .unwrap();
    assert_eq!(advance(&ev, SECOND), "a");
    drop(runtime);
    drain(&ev);
    assert_eq!(ev.sources().count(), 0);
}

#[test]
fn another_thread_reads_through_the_loop_and_hears_of_its_end() -> Outcome {
    let (ev, (ours, mut theirs)) = (simulated(), UnixStream::pair()?);
    let (runtime, source) = (runtime(&ev), IoSource::from(OwnedFd::from(ours)));
    let watch = runtime.register_io_source(source.clone())?;
    let task = runtime.spawn("test", pending::<()>());
    drain(&ev);
    let progress = Arc::new(());
    let until_first = Arc::clone(&progress);
    let reader = thread::spawn(move || {
        let read = || Ok(rustix::io::read(&source, &mut [0; 9])?);
        let next = || block_on(poll_fn(|cx| watch.poll_io(cx, Interest::Readable, read)));
        (next(), drop(until_first), next())
    });
    theirs.write_all(b"abc")?;
    ev.run_until(&mut String::new(), PATIENCE, |_| {
        Arc::strong_count(&progress) == 1
    })?;
    drop(ev);
    let (first, (), second) = reader.join().unwrap();
    assert_eq!(first?, 3);
    assert_eq!(second.unwrap_err().to_string(), "the loop has been dropped");
    Ok(assert!(block_on(task).is_err()))
}

#[test]
fn blocking_work_is_done_although_its_future_is_dropped() {
    let (ev, (sender, receiver)) = (simulated(), std::sync::mpsc::channel());
    drop(runtime(&ev).spawn_blocking(move || sender.send(())));
    drain(&ev);
    assert_eq!(receiver.try_recv(), Ok(()));
}

#[test]
fn a_helpers_status_and_a_failed_connect_come_back() -> Outcome {
    let (ev, folder) = (simulated(), tempfile::tempdir()?);
    let runtime = runtime(&ev);
    finish(&ev, async move {
        let null = Stdio::null;
        let status = runtime.spawn_process(Command::new("false"), null(), null(), null())?;
        assert_eq!(status.await?.code(), Some(1));
        let refused = runtime.connect_unix(&folder.path().join("none")).await;
        Ok(assert_eq!(
            refused.unwrap_err().kind(),
            io::ErrorKind::NotFound
        ))
    })
}
