//! What every run needs of the runner.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};
use sdevent::LoopHandle;

use super::output::Outputs;
use crate::log::Log;

pub(super) struct Context<S> {
    pub(super) ev: LoopHandle<S>,
    pub(super) log: Log,
    /// Without these, jobs write straight to the runner's standard output and error.
    pub(super) outputs: Option<Outputs>,
    /// The service of each process that has not been reaped.
    pub(super) owners: HashMap<Pid, String>,
    pub(super) own_program: PathBuf,
    /// The soft limit that jobs inherit.
    pub(super) open_files: Option<u64>,
}

impl<S> Context<S> {
    pub(super) fn new(ev: LoopHandle<S>, log: Log, labels_output: bool) -> Self {
        // Each running job takes a few descriptors, and a thousand may be due together.
        let limit = getrlimit(Resource::Nofile);
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: limit.maximum,
                ..limit
            },
        );
        Self {
            ev,
            outputs: labels_output.then(|| Outputs::new(log.clone())),
            log,
            owners: HashMap::new(),
            own_program: own_program(),
            open_files: limit.current,
        }
    }
}

/// The link in `/proc` outlasts an upgrade of the file, but an empty root has none.
fn own_program() -> PathBuf {
    let link = Path::new("/proc/self/exe");
    match link.exists() {
        true => link.into(),
        false => Path::new(".").join(OsStr::from_bytes(rustix::param::linux_execfn().to_bytes())),
    }
}
