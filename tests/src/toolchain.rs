//! How C programs are built and run for one kind of machine.

use std::env;
use std::ffi::OsString;

/// Three commands, each a program and its first arguments.
#[derive(Clone, Debug)]
pub struct Toolchain {
    /// Compiles and links C.
    pub cc: Vec<OsString>,
    /// Compiles and links C++. Empty if there is no such compiler.
    pub cxx: Vec<OsString>,
    /// Runs what they build. Empty if this machine can.
    pub emulator: Vec<OsString>,
}

impl Toolchain {
    /// This machine's `$CC` and `$CXX`.
    pub fn native() -> Self {
        let named = |variable, default: &str| vec![env::var_os(variable).unwrap_or(default.into())];
        Self {
            cc: named("CC", "cc"),
            cxx: named("CXX", "c++"),
            emulator: Vec::new(),
        }
    }
}
