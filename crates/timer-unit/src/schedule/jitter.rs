//! The random delays and offsets that keep machines from running a job together.

use std::fs;
use std::hash::Hasher;

use siphasher::sip::SipHasher24;

use crate::{Settings, TimeSpan};

/// A unit's random draws, as fractions of 2⁶⁴. Fractions outlast a change of the settings.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Jitter {
    lasting: u64,
    this_run: u64,
}

impl Jitter {
    /// Draws that always give zero.
    pub(super) const NONE: Self = Self {
        lasting: 0,
        this_run: 0,
    };

    /// The draws of the unit `name` on the machine that `identity` stands for.
    pub(crate) fn new(identity: &[u8], name: &str) -> Self {
        // The standard hasher may change between releases, which would move every fixed delay.
        let mut hasher = SipHasher24::new();
        hasher.write(identity);
        hasher.write(b"/");
        hasher.write(name.as_bytes());
        Self {
            lasting: hasher.finish(),
            this_run: fastrand::u64(..),
        }
    }

    /// What tells this machine and user from others. Containers tend to have only a host name.
    pub(crate) fn local_identity() -> Vec<u8> {
        let id = fs::read("/etc/machine-id").unwrap_or_default();
        let host = rustix::system::uname();
        let machine = match id.trim_ascii() {
            b"" | b"uninitialized" => host.nodename().to_bytes(),
            id => id,
        };
        [machine, &rustix::process::getuid().as_raw().to_le_bytes()].concat()
    }

    pub(super) fn redraw(&mut self) {
        self.this_run = fastrand::u64(..);
    }

    pub(super) fn delay(self, settings: &Settings) -> TimeSpan {
        match settings.fixed_random_delay {
            true => part_of(settings.randomized_delay, self.lasting),
            false => part_of(settings.randomized_delay, self.this_run),
        }
    }

    pub(super) fn offset(self, settings: &Settings) -> TimeSpan {
        part_of(settings.randomized_offset, self.lasting)
    }
}

fn part_of(span: TimeSpan, fraction: u64) -> TimeSpan {
    TimeSpan::from_micros(((u128::from(span.as_micros()) * u128::from(fraction)) >> 64) as u64)
}
