//! A service that feeds its watchdog until SIGUSR1 makes a handler hang.

use std::thread;

use sdevent::{EventLoop, Exit, Outcome, Signal};

fn main() -> Outcome<Exit> {
    let ev = EventLoop::new()?;
    ev.set_watchdog(true)?;
    let _hang = ev.signal(Signal::USR1).attach(|(), _, _| {
        loop {
            thread::park();
        }
    })?;
    Ok(ev.run(&mut ())?)
}
