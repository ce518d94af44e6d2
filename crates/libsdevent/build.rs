//! Says how the shared library is linked, and tells `cargo xtask install` how to do the same.

use std::env;

fn main() {
    // No version script: systemd's programs would bypass versioned symbols.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libsdevent.so.0");
    // Unloading would take the code from under a timer service's thread or a thread's destructor.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");

    // Only Cargo knows what its configuration comes to.
    for name in ["RUSTC_LINKER", "CARGO_CFG_TARGET_ARCH"] {
        if let Ok(value) = env::var(name) {
            println!("cargo::rustc-env=SDEVENT_{name}={value}");
        }
    }
}
