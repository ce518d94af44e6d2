//! Tests that set the clock, change the zone, suspend the machine and command its PID 1.
//!
//! `cargo xtask vm` runs them, one at a time, in a virtual machine. Anywhere
//! else they are ignored, and fail before touching anything if forced to run.

/// Declares tests that are handed the machine, which only the guest can give them.
macro_rules! guest_tests {
    ($(fn $name:ident($machine:ident) $body:block)*) => {$(
        #[test]
        #[ignore = "needs the virtual machine of `cargo xtask vm`"]
        fn $name() -> anyhow::Result<()> {
            let $machine = &crate::machine::Machine::claim()?;
            $body
        }
    )*};
}

mod clocks;
mod machine;
mod pressure;
mod systemd;
mod timer_command;
mod timer_services;
