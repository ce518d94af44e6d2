//! Scenarios in which other threads, loops or libraries have a say in the same signals.

use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use sdevent::kind::Signals;
use sdevent::{EventLoop, Signal, Source};
use sdevent_test_support::process::PATIENCE;
use sdevent_test_support::signals::{Route, Set};

use super::threads::sleep_until;
use crate::rig::{Rig, hear};
use crate::signals::{self, blocking, numbers, send_together};

const BOTH: [Signal; 2] = [Signal::TERM, Signal::USR1];
const NAMES: &[&str] = &["TERM", "USR1"];

fn listen(rig: &Rig) -> Result<Vec<Source<Signals>>> {
    let attach = |signal| {
        let source = rig.ev.signal(signal);
        source.attach(|(), _, info| hear(info.signal().to_string()))
    };
    BOTH.iter().map(|&it| rig.retry(|| attach(it))).collect()
}

/// Only the loop's thread blocks them, from before it subscribes.
pub(super) fn blocked_here(rig: &Rig) -> Result<()> {
    let _blocking = blocking(&BOTH);
    let sources = listen(rig)?;
    for route in [Route::HereToHere, Route::ThreadToProcess] {
        sleep_until(rig, NAMES, || {
            Set::of(numbers(&BOTH)).unblock();
            send_together(&BOTH, route);
        })?;
    }
    rig.call(|| drop(sources))
}

/// Every thread blocks them, as a launcher may leave it.
pub(super) fn four_loops(rig: &Rig) -> Result<()> {
    let _blocking = blocking(&BOTH);
    let sources = listen(rig)?;
    let subscribed = Barrier::new(4);
    let other_loop = || {
        let ev = EventLoop::<usize>::new().expect("this thread meets no fault");
        for signal in BOTH {
            let source = ev.signal(signal).attach(|heard, _, _| {
                *heard += 1;
                Ok(())
            });
            source.expect("this thread meets no fault").float();
        }
        subscribed.wait();
        let (mut heard, deadline) = (0, Instant::now() + PATIENCE / 3);
        while heard < BOTH.len()
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            ev.run_once(&mut heard, Some(left))?;
        }
        ensure!(heard == BOTH.len(), "another loop heard {heard} signals");
        Ok(())
    };
    thread::scope(|scope| {
        let others = [(); 3].map(|()| scope.spawn(other_loop));
        subscribed.wait();
        ensure!(BOTH.iter().all(|&signal| signals::send(signal, 0)));
        let own = rig.wait_for(NAMES);
        let others = others.map(|other| other.join().expect("the other loops do not panic"));
        others.into_iter().fold(own, Result::and)
    })?;
    rig.call(|| drop(sources))
}

/// Another library's handler was there first, and stays after the loop has left.
pub(super) fn other_library(rig: &Rig) -> Result<()> {
    let reaches_it = |route| {
        let counts = || BOTH.map(|signal| signals::handled_elsewhere(signal.as_raw()));
        let before = counts();
        send_together(&BOTH, route);
        ensure!(
            counts() == before.map(|count| count + 1),
            "the other library is deaf"
        );
        Ok(())
    };
    numbers(&BOTH)
        .into_iter()
        .for_each(signals::handle_elsewhere);
    let sources = listen(rig)?;
    for route in [Route::HereToHere, Route::ThreadToThread] {
        reaches_it(route)?;
        rig.expect(NAMES)?;
    }
    rig.call(|| drop(sources))?;
    reaches_it(Route::ThreadToHere)?;
    for signal in numbers(&BOTH) {
        // SAFETY: the default disposition runs no code.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    Ok(())
}
