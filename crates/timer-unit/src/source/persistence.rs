//! When a unit with `Persistent=` reads and writes its stamp.
//!
//! Trouble with a stamp is a warning: it can cost a catch-up run, never the timer.

use jiff::Timestamp;

use super::surroundings::Surroundings;
use crate::stamp::Stamp;
use crate::{TimerUnit, Trigger};

/// The name that `unit` keeps its stamp under, if it keeps one.
pub(super) fn stamp_name(unit: &TimerUnit) -> Option<String> {
    let has_calendar = || unit.triggers().iter().any(Trigger::is_calendar);
    (unit.settings.persistent && has_calendar()).then(|| unit.name().to_owned())
}

impl Surroundings {
    /// The time to catch up from. Without a usable stamp it starts one, so that even the very
    /// first run is made up for if it is missed.
    pub(super) fn load_stamp(&self, name: &str, now: Timestamp) -> Option<Timestamp> {
        let stamp = self.stamp(name)?;
        let fault = match stamp.read() {
            Ok(Some(time)) if time <= now => return Some(time),
            Ok(Some(time)) => Some(format!("its time, {time}, is in the future")),
            Ok(None) => None,
            Err(error) => Some(error.to_string()),
        };
        if let Some(fault) = fault {
            let path = stamp.path().display();
            self.warn(name, format_args!("ignoring the stamp {path}: {fault}"));
        }
        self.save_stamp(name, now);
        None
    }

    pub(super) fn save_stamp(&self, name: &str, time: Timestamp) {
        if let Some(stamp) = self.stamp(name)
            && let Err(error) = stamp.write(time)
        {
            let path = stamp.path().display();
            self.warn(name, format_args!("cannot write the stamp {path}: {error}"));
        }
    }

    fn stamp(&self, name: &str) -> Option<Stamp> {
        let stamp = self
            .state_dir
            .borrow()
            .as_ref()
            .map(|folder| Stamp::new(folder, name));
        if stamp.is_none() {
            self.warn(
                name,
                format_args!("no stamp is kept; set a state folder, or HOME"),
            );
        }
        stamp
    }
}
