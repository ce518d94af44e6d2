//! Shows under faults what `docs/reliability.md` promises. `cargo xtask reliability` builds and runs it.
//!
//! Each check starts this program again for every case, so a crash, a hang or
//! a changed signal mask stays in its own process, and a failure names the
//! command that repeats it.

mod c_library;
mod case;
mod census;
mod faults;
mod fuzz;
mod invariants;
mod limits;
mod rig;
mod scenarios;
mod seccomp;
mod signals;
mod soak;

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use sdevent_test_support::heap::Counting;

/// LeakSanitizer cannot serve the scenarios. It needs `/proc` and ptrace, and it stops every
/// thread, the one that must answer for its system calls included.
#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    run(&arguments).map_or_else(
        |error| {
            eprintln!("{error:#}");
            ExitCode::from(case::COMPLAINT)
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(arguments: &[&str]) -> Result<()> {
    ensure!(
        cfg!(sdevent_invariants),
        "this build cannot check invariants; run `cargo xtask reliability`"
    );
    match *arguments {
        ["faults", seed, most] => faults::check(seed.parse()?, most.parse()?),
        ["limits"] => limits::check(),
        ["fuzz", seed, count] => fuzz::check(seed.parse()?, count.parse()?),
        ["soak", seconds, timers] => soak::check(seconds.parse()?, timers.parse()?),

        ["list-calls", scenario, driver] => faults::list_calls(scenario, driver),
        ["fail", scenario, driver, call, errno, nth, times, heap] => faults::run_case(
            scenario,
            driver,
            faults::Fault::new(call, errno, nth.parse()?, times.parse()?)?,
            heap.parse()?,
        ),
        ["confine", scenario, driver, limit] => limits::run_case(scenario, driver, limit),
        ["programs", seed, count] => fuzz::run_programs(seed.parse()?, count.parse()?),
        _ => bail!("unknown arguments; run `cargo xtask reliability`"),
    }
}

/// AddressSanitizer reads this. Left to itself, it gives each thread a roomy alternate signal
/// stack in the place of std's small one, which would hide a handler that overflows that.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const std::ffi::c_char {
    c"use_sigaltstack=0:handle_segv=0:handle_sigbus=0".as_ptr()
}
