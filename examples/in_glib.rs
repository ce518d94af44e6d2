//! Runs the loop inside GLib's main loop: `cargo run --features glib --example in_glib`

use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use glib::{ControlFlow, IOCondition, MainContext, Priority, SourceFuture};
use sdevent::{Accuracy, EventLoop, Outcome, State, Waker};

const PAUSE: Duration = Duration::from_millis(10);

/// Drives `ev` until it exits. GLib's sources run between its handlers and while it waits.
async fn drive<S: 'static>(ev: &EventLoop<S>, state: &mut S) -> Outcome {
    while ev.state() != State::Finished {
        if !ev.prepare(state)? {
            readable(ev.fd()?.as_raw_fd()).await;
            if !ev.wait(state, Some(Duration::ZERO))? {
                continue;
            }
        }
        ev.dispatch(state)?;
        glib::timeout_future(Duration::ZERO).await;
    }
    Ok(())
}

async fn readable(fd: RawFd) {
    SourceFuture::new(move |sender| {
        let mut sender = Some(sender);
        glib_unix::fd_source_new(fd, IOCondition::IN, None, Priority::DEFAULT, move |_, _| {
            _ = sender.take().map(|sender| sender.send(()));
            ControlFlow::Break
        })
    })
    .await
}

/// GLib serves after a pause, by waking the loop.
fn serve(waker: Waker) {
    glib::timeout_add_local_once(PAUSE, move || {
        println!("GLib: ping");
        waker.wake();
    });
}

fn main() -> Outcome {
    let ev = EventLoop::<u32>::new()?;
    let waker = Waker::new()?;
    serve(waker.clone());
    let _pings = ev.woken_by(&waker).attach(move |_, cx, _| {
        let waker = waker.clone();
        cx.after(PAUSE, Accuracy::EXACT).once(|rounds, cx, _| {
            println!("sdevent: pong");
            *rounds += 1;
            match *rounds {
                3 => cx.exit(0)?,
                _ => serve(waker),
            }
            Ok(())
        })?;
        Ok(())
    })?;

    // A GTK program, whose main loop runs already, would use `spawn_local`.
    MainContext::default().block_on(drive(&ev, &mut 0))
}
