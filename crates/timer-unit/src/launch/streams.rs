//! A job's standard input, output and error. The last two start out as pipes to the runner's log.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::path::Path;

use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

use super::order::{Failure, Stage};
use crate::service::paths::Output;
use crate::service::process::ProcessSettings;

pub(super) fn redirect(settings: &ProcessSettings) -> Result<(), Failure> {
    let opening =
        |stage: Stage, path: &Path| stage.cannot::<io::Error>(format!("open {}", path.display()));
    let input = match &settings.stdin {
        Some(path) => File::open(path)
            .map(OwnedFd::from)
            .map_err(opening(Stage::Stdin, path))?,
        // An empty root has no /dev/null, and a pipe without a writer reads the same.
        None => (File::open(NULL).map(OwnedFd::from))
            .or_else(|_| io::pipe().map(|(reader, _)| reader.into()))
            .map_err(opening(Stage::Stdin, NULL.as_ref()))?,
    };
    dup2_stdin(input).map_err(Stage::Stdin.cannot("set standard input"))?;

    let open = |stage, output: &Output| {
        let mut options = OpenOptions::new();
        let (path, options) = match output {
            Output::Log => return Ok(None),
            Output::Null | Output::Inherit => (Path::new(NULL), options.write(true)),
            Output::File(path) => (&**path, options.create(true).write(true)),
            Output::Append(path) => (&**path, options.create(true).append(true)),
            Output::Truncate(path) => (&**path, options.create(true).write(true).truncate(true)),
        };
        options.open(path).map(Some).map_err(opening(stage, path))
    };
    let stdout = settings.stdout.as_ref().unwrap_or(&Output::Log);
    if let Some(file) = open(Stage::Stdout, stdout)? {
        dup2_stdout(file).map_err(Stage::Stdout.cannot("set standard output"))?;
    }
    let stderr = settings
        .stderr
        .as_ref()
        .filter(|&output| *output != Output::Inherit)
        .unwrap_or(stdout);
    let outcome = match stderr {
        Output::Log => Ok(()),
        // Two openings of one file would write over each other.
        _ if stderr == stdout => dup2_stderr(io::stdout().as_fd()),
        _ => open(Stage::Stderr, stderr)?.map_or(Ok(()), dup2_stderr),
    };
    outcome.map_err(Stage::Stderr.cannot("set standard error"))
}

const NULL: &str = "/dev/null";

/// Closes what the runner's launcher left open, which may be more than a job's user could open.
///
/// This must come before the process opens anything of its own but `keep`.
pub(super) fn close_inherited(keep: &impl AsRawFd) {
    let number = |entry: io::Result<fs::DirEntry>| entry.ok()?.file_name().to_str()?.parse().ok();
    let open: Vec<RawFd> = match fs::read_dir("/proc/self/fd") {
        Ok(entries) => entries.filter_map(number).collect(),
        Err(_) => (0..1024).collect(),
    };
    for fd in open
        .into_iter()
        .filter(|&fd| fd > 2 && fd != keep.as_raw_fd())
    {
        // Some are not open, such as the one that the listing used.
        let _ = nix::unistd::close(fd);
    }
}
