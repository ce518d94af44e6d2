//! Gives the shared library its soname.

fn main() {
    // No version script: systemd's programs would bypass versioned symbols.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libsdevent.so.0");
    println!("cargo::rerun-if-changed=build.rs");
}
