//! A D-Bus service: zbus, on the loop's one thread, with the loop's state.
//!
//! `busctl --user call org.example.Counter /org/example/Counter org.example.Counter Next`

use futures_lite::FutureExt;
use sdevent::{EventLoop, Outcome, Signal};
use sdevent_async::prelude::*;
use sdevent_async::{dbus, with_state};
use zbus::{connection, fdo};

const NAME: &str = "org.example.Counter";

#[derive(Default)]
struct State {
    count: u32,
}

struct Counter;

#[zbus::interface(name = "org.example.Counter")]
impl Counter {
    /// Returns 1, then 2, and so on.
    fn next(&self) -> fdo::Result<u32> {
        let count = with_state(|state: &mut State| {
            state.count = state.count.wrapping_add(1);
            state.count
        });
        count.map_err(|error| fdo::Error::Failed(error.to_string()))
    }
}

fn main() -> Outcome {
    let ev = EventLoop::<State>::new()?;
    let terminated = ev.signal(Signal::TERM).wait();
    let serve = async {
        let connection = connection::Builder::session()
            .runtime(dbus::Runtime::new()?)
            .serve_at("/org/example/Counter", Counter)
            .name(NAME)
            .build()
            .await?;
        eprintln!("serving {NAME}");
        connection.closed().await;
        Err("the bus has gone".into())
    };
    ev.block_on(&mut State::default(), terminated.or(serve))?;
    Ok(())
}
