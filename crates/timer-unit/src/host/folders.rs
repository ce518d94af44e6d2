//! Where services keep their files: in the system's folders for root, else in the user's.

use std::path::PathBuf;

use super::account::{Account, path_in};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "command", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum BaseFolder {
    Runtime,
    State,
    Cache,
    Logs,
    Configuration,
}

impl BaseFolder {
    pub(crate) fn path(self) -> PathBuf {
        let user = Account::own();
        match self {
            Self::Runtime if user.uid.is_root() => "/run".into(),
            Self::Runtime => path_in("XDG_RUNTIME_DIR")
                .unwrap_or_else(|| format!("/run/user/{}", user.uid).into()),
            Self::State => system_or_user("/var/lib", "XDG_STATE_HOME", ".local/state"),
            Self::Cache => system_or_user("/var/cache", "XDG_CACHE_HOME", ".cache"),
            Self::Logs if user.uid.is_root() => "/var/log".into(),
            Self::Logs => Self::State.path().join("log"),
            Self::Configuration => system_or_user("/etc", "XDG_CONFIG_HOME", ".config"),
        }
    }
}

pub(crate) fn shared_data() -> PathBuf {
    system_or_user("/usr/share", "XDG_DATA_HOME", ".local/share")
}

/// The folder for temporary files that the environment names, else `default`.
pub(crate) fn temporary(default: &str) -> PathBuf {
    let named = ["TMPDIR", "TEMP", "TMP"].into_iter().find_map(path_in);
    named.unwrap_or_else(|| default.into())
}

fn system_or_user(system: &str, variable: &str, in_home: &str) -> PathBuf {
    let user = Account::own();
    match user.uid.is_root() {
        true => system.into(),
        false => path_in(variable).unwrap_or_else(|| user.home.join(in_home)),
    }
}
