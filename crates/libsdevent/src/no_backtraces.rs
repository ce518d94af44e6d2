//! Leaving std's reader of debug information out of the optimised C libraries.
//!
//! It is a quarter of their size, and only prints a backtrace after a panic's message, for which a
//! stripped library has no names anyway. std reaches it through the callback that it gives the
//! function below. With one that never calls back, link-time optimisation drops it all.
//! Exceptions and cancellation do not use that function.
#![cfg(all(
    not(debug_assertions),
    any(
        target_arch = "aarch64",
        target_arch = "arm",
        target_arch = "riscv32",
        target_arch = "riscv64",
        target_arch = "x86",
        target_arch = "x86_64"
    )
))]

use std::ffi::{c_int, c_void};

// The program and its other libraries keep the real one.
std::arch::global_asm!(".hidden _Unwind_Backtrace");

#[unsafe(no_mangle)]
extern "C" fn _Unwind_Backtrace(_callback: *const c_void, _data: *mut c_void) -> c_int {
    const END_OF_STACK: c_int = 5;
    END_OF_STACK
}
