//! Connecting to the host of a virtual machine. rustix has no vsock addresses.

use std::ffi::c_int;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use rustix::io::{Errno, Result};
use rustix::net::{SocketFlags, SocketType};

use super::checked;

/// A port of another machine.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Endpoint {
    /// Hypervisors differ in the types of socket that they have, so these are tried in turn.
    pub(crate) types: &'static [SocketType],
    pub(crate) cid: u32,
    pub(crate) port: u32,
}

impl Endpoint {
    /// A connected socket. A non-blocking one may still be on its way.
    pub(crate) fn connect(self, flags: SocketFlags) -> Result<OwnedFd> {
        let socket = self.open(flags | SocketFlags::CLOEXEC)?;
        bind_to_privileged_port(&socket)?;
        match with_address(libc::connect, &socket, self.cid, self.port) {
            Ok(()) | Err(Errno::INPROGRESS) => Ok(socket),
            Err(errno) => Err(errno),
        }
    }

    fn open(self, flags: SocketFlags) -> Result<OwnedFd> {
        let mut lacking = Errno::SOCKTNOSUPPORT;
        for &kind in self.types {
            let flags = (kind.as_raw() | flags.bits()).cast_signed();
            // SAFETY: it takes only numbers.
            lacking = match checked(unsafe { libc::socket(libc::AF_VSOCK, flags, 0) }) {
                // SAFETY: the descriptor is new, so nothing else owns it.
                Ok(fd) => return Ok(unsafe { OwnedFd::from_raw_fd(fd) }),
                // For any other type, it means that there is no transport at all.
                Err(Errno::NODEV) if kind == SocketType::DGRAM => Errno::NODEV,
                Err(
                    errno @ (Errno::SOCKTNOSUPPORT
                    | Errno::PROTONOSUPPORT
                    | Errno::AFNOSUPPORT
                    | Errno::OPNOTSUPP),
                ) => errno,
                Err(errno) => return Err(errno),
            };
        }
        Err(lacking)
    }
}

/// That is how the host tells a privileged sender. Anyone else gets a port when connecting.
fn bind_to_privileged_port(socket: &OwnedFd) -> Result<()> {
    for port in (1..1024).rev() {
        match with_address(libc::bind, socket, libc::VMADDR_CID_ANY, port) {
            Err(Errno::ADDRINUSE) => {}
            Ok(()) | Err(Errno::ACCESS | Errno::PERM) => return Ok(()),
            Err(errno) => return Err(errno),
        }
    }
    Err(Errno::ADDRINUSE)
}

type AddressCall = unsafe extern "C" fn(c_int, *const libc::sockaddr, libc::socklen_t) -> c_int;

fn with_address(call: AddressCall, socket: &OwnedFd, cid: u32, port: u32) -> Result<()> {
    // SAFETY: the struct holds only numbers.
    let mut address: libc::sockaddr_vm = unsafe { std::mem::zeroed() };
    address.svm_family = libc::AF_VSOCK as libc::sa_family_t;
    (address.svm_cid, address.svm_port) = (cid, port);
    let size = size_of_val(&address) as libc::socklen_t;
    // SAFETY: `bind` and `connect` read `size` bytes, which the address has.
    checked(unsafe { call(socket.as_raw_fd(), (&raw const address).cast(), size) }).map(drop)
}
