//! Connections for I/O sources to watch.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use rustix::fs::{OFlags, fcntl_setfl};

pub(crate) struct Channel {
    near: File,
    far: Option<File>,
}

impl Channel {
    /// A pipe for index 0, and otherwise a pair of sockets.
    pub(crate) fn new(index: usize) -> io::Result<Self> {
        let (near, far): (OwnedFd, OwnedFd) = if index == 0 {
            io::pipe().map(|(near, far)| (near.into(), far.into()))?
        } else {
            UnixStream::pair().map(|(near, far)| (near.into(), far.into()))?
        };
        fcntl_setfl(&near, OFlags::NONBLOCK)?;
        Ok(Self {
            near: near.into(),
            far: Some(far.into()),
        })
    }

    /// The descriptor to watch: the channel's own, or a duplicate for a source to close.
    pub(crate) fn descriptor(&self, duplicate: bool) -> RawFd {
        if duplicate {
            self.near.try_clone().expect("duplicating").into_raw_fd()
        } else {
            self.near.as_raw_fd()
        }
    }

    pub(crate) fn write(&mut self) {
        if let Some(far) = &mut self.far {
            far.write_all(b"x").expect("the buffer has room");
        }
    }

    pub(crate) fn drain(&mut self) {
        // The only error is that nothing was there.
        let _ = self.near.read(&mut [0; 512]);
    }

    pub(crate) fn hang_up(&mut self) {
        self.far = None;
    }
}
