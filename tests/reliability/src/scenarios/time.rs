//! Scenarios that wait for the real clocks, for a few milliseconds.

use std::io::Write;
use std::os::unix::net::UnixDatagram;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use sdevent::{Accuracy, Boottime, BoottimeAlarm, Enabled, Error, Events, RateLimit, Realtime};

use super::common::SOON;
use super::descriptors::watch_pipe;
use crate::rig::{Rig, hear, unharmed};

pub(super) fn timers(rig: &Rig) -> Result<()> {
    let ev = &rig.ev;
    rig.retry(|| ev.clock_change().attach(|(), _, ()| Ok(())))?
        .float();
    rig.retry(|| {
        ev.after(SOON, Accuracy::EXACT)
            .once(|(), _, _| hear("monotonic"))
    })?;
    rig.retry(|| {
        ev.after_on::<Boottime>(SOON, Accuracy::EXACT)
            .once(|(), _, _| hear("boottime"))
    })?;
    rig.retry(|| {
        ev.after_on::<Realtime>(SOON, Accuracy::EXACT)
            .once(|(), _, _| hear("realtime"))
    })?;
    rig.wait_for(&["monotonic", "boottime", "realtime"])?;

    // It stays off, so that it cannot wake the machine.
    let alarm = || {
        ev.after_on::<BoottimeAlarm>(SOON, Accuracy::EXACT)
            .enabled(Enabled::Off)
    };
    match rig.attempt(|| alarm().attach(|(), _, _| Ok(())))? {
        Err(Error::UnsupportedClock(_) | Error::ClockNotPermitted(_)) => {}
        alarm => drop(alarm?),
    }
    let periodic = || ev.every(SOON, Accuracy::EXACT).enabled(Enabled::Oneshot);
    let _periodic = rig.retry(|| periodic().attach(|(), _, _| hear("periodic")))?;
    rig.wait_for(&["periodic"])
}

/// So many that the loop gives memory back when they go.
pub(super) fn crowd(rig: &Rig) -> Result<()> {
    let timer = |delay| {
        rig.ev
            .after(delay, Accuracy::EXACT)
            .attach(|(), _, _| hear("survivor"))
    };
    let survivor = rig.retry(|| timer(Duration::from_secs(1000)))?;
    rig.call(|| {
        (0..20_000)
            .map(|_| timer(SOON))
            .collect::<Result<Vec<_>, _>>()
            .map(drop)
    })??;
    rig.retry(|| survivor.restart(SOON))?;
    rig.wait_for(&["survivor"])
}

/// The source leaves epoll and has to get back in.
pub(super) fn ratelimit(rig: &Rig) -> Result<()> {
    let (source, mut writer) = watch_pipe(rig, "limited", Events::IN)?;
    rig.retry(|| {
        source.set_ratelimit(Some(RateLimit {
            interval: SOON,
            burst: 1,
        }))
    })?;
    writer.write_all(b"ab")?;
    rig.wait_for(&["limited a", "limited b"])?;
    rig.call(|| drop(source))
}

pub(super) fn watchdog(rig: &Rig) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("notify");
    let manager = Rc::new(UnixDatagram::bind(&path)?);
    let pings = rig.retry(|| {
        let mut left = 2;
        rig.ev
            .io(Rc::clone(&manager), Events::IN)
            .attach(move |(), cx, (manager, _)| {
                let mut text = [0; 32];
                let length = unharmed(|| manager.recv(&mut text))?;
                left -= 1;
                if left == 0 {
                    cx.source().remove();
                    cx.set_watchdog(false)?;
                }
                hear(String::from_utf8_lossy(&text[..length]))
            })
    })?;
    rig.retry(|| rig.ev.feed_watchdog(2 * SOON, &path))?;
    rig.wait_for(&["WATCHDOG=1"; 2])?;
    rig.call(|| drop(pings))
}
