//! Every loop behind the same traits, each used in its fastest ordinary way.
//!
//! Workloads are generic over a driver, so calls into it are static. Sources are numbered from 0 in
//! the order they were added, timers apart from the rest. Every handler reports its source's number
//! to [`tally::hit`]. Times are in microseconds, and delays count from the loop's cached time.

mod c_library;
mod calloop;
mod epoll;
mod libev;
mod libuv;
mod rust_api;
mod sd_event;
pub(crate) mod tally;
mod timer_service;
mod tokio;
mod traits;
mod work;

use crate::harness::Libraries;

pub(crate) use self::calloop::Calloop;
pub(crate) use self::tokio::Tokio;
pub(crate) use epoll::Epoll;
pub(crate) use libev::Libev;
pub(crate) use libuv::Libuv;
pub(crate) use rust_api::RustApi;
pub(crate) use sd_event::SdEvent;
pub(crate) use timer_service::{Service, TimerMulti, TokioSleeps, TokioTasks};
use traits::TIMEOUT;
pub(crate) use traits::{
    Channels, Defers, Driver, Kind, MILLISECOND, Mode, PERIOD, Readers, SECOND, SendMessage,
    Servers, Sources, Timers,
};
pub(crate) use work::{AlwaysReady, Echo, Fd, Ring, Work};

/// The name and version of each peer that is installed.
pub(crate) fn versions(libraries: &Libraries) -> Vec<String> {
    let libsystemd = match libraries.reference {
        Some(_) => "libsystemd v262",
        None => "the system's libsystemd instead of v262",
    };
    let found = [
        Some(libsystemd.to_owned()),
        libev::version().ok(),
        libuv::version().ok(),
        locked_version("calloop"),
        locked_version("tokio"),
        locked_version("smol"),
    ];
    found.into_iter().flatten().collect()
}

fn locked_version(package: &str) -> Option<String> {
    let lock_file = include_str!("../../../../Cargo.lock");
    let (_, rest) = lock_file.split_once(&format!("name = \"{package}\"\nversion = \""))?;
    Some(format!("{package} {}", rest.split_once('"')?.0))
}
