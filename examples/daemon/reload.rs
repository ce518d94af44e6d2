//! Reading the settings again on `SIGHUP`, and whenever their file is saved.

use std::path::{Path, PathBuf};

use sdevent::{EventLoop, Outcome, Signal};

use crate::config::Config;
use crate::manager;
use crate::server::Server;

/// Returns the settings in the file at `path`, if any, and keeps the server's up to date.
pub(crate) fn follow(ev: &EventLoop<Server>, path: Option<PathBuf>) -> Outcome<Config> {
    // Watching comes before reading, so that no save falls between the two.
    if let Some(path) = path.clone() {
        ev.watch_path(&path)
            .attach(move |server, _, _| reload(server, Some(&path)))?
            .float();
    }
    let config = load(path.as_deref())?;
    ev.signal(Signal::HUP)
        .attach(move |server, _, _| reload(server, path.as_deref()))?
        .float();
    Ok(config)
}

fn reload(server: &mut Server, path: Option<&Path>) -> Outcome {
    manager::reloading()?;
    match load(path) {
        Ok(config) => {
            server.config = config;
            eprintln!("reloaded: {config:?}");
        }
        Err(error) => eprintln!("keeping the old settings: {error}"),
    }
    manager::ready(server)
}

fn load(path: Option<&Path>) -> Outcome<Config> {
    path.map_or(Ok(Config::default()), Config::load)
}
