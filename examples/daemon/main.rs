//! A TCP echo daemon, fit to run as a systemd service of `Type=notify-reload`.
//!
//! `daemon [--listen ADDRESS] [--config FILE]`. It takes its socket from the service manager if
//! there is one, and otherwise listens on a free loopback port. `echo.toml` is a sample file.

mod config;
mod manager;
mod reload;
mod server;
#[cfg(test)]
mod tests;

use std::net::TcpListener;
use std::path::PathBuf;
use std::process;

use listenfd::ListenFd;
use sdevent::{EventLoop, Exit, Outcome, Priority, Signal};
use socket2::SockRef;

use crate::server::Server;

fn main() -> Exit {
    run().unwrap_or_else(|error| {
        eprintln!("daemon: {error}");
        Exit(1)
    })
}

fn run() -> Outcome<Exit> {
    let mut arguments = pico_args::Arguments::from_env();
    let address: Option<String> = arguments.opt_value_from_str("--listen")?;
    let config: Option<PathBuf> = arguments.opt_value_from_str("--config")?;
    if !arguments.finish().is_empty() {
        return Err("usage: daemon [--listen ADDRESS] [--config FILE]".into());
    }
    let listener = open_listener(address.as_deref().unwrap_or("127.0.0.1:0"))?;
    let address = listener.local_addr()?;

    let ev = EventLoop::<Server>::new()?;
    let mut server = Server::default();
    ev.set_signal_exit(true)?;
    server::accept_from(&ev, listener)?;
    server.config = reload::follow(&ev, config)?;
    // However busy the connections are, this runs next.
    ev.signal(Signal::USR1)
        .priority(Priority::IMPORTANT)
        .attach(|server, _, _| {
            eprintln!("statistics: {server}");
            Ok(())
        })?
        .float();
    manager::report_to(&ev)?;

    eprintln!("listening on {address}");
    eprintln!("  talk to it:  nc {} {}", address.ip(), address.port());
    eprintln!("  see counts:  kill -USR1 {}", process::id());
    eprintln!("  stop it:     Ctrl-C");
    let exit = ev.run(&mut server)?;
    eprintln!("stopped: {server}");
    Ok(exit)
}

fn open_listener(address: &str) -> Outcome<TcpListener> {
    if let Some(activated) = ListenFd::from_env().take_tcp_listener(0)? {
        return Ok(activated);
    }
    let listener = TcpListener::bind(address)
        .map_err(|error| format!("cannot listen on {address}: {error}"))?;
    // Clients queue here while the rate limit holds, and the default is short.
    SockRef::from(&listener).listen(4096)?;
    Ok(listener)
}
