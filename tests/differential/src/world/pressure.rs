//! FIFOs and sockets in the place of the kernel's pressure files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixListener;

use rustix::fs::{CWD, Mode, mkfifoat};
use sdevent_test_support::random::Resource;

const PATH: &str = "pressure";

/// The far end of one pressure source.
pub(crate) struct Peer {
    file: File,
    socket: bool,
}

impl Peer {
    /// Points the environment at a new FIFO or socket, and calls `add`, which says whether it made a source.
    pub(crate) fn around(
        resource: Resource,
        socket: bool,
        greets: bool,
        add: impl FnOnce() -> bool,
    ) -> io::Result<Option<Self>> {
        let prefix = format!("{resource:?}_PRESSURE").to_uppercase();
        let path = std::path::absolute(PATH)?;
        // SAFETY: no other thread outlives the sending of its signals.
        unsafe {
            std::env::set_var(format!("{prefix}_WATCH"), path);
            if greets {
                std::env::set_var(format!("{prefix}_WRITE"), "aGVsbG8=");
            } else {
                std::env::remove_var(format!("{prefix}_WRITE"));
            }
        }
        let file = if socket {
            let listener = UnixListener::bind(PATH)?;
            add().then(|| {
                listener
                    .accept()
                    .map(|(stream, _)| OwnedFd::from(stream).into())
            })
        } else {
            mkfifoat(CWD, PATH, Mode::RUSR | Mode::WUSR)?;
            add().then(|| File::options().read(true).write(true).open(PATH))
        };
        fs::remove_file(PATH)?;
        Ok(file.transpose()?.map(|file| Self { file, socket }))
    }

    pub(crate) fn report_pressure(&mut self) {
        self.file
            .write_all(b"x")
            .expect("the source holds its end open");
    }

    /// Whether the source has bytes to read.
    pub(crate) fn is_unread(&self) -> bool {
        let request = if self.socket {
            libc::TIOCOUTQ
        } else {
            libc::FIONREAD
        };
        let mut bytes: libc::c_int = 0;
        // SAFETY: both requests store one integer.
        unsafe { libc::ioctl(self.file.as_raw_fd(), request, &mut bytes) };
        bytes > 0
    }

    /// What the source has sent to its socket.
    pub(crate) fn received(&mut self) -> String {
        let mut bytes = [0; 64];
        let arrived = self.socket && super::events(self.file.as_raw_fd(), libc::POLLIN) != 0;
        let length = if arrived {
            self.file.read(&mut bytes).expect("reading")
        } else {
            0
        };
        bytes[..length].escape_ascii().to_string()
    }
}
