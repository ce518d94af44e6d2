//! Where to connect to.

use std::fmt;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::net::{SocketAddrAny, SocketAddrUnix};

/// What [`connect`](crate::EventLoop::connect) takes: `"host:port"`, `("host", port)`,
/// a [`SocketAddr`], or several of those addresses.
#[derive(Debug, Clone)]
pub struct Destination(pub(super) Place);

#[derive(Debug, Clone)]
pub(super) enum Place {
    Name(String),
    Addresses(Vec<SocketAddr>),
    Path(PathBuf),
}

impl Place {
    /// It blocks if this is a name.
    pub(super) fn addresses(&self) -> io::Result<Vec<SocketAddrAny>> {
        Ok(match self {
            Self::Name(name) => name.to_socket_addrs()?.map(Into::into).collect(),
            Self::Addresses(addresses) => addresses.iter().map(|&one| one.into()).collect(),
            Self::Path(path) => match path.as_os_str().as_bytes() {
                [0, name @ ..] => vec![SocketAddrUnix::new_abstract_name(name)?.into()],
                _ => vec![SocketAddrUnix::new(path)?.into()],
            },
        })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "{name:?}"),
            Self::Addresses(addresses) => match &addresses[..] {
                [address] => write!(f, "{address}"),
                _ => write!(f, "{addresses:?}"),
            },
            Self::Path(path) => write!(f, "{path:?}"),
        }
    }
}

impl From<String> for Destination {
    fn from(name: String) -> Self {
        name.parse::<SocketAddr>()
            .map_or(Self(Place::Name(name)), Self::from)
    }
}

impl From<&String> for Destination {
    fn from(name: &String) -> Self {
        name.clone().into()
    }
}

impl From<&str> for Destination {
    fn from(name: &str) -> Self {
        name.to_owned().into()
    }
}

impl<H: AsRef<str>> From<(H, u16)> for Destination {
    fn from((host, port): (H, u16)) -> Self {
        match host.as_ref().parse() {
            Ok(ip) => SocketAddr::new(ip, port).into(),
            Err(_) => format!("{}:{port}", host.as_ref()).into(),
        }
    }
}

impl From<SocketAddr> for Destination {
    fn from(address: SocketAddr) -> Self {
        vec![address].into()
    }
}

impl From<Vec<SocketAddr>> for Destination {
    fn from(addresses: Vec<SocketAddr>) -> Self {
        Self(Place::Addresses(addresses))
    }
}
