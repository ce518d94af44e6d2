//! Runs the loop inside tokio, on the same thread, and trades messages with a task.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use sdevent::{Accuracy, EventLoop, Outcome, Received, State, unbounded_channel};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::oneshot;

/// Drives `ev` until it exits. Tasks run between its handlers and while it waits.
async fn drive<S: 'static>(ev: &EventLoop<S>, state: &mut S) -> Outcome {
    while ev.state() != State::Finished {
        if !ev.prepare(state)? {
            readable(ev.fd()?).await?;
            if !ev.wait(state, Some(Duration::ZERO))? {
                continue;
            }
        }
        ev.dispatch(state)?;
        tokio::task::yield_now().await;
    }
    Ok(())
}

/// Registers afresh each time, since tokio reports only edges and the loop may stay readable.
async fn readable(fd: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: a borrowed descriptor stays open, and stays the same.
    let fd = unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) }?;
    fd.readable().await.map(drop)
}

fn main() -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;

    // Tasks reach the loop through a channel, which also wakes it.
    let (requests, receiver) = unbounded_channel::<(u32, oneshot::Sender<u32>)>()?;
    let ev = EventLoop::<()>::new()?;
    let _requests = ev.channel(receiver).attach(|_, cx, received| {
        let Received::Messages(messages) = received else {
            return Ok(cx.exit(0)?);
        };
        for (number, reply) in messages {
            cx.after(Duration::from_millis(10), Accuracy::EXACT)
                .once(move |_, _, _| {
                    println!("sdevent answers {number}");
                    Ok(reply.send(number * number).map_err(|_| "nobody waits")?)
                })?;
        }
        Ok(())
    })?;

    let task = runtime.spawn(async move {
        for number in 1..=3 {
            tokio::time::sleep(Duration::from_millis(10)).await;
            let (reply, answer) = oneshot::channel();
            requests.send((number, reply))?;
            println!("tokio got {}", answer.await?);
        }
        Outcome::Ok(())
    });
    runtime.block_on(async {
        drive(&ev, &mut ()).await?;
        task.await?
    })
}
