//! The daemon's settings, and their file.

use std::path::Path;
use std::time::Duration;

use sdevent::Outcome;
use serde::Deserialize;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Config {
    pub(crate) idle_timeout: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            idle_timeout: Duration::from_secs(60),
        }
    }
}

/// The key is required, so that a file which is still being written is not taken for defaults.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    idle_seconds: f64,
}

impl Config {
    pub(crate) fn load(path: &Path) -> Outcome<Self> {
        Self::read(path).map_err(|error| format!("{}: {error}", path.display()).into())
    }

    fn read(path: &Path) -> Outcome<Self> {
        let bytes = std::fs::read(path)?;
        let File { idle_seconds } = toml::from_str(&encoding_rs::UTF_8.decode(&bytes).0)?;
        if !(0.001..=1e9).contains(&idle_seconds) {
            return Err(format!("idle_seconds is {idle_seconds}, not from 0.001 to 1e9").into());
        }
        Ok(Self {
            idle_timeout: Duration::from_secs_f64(idle_seconds),
        })
    }
}
