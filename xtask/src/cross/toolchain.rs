//! Building for another target with Debian's cross compilers, and a standard library built from source.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use sdevent_tests::Toolchain;
use xshell::{Cmd, Shell, cmd};

use crate::{fetch, project};

/// A Rust target, and how this machine builds and runs C programs for it.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub(crate) name: &'static str,
    pub(super) machine: Machine,
}

#[derive(Clone, Copy)]
pub(super) enum Machine {
    /// This one, with Debian's `musl-tools`.
    Musl,
    /// This one, with the cross compilers of this prefix.
    Compatible(&'static str),
    /// An emulator, with the cross compilers of this prefix.
    Emulated(&'static str, &'static str),
    /// One that Debian has no C library for.
    Unsupported,
}

pub(crate) const MUSL: Target = Target {
    name: "x86_64-unknown-linux-musl",
    machine: Machine::Musl,
};

/// A Cargo `command`, such as `build`, that builds the standard library for `targets` too.
pub(crate) fn cargo<'a>(sh: &'a Shell, command: &str, targets: &[Target]) -> Result<Cmd<'a>> {
    let folder = project::target_dir().join("cross");
    let mut cargo = cmd!(sh, "cargo {command} -Zbuild-std=std --target-dir {folder}")
        .env("RUSTC_BOOTSTRAP", "1")
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", fetch::rust_source(sh)?)
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    for target in targets {
        cargo = cargo.args(["--target", target.name]);
        if let Some(linker) = target.toolchain(sh)?.cc.first() {
            let name = target.name.to_uppercase().replace('-', "_");
            cargo = cargo.env(format!("CARGO_TARGET_{name}_LINKER"), linker);
        }
    }
    Ok(cargo)
}

impl Target {
    pub(super) fn toolchain(self, sh: &Shell) -> Result<Toolchain> {
        let (cc, cxx, emulator) = match self.machine {
            Machine::Musl => (vec![musl_compiler(sh)?.into()], vec![], vec![]),
            Machine::Compatible(prefix) => {
                let loader = format!("/usr/{prefix}/lib/ld-linux.so.2");
                let flag = format!("-Wl,-dynamic-linker,{loader},-rpath,/usr/{prefix}/lib");
                let compiler = |name| words(&format!("{prefix}-{name} {flag}"));
                (compiler("gcc"), compiler("g++"), vec![])
            }
            Machine::Emulated(prefix, emulator) => {
                let compiler = |name| words(&format!("{prefix}-{name}"));
                let emulator = words(&format!("{emulator} -L /usr/{prefix}"));
                (compiler("gcc"), compiler("g++"), emulator)
            }
            Machine::Unsupported => Default::default(),
        };
        Ok(Toolchain { cc, cxx, emulator })
    }
}

fn words(command: &str) -> Vec<OsString> {
    command.split(' ').map(OsString::from).collect()
}

/// `musl-gcc`, with what a musl distribution's compiler has besides: an unwinder and the kernel's headers.
fn musl_compiler(sh: &Shell) -> Result<PathBuf> {
    let folder = sh.create_dir(project::target_dir().join("cross/musl"))?;
    let compiler = folder.join("cc");
    // Once in a run, since a scenario may be using it by the next call.
    static IS_MADE: AtomicBool = AtomicBool::new(false);
    if IS_MADE.swap(true, Relaxed) {
        return Ok(compiler);
    }
    let include = sh.create_dir(folder.join("include"))?;
    let headers = ["linux", "asm-generic", "x86_64-linux-gnu/asm"];
    let headers = headers.map(|name| Path::new("/usr/include").join(name));
    cmd!(sh, "ln -sf {headers...} {include}").quiet().run()?;

    let (object, glue) = (folder.join("find_object.o"), folder.join("glue.a"));
    let compile = cmd!(
        sh,
        "musl-gcc -fPIC -c tests/c/cross/find_object.c -o {object}"
    );
    compile.quiet().run()?;
    cmd!(sh, "ar rcs {glue} {object}").quiet().run()?;
    let unwinder = cmd!(sh, "gcc -print-file-name=libgcc_eh.a").read()?;
    for name in ["libgcc_eh.a", "libgcc_s.a", "libunwind.a"] {
        sh.write_file(folder.join(name), format!("GROUP({unwinder:?} {glue:?})\n"))?;
    }

    let script = r#"#!/bin/sh
here=$(dirname "$0")
exec musl-gcc -B "$here" -L "$here" -idirafter "$here/include" "$@"
"#;
    sh.write_file(&compiler, script)?;
    cmd!(sh, "chmod +x {compiler}").quiet().run()?;
    Ok(compiler)
}
