//! The checks for sockets.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::mem::offset_of;
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::slice;

use libc::{AF_INET, AF_INET6, AF_UNIX, AF_UNSPEC, sa_family_t, sockaddr_in, sockaddr_in6};
use rustix::fs::{FileType, fstat};
use rustix::io::{Errno, Result};
use rustix::net::{SocketAddrAny, getsockname, sockopt};

use crate::abi::{Descriptor, answer};
use crate::files::kind;

/// Whether it is a socket of this type, where 0 is any, and is `listening`, where below 0 is either.
fn is_socket(fd: BorrowedFd<'_>, socket_type: c_int, listening: c_int) -> Result<bool> {
    if socket_type < 0 {
        return Err(Errno::INVAL);
    }
    Ok(kind(&fstat(fd)?) == FileType::Socket
        && (socket_type == 0 || sockopt::socket_type(fd)?.as_raw().cast_signed() == socket_type)
        && (listening < 0 || sockopt::socket_acceptconn(fd)? == (listening > 0)))
}

/// The socket's own address, if it is of this `family`, or that is unspecified.
fn address_in(family: c_int, fd: BorrowedFd<'_>) -> Result<Option<SocketAddrAny>> {
    let address = getsockname(fd)?;
    let own = c_int::from(address.address_family().as_raw());
    Ok([AF_UNSPEC, own].contains(&family).then_some(address))
}

fn internet_address_in(family: c_int, fd: BorrowedFd<'_>) -> Result<Option<SocketAddr>> {
    Ok(address_in(family, fd)?.and_then(|address| address.try_into().ok()))
}

#[unsafe(no_mangle)]
extern "C" fn sd_is_socket(
    fd: Descriptor,
    family: c_int,
    socket_type: c_int,
    listening: c_int,
) -> c_int {
    answer(|| {
        let fd = fd.get()?;
        if family < 0 {
            return Err(Errno::INVAL);
        }
        // Some families have no addresses to ask for.
        Ok(is_socket(fd, socket_type, listening)?
            && (family == AF_UNSPEC || address_in(family, fd)?.is_some()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn sd_is_socket_inet(
    fd: Descriptor,
    family: c_int,
    socket_type: c_int,
    listening: c_int,
    port: u16,
) -> c_int {
    answer(|| {
        let fd = fd.get()?;
        if ![AF_UNSPEC, AF_INET, AF_INET6].contains(&family) {
            return Err(Errno::INVAL);
        }
        Ok(is_socket(fd, socket_type, listening)?
            && internet_address_in(family, fd)?.is_some_and(|own| [0, own.port()].contains(&port)))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sd_is_socket_sockaddr(
    fd: Descriptor,
    socket_type: c_int,
    address: *const sa_family_t,
    size: c_uint,
    listening: c_int,
) -> c_int {
    answer(|| {
        let fd = fd.get()?;
        if address.is_null() {
            return Err(Errno::INVAL);
        }
        if (size as usize) < size_of::<sa_family_t>() {
            return Err(Errno::NOBUFS);
        }
        // SAFETY: the caller passes `size` bytes, and every address starts with its family.
        let family = c_int::from(unsafe { address.read_unaligned() });
        let needed = match family {
            AF_INET => size_of::<sockaddr_in>(),
            AF_INET6 => size_of::<sockaddr_in6>(),
            _ => return Err(Errno::PFNOSUPPORT),
        };
        if !is_socket(fd, socket_type, listening)? {
            return Ok(false);
        }
        let Some(own) = internet_address_in(family, fd)? else {
            return Ok(false);
        };
        if (size as usize) < needed {
            return Err(Errno::INVAL);
        }
        // SAFETY: the caller passes at least that many bytes, which are a whole address.
        let wanted = unsafe { SocketAddrAny::read(address.cast(), needed as _) };
        Ok(matches(own, wanted.try_into()?))
    })
}

/// A port, flow or scope of zero stands for any.
fn matches(own: SocketAddr, wanted: SocketAddr) -> bool {
    let details = |address| match address {
        SocketAddr::V4(v4) => [v4.port().into(), 0, 0],
        SocketAddr::V6(v6) => [v6.port().into(), v6.flowinfo(), v6.scope_id()],
    };
    let mut pairs = details(own).into_iter().zip(details(wanted));
    own.ip() == wanted.ip() && pairs.all(|(own, wanted)| wanted == 0 || wanted == own)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sd_is_socket_unix(
    fd: Descriptor,
    socket_type: c_int,
    listening: c_int,
    path: *const c_char,
    length: usize,
) -> c_int {
    answer(|| {
        let fd = fd.get()?;
        if !is_socket(fd, socket_type, listening)? {
            return Ok(false);
        }
        let Some(own) = address_in(AF_UNIX, fd)? else {
            return Ok(false);
        };
        // SAFETY: the caller passes that many bytes, or else a terminated string.
        let wanted = unsafe {
            match length {
                _ if path.is_null() => return Ok(true),
                0 => CStr::from_ptr(path).to_bytes(),
                _ => slice::from_raw_parts(path.cast(), length),
            }
        };
        // SAFETY: the kernel has written that many bytes.
        let own = unsafe { slice::from_raw_parts(own.as_ptr().cast(), own.addr_len() as usize) };
        let name = own.get(offset_of!(libc::sockaddr_un, sun_path)..);
        Ok(match name.unwrap_or_default() {
            abstract_name @ [0, ..] => abstract_name == wanted,
            path => path.strip_suffix(&[0]).unwrap_or(path) == wanted,
        })
    })
}
