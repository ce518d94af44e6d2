//! Counts heap allocations in Rust and in C libraries alike, by preloading a wrapper of `malloc`.

use std::env;
use std::ffi::c_ulong;
use std::hint::black_box;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Result, ensure};
use libloading::os::unix::Library;

const WRAPPER: &str = env!("ALLOCATION_COUNTER");

pub(crate) struct AllocationCounter(extern "C" fn() -> c_ulong);

impl AllocationCounter {
    /// Starts this process afresh with the wrapper, unless it has it. So call this first.
    ///
    /// Timed rows thus never pay for the counting.
    pub(crate) fn install() -> Result<Self> {
        if env::var_os("LD_PRELOAD").is_none_or(|preloaded| preloaded != WRAPPER) {
            let mut again = Command::new(env::current_exe()?);
            again.args(env::args_os().skip(1));
            return Err(again.env("LD_PRELOAD", WRAPPER).exec().into());
        }
        // SAFETY: this is the function's type in count_allocations.c, which is never unloaded.
        let counter = Self(*unsafe { Library::this().get(b"allocations_so_far")? });
        let before = counter.read();
        black_box(Box::new(0));
        ensure!(counter.read() > before, "allocations are not counted");
        Ok(counter)
    }

    pub(crate) fn read(&self) -> c_ulong {
        self.0()
    }
}
