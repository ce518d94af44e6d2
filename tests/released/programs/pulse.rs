//! Counts the heartbeats that arrive on a datagram socket, and raises the alarm when they stop:
//! `pulse SOCKET MILLISECONDS`. `docs/porting.md` derives it from `pulse.c`.

use std::os::unix::net::UnixDatagram;
use std::time::Duration;
use std::{env, fs};

use sdevent::{Accuracy, EventLoop, Events, Exit, OnError, Outcome, Signal};

struct Pulse {
    beats: u32,
}

fn main() -> Outcome<Exit> {
    let (Some(path), Some(milliseconds)) = (env::args_os().nth(1), env::args().nth(2)) else {
        return Err("usage: pulse SOCKET MILLISECONDS".into());
    };
    let patience = Duration::from_millis(milliseconds.parse()?);

    let ev = EventLoop::<Pulse>::new()?;
    ev.set_signal_exit(true)?;

    let alarm = ev
        .after(patience, Accuracy::within(Duration::from_millis(1)))
        .attach(|pulse, _, _| {
            println!("silent after {} beats", pulse.beats);
            Ok(())
        })?;

    let socket = UnixDatagram::bind(&path)?;
    socket.set_nonblocking(true)?;
    ev.io(socket, Events::IN)
        .on_error(OnError::Exit)
        .attach(move |pulse, _, (socket, _)| {
            socket.recv(&mut [])?;
            pulse.beats += 1;
            Ok(alarm.restart(patience)?)
        })?
        .float();

    ev.signal(Signal::USR1)
        .attach(|pulse, _, _| {
            println!("{} beats", pulse.beats);
            Ok(())
        })?
        .float();
    ev.on_exit().once(|_, _, _| Ok(fs::remove_file(path)?))?;

    println!("ready");
    Ok(ev.run(&mut Pulse { beats: 0 })?)
}
