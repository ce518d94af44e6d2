//! Compiles the C halves of the mixed examples, which link them by name.

use std::env;

fn main() {
    compile("uploader", "mixed/uploader.c");
    if cfg!(feature = "systemd") {
        compile("peers", "bus/peers.c");
    }
    let out = env::var("OUT_DIR").expect("Cargo sets it");
    println!("cargo::rustc-link-search=native={out}");
}

fn compile(name: &str, source: &str) {
    println!("cargo::rerun-if-changed={source}");
    cc::Build::new()
        .file(source)
        .include("../crates/capi/include")
        // Otherwise every example would link it.
        .cargo_metadata(false)
        .compile(name);
}
