//! Another Rust library, for `beside_rust.c`.

#[unsafe(no_mangle)]
extern "C" fn catches_a_panic() -> bool {
    std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(()))).is_err()
}
