//! Compiles the C half of the mixed program, which links it by name.

fn main() {
    println!("cargo::rerun-if-changed=programs/uploader.c");
    cc::Build::new()
        .file("programs/uploader.c")
        .include("../../crates/capi/include")
        // Otherwise both programs would link it.
        .cargo_metadata(false)
        .compile("uploader");
    let out = std::env::var("OUT_DIR").expect("Cargo sets it");
    println!("cargo::rustc-link-search=native={out}");
}
