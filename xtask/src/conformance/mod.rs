//! The proof that libsdevent can stand in for libsystemd's sd-event.

mod bindings;
mod debian;
mod installed;
mod sanitizers;
mod sd_bus;
mod traces;
mod upstream_tests;

use std::time::Instant;

use anyhow::{Result, ensure};
use sdevent_tests::{Library, Recording};
use xshell::{Shell, cmd};

use self::debian::Debian;
use self::installed::Installation;
use crate::{fetch, project};

/// Replaces the committed traces with what the reference does.
pub(crate) fn record(sh: &Shell) -> Result<()> {
    Recording::of(&Library::at(fetch::reference_library(sh)?))?.commit()
}

/// Runs every check on an installation of the optimised library, going on after a failure.
pub(crate) fn run(sh: &Shell) -> Result<()> {
    let reference = &Library::at(fetch::reference_library(sh)?);
    let debian = &Debian::fetch(sh)?;
    let ours = &Installation::new(sh, &project::release_library(sh)?)?;

    let mut failures = 0;
    let mut check = |claim: &str, proof: &dyn Fn() -> Result<()>| {
        let start = Instant::now();
        match proof() {
            Ok(()) => println!("ok      {claim} ({:.1?})", start.elapsed()),
            Err(error) => {
                println!("FAILED  {claim}\n{error:#}");
                failures += 1;
            }
        }
    };

    check("the reference gives the committed traces", &|| {
        traces::are_those_of(reference)
    });
    check("libsdevent gives the committed traces", &|| {
        traces::are_those_of(&ours.library())
    });
    check("each difference holds here and fails upstream", &|| {
        traces::differences_are_real(&ours.library(), reference)
    });
    check("pkg-config alone builds C99 and C++ programs", &|| {
        ours.builds_c_and_cpp()
    });
    check("the static library links", &|| ours.links_statically());
    check("a program runs clean under valgrind", &|| {
        ours.runs_under_valgrind()
    });
    check("the header and sd-bus.h mix in either order", &|| {
        ours.coexists_with_sd_bus_h(debian)
    });
    for name in upstream_tests::NAMES {
        check(&format!("systemd's {name} passes, preloaded"), &|| {
            upstream_tests::passes(name, debian, ours)
        });
    }
    for (version, libsystemd) in [("v262", reference), ("Debian's", &debian.libsystemd())] {
        let peers = sd_bus::Peers {
            ours,
            debian,
            libsystemd,
        };
        check(&format!("{version} sd-bus runs on it, preloaded"), &|| {
            peers.use_it_when_preloaded()
        });
        check(
            &format!("{version} sd-bus runs on it, linked first"),
            &|| peers.use_it_when_linked_first(),
        );
        check(&format!("{version} sd-bus misses it, linked last"), &|| {
            peers.miss_it_when_linked_last()
        });
    }
    check("the C tests are clean under ASan and LSan", &|| {
        sanitizers::find_nothing(ours)
    });
    check("random programs agree with the reference", &|| {
        Ok(cmd!(sh, "cargo xtask differential").run()?)
    });

    ensure!(failures == 0, "{failures} of the checks failed");
    Ok(())
}
