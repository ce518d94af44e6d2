//! The state folder: each persistent timer's stamp, and a name for a machine that has no id.
//!
//! Trouble here is a warning, and never stops a timer. In doubt, a run too many is better than one
//! too few.

use std::cell::{OnceCell, RefCell};
use std::env;
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::stamp::Stamp;
use super::writer::{self, BackgroundWriter, Durability};
use crate::host::account::path_in;
use crate::host::facts;
use crate::schedule::SMALL_STEP;
use crate::syntax::text::{self, TextError};
use crate::warnings::Warnings;

/// `sdevent-timer` in the XDG state folder: `$XDG_STATE_HOME`, else `~/.local/state`.
/// A privileged program has none, since its caller would choose where it writes.
pub(crate) fn default_path() -> Option<PathBuf> {
    if sdevent::is_privileged() {
        return None;
    }
    let state =
        path_in("XDG_STATE_HOME").or_else(|| Some(env::home_dir()?.join(".local/state")))?;
    Some(state.join("sdevent-timer"))
}

pub(crate) struct StateFolder {
    pub(crate) path: RefCell<Option<PathBuf>>,
    /// Without it a stamp is written on the spot, as simulated time needs.
    pub(crate) writer: OnceCell<BackgroundWriter>,
    identity: OnceCell<Vec<u8>>,
}

impl StateFolder {
    pub(crate) fn new() -> Self {
        Self {
            path: default_path().into(),
            writer: OnceCell::new(),
            identity: OnceCell::new(),
        }
    }

    /// The stamp to catch up from, if there is one.
    pub(crate) fn load_stamp(
        &self,
        timer: &str,
        now: Timestamp,
        warnings: &Warnings,
    ) -> Option<Stamp> {
        let path = self.stamp_path(timer, warnings)?;
        let unwritten = self.writer.get().and_then(|writer| writer.unwritten(&path));
        let fault = match unwritten
            .map_or_else(|| text::read(&path), Ok)
            .map(|text| Stamp::parse(&text))
        {
            // One that is a little ahead tells of a clock that has since been set back.
            Ok(Some(stamp)) if stamp.last_elapse.duration_since(now) <= SMALL_STEP => {
                return Some(stamp);
            }
            Ok(Some(stamp)) => format!("its time, {}, is in the future", stamp.last_elapse),
            Err(TextError::Unreadable(error)) if error.kind() == io::ErrorKind::NotFound => {
                // So that even the very first run is made up for if it is missed.
                self.save_stamp(timer, Stamp::at(now), warnings);
                return None;
            }
            Err(TextError::Unreadable(error)) => error.to_string(),
            Ok(None) | Err(_) => "it is damaged".to_owned(),
        };
        warnings.warn(
            timer,
            format_args!("ignoring the stamp {}: {fault}", path.display()),
        );
        // Any time may have been missed. Unless that can be recorded, every start would catch up.
        let long_ago = Stamp::at(Timestamp::UNIX_EPOCH);
        let written = writer::replace(&path, &long_ago.to_string(), Durability::ProgramCrash);
        written
            .inspect_err(|error| warn_of_stamp(&path, error, warnings))
            .ok()?;
        Some(long_ago)
    }

    /// Returns whether the stamp is still on its way to the disk.
    pub(crate) fn save_stamp(&self, timer: &str, stamp: Stamp, warnings: &Warnings) -> bool {
        let Some(path) = self.stamp_path(timer, warnings) else {
            return false;
        };
        if let Some(writer) = self.writer.get() {
            writer.write(path, stamp.to_string());
            return true;
        }
        if let Err(error) = writer::replace(&path, &stamp.to_string(), Durability::PowerCut) {
            warn_of_stamp(&path, &error, warnings);
        }
        false
    }

    fn stamp_path(&self, timer: &str, warnings: &Warnings) -> Option<PathBuf> {
        let path = self.file(&format!("{timer}.stamp"));
        if path.is_none() {
            warnings.warn(
                timer,
                format_args!("no stamp is kept; set a state folder, or HOME"),
            );
        }
        path
    }

    fn file(&self, name: &str) -> Option<PathBuf> {
        self.path.borrow().as_ref().map(|folder| folder.join(name))
    }

    /// What tells this machine and user from others, and stays the same across restarts.
    pub(crate) fn identity(&self, warnings: &Warnings) -> &[u8] {
        if let Some(identity) = self.identity.get() {
            return identity;
        }
        let machine = facts::machine_id().unwrap_or_else(|| self.first_host_name(warnings));
        let user = rustix::process::getuid().as_raw().to_le_bytes();
        self.identity
            .get_or_init(|| [machine.as_bytes(), &user].concat())
    }

    /// Containers tend to have only a host name, and a new one at each start.
    fn first_host_name(&self, warnings: &Warnings) -> String {
        let Some(path) = self.file("machine-name") else {
            return facts::host_name();
        };
        let kept = facts::text_of(&path);
        if !kept.is_empty() {
            return kept;
        }
        let name = facts::host_name();
        if let Err(error) = writer::replace(&path, &format!("{name}\n"), Durability::ProgramCrash) {
            let message = format_args!(
                "cannot write it, so a new host name will move fixed delays and offsets: {error}"
            );
            warnings.warn(&path.to_string_lossy(), message);
        }
        name
    }
}

/// The timer whose stamp is at `path`.
pub(crate) fn timer_of(path: &Path) -> &str {
    path.file_stem()
        .and_then(|stem| stem.to_str())
        .unwrap_or_default()
}

pub(crate) fn warn_of_stamp(path: &Path, error: &io::Error, warnings: &Warnings) {
    warnings.warn(
        timer_of(path),
        format_args!("cannot write the stamp {}: {error}", path.display()),
    );
}
