//! What a process holds that a loop could leak.

use anyhow::{Result, ensure};
use rustix::io::Errno;
use rustix::process::{Resource, WaitId, WaitIdOptions, getrlimit, waitid};

use crate::signals;

#[derive(Debug, PartialEq)]
pub(crate) struct Census {
    descriptors: Vec<i32>,
    signals: signals::Settings,
    has_children: bool,
}

impl Census {
    pub(crate) fn take() -> Self {
        let look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        Self {
            descriptors: open_descriptors(),
            signals: signals::Settings::current(),
            has_children: waitid(WaitId::All, look).err() != Some(Errno::CHILD),
        }
    }

    pub(crate) fn require_unchanged(&self) -> Result<()> {
        let now = Self::take();
        ensure!(
            now == *self,
            "something leaked:\nbefore {self:?}\nafter  {now:?}"
        );
        Ok(())
    }

    /// Requires that `exec` would close every descriptor that was opened since.
    pub(crate) fn require_close_on_exec(&self) -> Result<()> {
        for fd in open_descriptors()
            .into_iter()
            .filter(|fd| !self.descriptors.contains(fd))
        {
            ensure!(
                flags(fd) == Some(libc::FD_CLOEXEC),
                "children would inherit descriptor {fd}"
            );
        }
        Ok(())
    }
}

/// Lowers the limit on descriptors, which makes a census quick.
pub(crate) fn limit_descriptors(most: u64) -> Result<()> {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = Some(most);
    Ok(rustix::process::setrlimit(Resource::Nofile, limit)?)
}

/// It asks for each number, since there may be no `/proc`.
pub(crate) fn open_descriptors() -> Vec<i32> {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or_default();
    (0..limit as i32)
        .filter(|&fd| flags(fd).is_some())
        .collect()
}

pub(crate) fn flags(fd: i32) -> Option<i32> {
    // SAFETY: this only asks about the number.
    Some(unsafe { libc::fcntl(fd, libc::F_GETFD) }).filter(|&flags| flags >= 0)
}
