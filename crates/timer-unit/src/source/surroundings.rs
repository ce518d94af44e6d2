//! What the units of one scheduler share: clocks, zone, jobs and the state folder.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fmt;
use std::io::{self, Write};
use std::path::PathBuf;
use std::rc::{Rc, Weak};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use sdevent::{Boottime, LoopHandle, Monotonic, Realtime};
use slab::Slab;

use super::entry::Entry;
use super::job::SharedJob;
use super::watch::Watches;
use crate::schedule::{Jitter, Moment, Origins};
use crate::stamp;

type WarningHook = Rc<dyn Fn(&str)>;

pub(super) struct Surroundings {
    pub(super) ev: LoopHandle,
    pub(super) origins: Origins,
    pub(super) entries: RefCell<Slab<Weak<Entry>>>,
    /// By `Unit=`.
    pub(super) jobs: RefCell<HashMap<String, Weak<SharedJob>>>,
    pub(super) state_dir: RefCell<Option<PathBuf>>,
    pub(super) warning_hook: RefCell<WarningHook>,
    pub(super) watches: Watches,
    zone: RefCell<TimeZone>,
    identity: OnceCell<Vec<u8>>,
}

impl Surroundings {
    pub(super) fn new(ev: LoopHandle, zone: TimeZone) -> Self {
        let startup = read_clocks(&ev);
        // A container's clocks count from its host's boot, which means nothing to its jobs.
        let boot = match std::process::id() {
            1 => startup,
            _ => Moment::default(),
        };
        let to_stderr = |line: &str| drop(writeln!(io::stderr(), "{line}"));
        Self {
            ev,
            origins: Origins { boot, startup },
            entries: RefCell::default(),
            jobs: RefCell::default(),
            state_dir: stamp::default_folder().into(),
            warning_hook: RefCell::new(Rc::new(to_stderr)),
            watches: Watches::default(),
            zone: zone.into(),
            identity: OnceCell::new(),
        }
    }

    pub(super) fn now(&self) -> Moment {
        read_clocks(&self.ev)
    }

    pub(super) fn zone(&self) -> TimeZone {
        self.zone.borrow().clone()
    }

    pub(super) fn set_zone(&self, new: TimeZone) {
        let old = self.zone.replace(new.clone());
        if old != new {
            self.for_each_entry(|entry| entry.update(|schedule| schedule.zone_changed(&old, &new)));
        }
    }

    pub(super) fn for_each_entry(&self, action: impl Fn(&Rc<Entry>)) {
        let entries: Vec<_> = self
            .entries
            .borrow()
            .iter()
            .map(|(_, entry)| entry.clone())
            .collect();
        entries
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(|entry| action(&entry));
    }

    pub(super) fn jitter(&self, unit_name: &str) -> Jitter {
        Jitter::new(self.identity.get_or_init(Jitter::local_identity), unit_name)
    }

    pub(super) fn warn(&self, subject: &str, message: fmt::Arguments<'_>) {
        let hook = self.warning_hook.borrow().clone();
        hook(&format!("{subject}: warning: {message}"));
    }
}

fn read_clocks(ev: &LoopHandle) -> Moment {
    let wall = i64::try_from(ev.read_clock::<Realtime>().as_micros()).unwrap_or(i64::MAX);
    Moment {
        wall: Timestamp::from_microsecond(wall).unwrap_or(Timestamp::MAX),
        monotonic: ev.read_clock::<Monotonic>().as_micros(),
        boottime: ev.read_clock::<Boottime>().as_micros(),
    }
}
