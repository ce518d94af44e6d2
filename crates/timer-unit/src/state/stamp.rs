//! Stamps: when a persistent timer last elapsed, kept across restarts.
//!
//! A stamp is the file `UNIT.stamp`:
//!
//! ```text
//! sdevent-timer stamp 1
//! last-elapse 2025-01-01T03:00:00Z
//! ```
//!
//! Later versions may add lines, but keep `last-elapse`, so every version reads every other's.

use std::env;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

const MAGIC: &str = "sdevent-timer stamp ";
const VERSION: u32 = 1;
const LAST_ELAPSE: &str = "last-elapse ";

/// `sdevent-timer` in the XDG state folder: `$XDG_STATE_HOME`, else `~/.local/state`.
/// A privileged program has none, since its caller would choose where it writes.
pub(crate) fn default_folder() -> Option<PathBuf> {
    if sdevent::is_privileged() {
        return None;
    }
    let xdg = env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let state = xdg.filter(|folder| folder.is_absolute());
    let state = state.or_else(|| Some(env::home_dir()?.join(".local/state")))?;
    Some(state.join("sdevent-timer"))
}

/// The file that holds one unit's stamp.
#[derive(Debug)]
pub(crate) struct Stamp {
    folder: PathBuf,
    path: PathBuf,
}

impl Stamp {
    pub(crate) fn new(folder: &Path, unit_name: &str) -> Self {
        Self {
            folder: folder.to_owned(),
            path: folder.join(format!("{unit_name}.stamp")),
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The stamp's time, or `None` if there is no stamp yet.
    pub(crate) fn read(&self) -> io::Result<Option<Timestamp>> {
        const LARGEST: u64 = 1 << 16;
        let file = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let time = parse(&io::read_to_string(file.take(LARGEST))?);
        time.map(Some)
            .ok_or_else(|| io::Error::new(ErrorKind::InvalidData, "it is damaged"))
    }

    /// Replaces the stamp. A crash at any moment leaves the old one or the new one, whole.
    pub(crate) fn write(&self, time: Timestamp) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(format!("{MAGIC}{VERSION}\n{LAST_ELAPSE}{time}\n").as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&self.path)?;
        File::open(&self.folder)?.sync_all()
    }
}

fn parse(text: &str) -> Option<Timestamp> {
    let mut lines = text.lines();
    lines.next()?.strip_prefix(MAGIC)?.parse::<u32>().ok()?;
    lines
        .find_map(|line| line.strip_prefix(LAST_ELAPSE))?
        .parse()
        .ok()
}
