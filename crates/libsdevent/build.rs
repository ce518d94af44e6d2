//! Says how the shared library is linked, and tells `cargo xtask install` how to do the same.

use std::env;
use std::process::Command;

fn main() {
    // No version script: systemd's programs would bypass versioned symbols.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libsdevent.so.0");
    // Unloading would take the code from under a timer service's thread or a thread's destructor.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // Where the unwinder is a static library, `no_backtraces.rs` defines one of its functions again.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,muldefs");
    if loader_takes_packed_relocations() {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,pack-relative-relocs");
    }
    println!("cargo::rerun-if-changed=build.rs");

    // Only Cargo knows what its configuration comes to.
    for name in ["RUSTC_LINKER", "CARGO_CFG_TARGET_ARCH"] {
        if let Ok(value) = env::var(name) {
            println!("cargo::rustc-env=SDEVENT_{name}={value}");
        }
    }
}

/// They are a tenth of the size, and need glibc 2.36. Only a native build knows its target's version.
fn loader_takes_packed_relocations() -> bool {
    let minor_version = || -> Option<u32> {
        let answer = Command::new("getconf")
            .arg("GNU_LIBC_VERSION")
            .output()
            .ok()?;
        str::from_utf8(&answer.stdout)
            .ok()?
            .trim()
            .strip_prefix("glibc 2.")?
            .parse()
            .ok()
    };
    let is_native = env::var("HOST") == env::var("TARGET") && env::var_os("RUSTC_LINKER").is_none();
    is_native && minor_version() >= Some(36)
}
