//! `libsdevent-daemon`: the functions of `systemd/sd-daemon.h`.
//!
//! Those that take a format are in `formatted.c`, since stable Rust cannot define them. Every
//! function relies on what the header asks of its caller: each pointer is null or valid, and no
//! other thread uses the environment while a variable is unset.

mod abi;
mod activation;
mod files;
#[path = "../../libsdevent/src/no_backtraces.rs"]
mod no_backtraces;
mod notification;
mod pidfd;
mod sockets;
