//! Reads a loop's clocks for a schedule.

use jiff::Timestamp;
use sdevent::{Boottime, LoopHandle, Monotonic, Realtime};

use crate::host::container::{self, Boot};
use crate::schedule::{Moment, Origins};

pub(super) fn now(ev: &LoopHandle) -> Moment {
    let wall = i64::try_from(ev.read_clock::<Realtime>().as_micros()).unwrap_or(i64::MAX);
    Moment {
        wall: Timestamp::from_microsecond(wall).unwrap_or(Timestamp::MAX),
        monotonic: ev.read_clock::<Monotonic>().as_micros(),
        boottime: ev.read_clock::<Boottime>().as_micros(),
    }
}

/// The origins for a scheduler that starts now.
pub(super) fn origins(ev: &LoopHandle) -> Origins {
    let startup = now(ev);
    // A container's clocks count from its host's boot, which means nothing to its jobs.
    let boot = match (!ev.is_simulated()).then(container::boot) {
        None | Some(Boot::Machine) => Moment::default(),
        Some(Boot::ThisProcess) => startup,
        Some(Boot::Container(start)) => {
            let age = startup.boottime.saturating_sub(start.as_micros() as u64);
            Moment {
                monotonic: startup.monotonic.saturating_sub(age),
                boottime: startup.boottime - age,
                ..startup
            }
        }
    };
    Origins { boot, startup }
}
