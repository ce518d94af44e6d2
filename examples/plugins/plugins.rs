//! A host without an event loop, whose plugins each own a timer service.
//!
//! Unloading a plugin cancels its timers and nobody else's. `plugins.c` is the same in C.

use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use sdevent_timers::{Result, Stopped, TimerService};

const BEAT: Duration = Duration::from_millis(20);
const GIVE_UP: Duration = Duration::from_secs(60);

/// Beats until it is unloaded, and tells the host of each beat.
fn load_heartbeat(host: Sender<()>) -> Result<TimerService> {
    let (timers, mut beats) = (TimerService::new()?, 0);
    timers.every(BEAT).start(move |_| {
        beats += 1;
        println!("heartbeat: beat {beats}");
        _ = host.send(());
    })?;
    Ok(timers)
}

/// Retries with growing pauses until it is connected, and then says so.
fn load_uplink(connected: Sender<()>) -> Result<TimerService> {
    let (timers, mut attempts) = (TimerService::new()?, 0);
    let timeout = timers.after(GIVE_UP).start(|cx| {
        println!("uplink: giving up");
        cx.destroy();
    })?;
    timers.every(BEAT).start(move |cx| {
        attempts += 1;
        if !connect(attempts) {
            println!("uplink: attempt {attempts} failed");
            _ = cx.reschedule(cx.id(), BEAT * (1 << attempts));
            return;
        }
        cx.stop(cx.id());
        if cx.stop(timeout) == Stopped::Prevented {
            println!("uplink: connected in time");
        }
        _ = connected.send(());
    })?;
    Ok(timers)
}

/// Stands for a peer that is slow to come up.
fn connect(attempt: u32) -> bool {
    attempt == 3
}

fn main() -> Result<()> {
    let (connected, has_connected) = mpsc::channel();
    let (beat, beats) = mpsc::channel();
    let heartbeat = load_heartbeat(beat)?;
    let uplink = load_uplink(connected)?;

    beats.iter().take(3).for_each(drop);
    drop(heartbeat);
    println!("host: heartbeat unloaded");

    _ = has_connected.recv();
    println!("host: uplink has {} timers left", uplink.pending());
    Ok(())
}
