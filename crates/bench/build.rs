//! Builds the library that the allocation rows preload.

use std::env;
use std::path::Path;
use std::process::Command;

const SOURCE: &str = "src/probes/count_allocations.c";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    let library = Path::new(&env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join("count.so");
    let status = Command::new(env::var_os("CC").unwrap_or("cc".into()))
        .args(["-O2", "-shared", "-fPIC", SOURCE, "-ldl", "-o"])
        .arg(&library)
        .status()
        .expect("the benchmarks need a C compiler");
    assert!(status.success(), "{SOURCE} does not compile");
    println!("cargo::rustc-env=ALLOCATION_COUNTER={}", library.display());
}
