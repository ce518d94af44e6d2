//! Children that must not hold the loop up.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use sdevent::{Accuracy, EventLoop, Events, Exit, Signal};

use crate::isolation::*;
use crate::support::*;

fn exists(pid: u32) -> bool {
    Path::new(&format!("/proc/{pid}")).exists()
}

#[test]
fn a_dropped_source_does_not_keep_the_loop_from_exiting_on_idle() {
    isolated(|| {
        let ev = Loop::new()?;
        ev.set_exit_on_idle(true);
        let child = ev.spawn(Command::new("sleep").arg("600"));
        let pid = child.attach(|_, _, _| Ok(()))?.pid()?;
        Ok(assert!(
            ev.run(&mut String::new())? == Exit(0) && exists(pid)
        ))
    });
}

#[test]
fn killing_on_drop_leaves_the_reaping_for_later() {
    isolated(|| {
        let ev = Loop::new()?;
        // A child that dies at once can be reaped at once, but hardly twenty in a row.
        let mut left_for_later = 0;
        for _ in 0..20 {
            let child = ev.spawn(Command::new("sleep").arg("600"));
            let pid = child.kill_on_drop(true).attach(|_, _, _| Ok(()))?.pid()?;
            left_for_later += u32::from(exists(pid));
            run_until(&ev, &mut String::new(), |_| !exists(pid));
        }
        Ok(assert!(left_for_later > 0))
    });
}

#[test]
fn a_child_that_never_stops_writing_starves_neither_a_timeout_nor_a_signal() {
    isolated(|| {
        let (ev, mut bytes) = (EventLoop::<usize>::new()?, 0);
        ev.set_signal_exit(true)?;
        let child = ev.spawn(Command::new("yes").stdout(Stdio::piped()));
        let child = child.kill_on_drop(true).attach(|_, _, _| Ok(()))?;
        let output = ev.io(child.take_stdout()?.unwrap(), Events::IN);
        let _output = output.attach(|bytes, cx, (pipe, _)| {
            if *bytes == 0 {
                let timeout = cx.after(Duration::from_millis(20), Accuracy::EXACT);
                timeout.once(|_, _, _| Ok(raise(Signal::TERM)))?;
            }
            Ok(*bytes += pipe.read(&mut [0])?)
        })?;
        Ok(assert_eq!(ev.run(&mut bytes)?, Exit(0)))
    });
}
