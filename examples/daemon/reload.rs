//! Reading the settings again on `SIGHUP`, and whenever their file is saved.

use std::cell::RefCell;
use std::path::{self, Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use sdevent::kind::{Inotify, Timer};
use sdevent::{
    Accuracy, Enabled, EventLoop, Handle, InotifyMask, OnError, Outcome, Signal, Source,
};

use crate::config::Config;
use crate::manager;
use crate::server::Server;

/// Editors save in several steps, so the file is read once it has been left alone this long.
const SETTLE: Duration = Duration::from_millis(100);

/// Returns the settings in the file at `path`, if any, and keeps the server's up to date.
pub(crate) fn follow(ev: &EventLoop<Server>, path: Option<PathBuf>) -> Outcome<Config> {
    let file = Rc::new(ConfigFile {
        path: path.map(path::absolute).transpose()?,
        watches: RefCell::default(),
    });
    let shared = Rc::clone(&file);
    let reload = ev
        .after(SETTLE, Accuracy::within(SETTLE))
        .enabled(Enabled::Off)
        .description("reload")
        .on_error(OnError::Continue)
        .attach(move |server, cx, _| {
            manager::reloading()?;
            match shared.load(cx, &cx.source()) {
                Ok(config) => {
                    server.config = config;
                    eprintln!("reloaded: {config:?}");
                }
                Err(error) => eprintln!("keeping the old settings: {error}"),
            }
            manager::ready(server)
        })?
        .float();

    let config = file.load(ev, &reload)?;
    ev.signal(Signal::HUP)
        .attach(move |_, _, _| Ok(reload.restart(Duration::ZERO)?))?
        .float();
    Ok(config)
}

struct ConfigFile {
    path: Option<PathBuf>,
    watches: RefCell<Vec<Source<Inotify>>>,
}

impl ConfigFile {
    /// Watches before it reads, so that no save falls between the two.
    fn load(&self, ev: &EventLoop<Server>, reload: &Handle<Timer>) -> Outcome<Config> {
        let Some(path) = &self.path else {
            return Ok(Config::default());
        };
        // If the path is a link, either it or its target may be replaced.
        if let Ok(target) = path.canonicalize() {
            let watches = vec![watch(ev, path, reload)?, watch(ev, &target, reload)?];
            self.watches.replace(watches);
        }
        Config::load(path)
    }
}

/// Watches the folder, since many editors save by putting a new file in the old one's place.
fn watch(ev: &EventLoop<Server>, path: &Path, reload: &Handle<Timer>) -> Outcome<Source<Inotify>> {
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(format!("{} is not a file", path.display()).into());
    };
    let (name, reload) = (name.to_owned(), reload.clone());
    let changes =
        InotifyMask::MODIFY | InotifyMask::CREATE | InotifyMask::DELETE | InotifyMask::MOVED_TO;
    Ok(ev.inotify(folder, changes).attach(move |_, _, event| {
        // An event without a name may stand for lost ones.
        if event.name().is_none_or(|changed| changed == name) {
            reload.restart(SETTLE)?;
        }
        Ok(())
    })?)
}
