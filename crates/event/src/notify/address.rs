//! Where the service manager listens.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use rustix::io::{Errno, Result};
use rustix::net::{SocketAddrUnix, SocketType};

use super::number;
use crate::sys::vsock::Endpoint;

/// What `sun_path` holds, besides a terminator or an abstract name's mark.
const LONGEST_NAME: usize = 107;

/// The socket of a service manager, on this machine or on the host of this virtual one.
#[derive(Debug, Clone)]
pub struct Address(pub(super) Family);

#[derive(Debug, Clone)]
pub(super) enum Family {
    Unix(SocketAddrUnix),
    Vsock(Endpoint),
}

impl Address {
    /// What `$NOTIFY_SOCKET` names, if that is set.
    ///
    /// # Errors
    /// `EPROTO` unless it starts with `/`, `@` or a vsock prefix; others if the rest is malformed.
    pub fn from_environment() -> Result<Option<Self>> {
        let text = env::var_os("NOTIFY_SOCKET");
        text.map(|text| Self::parse(text.as_bytes())).transpose()
    }

    /// An address in the notation of `$NOTIFY_SOCKET`, or else a relative path.
    ///
    /// # Errors
    /// If it is malformed or too long.
    pub(crate) fn new(text: &OsStr) -> Result<Self> {
        match Self::parse(text.as_bytes()) {
            Err(Errno::PROTO) => Ok(Self(Family::Unix(SocketAddrUnix::new(text)?))),
            parsed => parsed,
        }
    }

    fn parse(text: &[u8]) -> Result<Self> {
        Ok(Self(match text {
            b"/" | b"@" => return Err(Errno::INVAL),
            [b'/', ..] if text.len() > LONGEST_NAME => return Err(Errno::NAMETOOLONG),
            [b'/', ..] => Family::Unix(SocketAddrUnix::new(text)?),
            [b'@', ..] if text.len() > LONGEST_NAME => return Err(Errno::INVAL),
            [b'@', name @ ..] => Family::Unix(SocketAddrUnix::new_abstract_name(name)?),
            _ => Family::Vsock(parse_vsock(text)?),
        }))
    }
}

/// Reads `vsock:CID:PORT`, in which `vsock-TYPE` may fix the type of socket.
fn parse_vsock(text: &[u8]) -> Result<Endpoint> {
    let mut parts = text.splitn(3, |&byte| byte == b':');
    let (scheme, cid) = (parts.next(), parts.next().ok_or(Errno::PROTO)?);
    let types: &[_] = match scheme.unwrap_or_default() {
        b"vsock" => &[SocketType::DGRAM, SocketType::SEQPACKET, SocketType::STREAM],
        b"vsock-dgram" => &[SocketType::DGRAM],
        b"vsock-seqpacket" => &[SocketType::SEQPACKET],
        b"vsock-stream" => &[SocketType::STREAM],
        _ => return Err(Errno::PROTO),
    };
    let port = number::parse(parts.next().unwrap_or_default())?;
    let cid = match cid {
        b"hypervisor" => libc::VMADDR_CID_HYPERVISOR,
        b"local" => libc::VMADDR_CID_LOCAL,
        b"host" => libc::VMADDR_CID_HOST,
        b"-1" => libc::VMADDR_CID_ANY,
        _ => number::parse(cid)?,
    };
    if cid == libc::VMADDR_CID_ANY || port == libc::VMADDR_PORT_ANY {
        return Err(Errno::INVAL);
    }
    Ok(Endpoint { types, cid, port })
}
