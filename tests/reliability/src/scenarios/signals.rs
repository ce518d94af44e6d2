//! Scenarios with signals.

use anyhow::{Result, ensure};
use sdevent::kind::Signals;
use sdevent::{Delivery, Enabled, Priority, Signal, Source, State};
use sdevent_test_support::signals::{Route, Set};

use super::common::NOTHING;
use crate::rig::{Rig, hear};
use crate::signals::{blocking, numbers, realtime, send, send_together};

fn watch(rig: &Rig, signal: Signal, delivery: Delivery) -> Result<Source<Signals>> {
    rig.retry(|| {
        let source = rig.ev.signal(signal).delivery(delivery);
        source.attach(|(), _, info| hear(format!("{} {}", info.signal(), info.value())))
    })
}

pub(super) fn signalfd(rig: &Rig) -> Result<()> {
    let _blocking = blocking(&[realtime(1)]);
    let standard = watch(rig, Signal::URG, Delivery::Block)?;
    let queued = watch(rig, realtime(1), Delivery::AlreadyBlocked)?;
    ensure!(send(Signal::URG, 1) && send(realtime(1), 2) && send(realtime(1), 3));
    rig.expect(&["URG 1", "RTMIN+1 2", "RTMIN+1 3"])?;

    rig.retry(|| queued.set_enabled(Enabled::Off))?;
    ensure!(send(realtime(1), 4) && send(realtime(1), 5));
    rig.expect(NOTHING)?;
    rig.retry(|| queued.set_enabled(Enabled::On))?;
    rig.retry(|| queued.set_priority(Priority::IMPORTANT))?;
    ensure!(send(Signal::URG, 6));
    rig.expect(&["RTMIN+1 4", "RTMIN+1 5", "URG 6"])?;

    for route in [Route::ThreadToHere, Route::ThreadToProcess] {
        send_together(&[Signal::URG, realtime(1)], route);
        rig.expect(&["URG 0", "RTMIN+1 0"])?;
    }
    rig.call(|| drop((standard, queued)))
}

pub(super) fn signal_handler(rig: &Rig) -> Result<()> {
    let standard = watch(rig, Signal::WINCH, Delivery::Auto)?;
    let queued = watch(rig, realtime(2), Delivery::Auto)?;
    // The library's handler runs before `send` returns.
    let (sent, errno_after) = rig.call(|| {
        // SAFETY: errno is this thread's own.
        unsafe { *libc::__errno_location() = libc::EDOM };
        let sent = send(Signal::WINCH, 1) && send(realtime(2), 2) && send(realtime(2), 3);
        (sent, std::io::Error::last_os_error().raw_os_error())
    })?;
    // Not even a falsehood excuses this.
    assert!(
        sent && errno_after == Some(libc::EDOM),
        "the handler changed errno"
    );
    rig.expect(&["WINCH 1", "RTMIN+2 2", "RTMIN+2 3"])?;

    // Signals that wait behind a mask are heard once it is lifted.
    let (third, fourth) = (Signal::USR1, Signal::USR2);
    let more = [
        watch(rig, third, Delivery::Auto)?,
        watch(rig, fourth, Delivery::Auto)?,
    ];
    let all = [Signal::WINCH, realtime(2), third, fourth];
    Set::of(numbers(&all)).block();
    send_together(&all, Route::ThreadToHere);
    Set::of(numbers(&all)).unblock();
    rig.expect(&["WINCH 0", "RTMIN+2 0", "USR1 0", "USR2 0"])?;
    rig.call(|| drop((standard, queued, more)))
}

pub(super) fn exit(rig: &Rig) -> Result<()> {
    rig.retry(|| rig.ev.set_signal_exit(true))?;
    rig.retry(|| rig.ev.on_exit().once(|(), _, ()| hear("exit")))?;
    rig.retry(|| rig.ev.post().once(|(), _, ()| hear("post")))?;
    rig.retry(|| rig.ev.defer().once(|(), _, ()| hear("defer")))?;
    rig.expect(&["defer", "post"])?;
    ensure!(send(Signal::TERM, 0));
    rig.expect(&["exit"])?;
    ensure!(rig.ev.state() == State::Finished, "the loop goes on");
    Ok(())
}
