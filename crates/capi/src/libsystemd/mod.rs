//! sd-bus, sd-device and sd-varlink, which stay in libsystemd, on our loop.
//!
//! Usually libsystemd calls `sd_event_*` through the loader and gets ours. One that was linked with
//! `-Bsymbolic-functions`, as Ubuntu's is, calls its own, and must never see a loop of ours. So we
//! define the few functions that pass it a loop or return one. They lead to libsystemd's originals:
//! directly in the usual case, and otherwise by way of a [`guest`] loop.
//!
//! This module uses our loop only through the exported C functions.

mod driver;
mod exports;
mod functions;
mod guest;
mod library;
mod original;
