//! The proof that libsdevent can stand in for libsystemd's sd-event.

mod bindings;
mod build_systems;
mod debian;
mod installed;
mod packaging;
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
use crate::fetch;

/// Replaces the committed traces with what the reference does.
pub(crate) fn record(sh: &Shell) -> Result<()> {
    Recording::of(&Library::at(fetch::reference_library(sh)?))?.commit()
}

/// Runs every check on an installation of the optimised library, going on after a failure.
pub(crate) fn run(sh: &Shell) -> Result<()> {
    let reference = &Library::at(fetch::reference_library(sh)?);
    let debian = &Debian::fetch(sh)?;
    let ours = &Installation::new(sh)?;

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
        ours.builds_c_and_cpp(sh)
    });
    check("the static library links", &|| ours.links_statically());
    check("the static library gives the committed traces", &|| {
        traces::are_given_by(&ours.static_library())
    });
    check("the libraries define only their interface", &|| {
        packaging::only_the_interface_is_defined(ours, reference)
    });
    check("the stripped library is under 600 kB", &|| {
        packaging::is_small(sh, ours)
    });
    check("another Rust library links beside it", &|| {
        packaging::links_beside_rust(sh, ours)
    });
    check("a daemon builds without libsystemd", &|| {
        packaging::builds_a_daemon(ours)
    });
    check("loading and unloading leaks nothing", &|| {
        packaging::unloads_cleanly(ours, reference)
    });
    check("cc, Meson and CMake keep it behind a wrapper", &|| {
        build_systems::keep_it_behind_a_wrapper(sh, ours, debian)
    });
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
    check("sd-bus, sd-device and sd-varlink pass alone", &|| {
        sd_bus::scenarios_pass_on(reference, debian)
    });
    for (version, libsystemd) in [("v262", reference), ("Debian's", &debian.libsystemd())] {
        let symbolic = sd_bus::Symbolic::copy_of(libsystemd)?;
        for (copy, libsystemd) in [("", libsystemd), (", symbolic,", &symbolic.library())] {
            let peers = sd_bus::Peers {
                ours,
                debian,
                libsystemd,
                is_symbolic: !copy.is_empty(),
            };
            let name = format!("{version} libsystemd{copy}");
            check(&format!("{name} runs on it, preloaded"), &|| {
                peers.use_it_when_preloaded()
            });
            check(&format!("{name} runs on it, linked first"), &|| {
                peers.use_it_when_linked_first()
            });
            check(&format!("{name} runs on it in a plugin"), &|| {
                peers.use_it_from_a_plugin()
            });
            check(&format!("{name} passes its scenarios on it"), &|| {
                peers.pass_the_scenarios()
            });
            check(&format!("{name} is reported if it hides it"), &|| {
                peers.are_told_when_it_is_linked_last()
            });
        }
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
