//! Compiling and linking C programs.

use std::env;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::{Library, in_checkout, stdout_of};

/// The sources and flags of a C program that includes the project's headers.
#[derive(Clone, Debug)]
pub struct CProgram {
    sources: Vec<PathBuf>,
    flags: Vec<OsString>,
}

impl CProgram {
    /// A program made of `sources`, each absolute or relative to the top of the checkout.
    pub fn new(sources: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self {
            sources: sources.into_iter().map(in_checkout).collect(),
            flags: Vec::new(),
        }
    }

    /// Adds compiler or linker flags. They come last, so libraries link after the sd-event one.
    #[must_use]
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Compiles the program with warnings denied, and links it to `library`. A source that ends
    /// in `.cc` makes it a C++ program.
    ///
    /// `$SDEVENT_TEST_CFLAGS` adds flags, which is how every C test gets a sanitizer.
    pub fn link(&self, library: &Library) -> Result<Executable> {
        let executable = Executable {
            folder: TempDir::new()?,
            emulator: library.toolchain.emulator.clone(),
        };
        let folder = executable.folder.path();
        // The loader looks for the soname, which no file in Cargo's build folder has.
        symlink(library.path(), folder.join("libsdevent.so.0"))?;

        let is_cpp = |source: &PathBuf| source.extension() == Some("cc".as_ref());
        let compiler = if self.sources.iter().any(is_cpp) {
            &library.toolchain.cxx
        } else {
            &library.toolchain.cc
        };
        let (compiler, arguments) = compiler.split_first().context("there is no compiler")?;
        let mut cc = Command::new(compiler);
        cc.args(arguments);
        cc.args([
            "-D_GNU_SOURCE",
            "-g",
            "-pthread",
            "-Wall",
            "-Wextra",
            "-Werror",
        ]);
        cc.arg("-I").arg(in_checkout("crates/capi/include"));
        cc.arg("-o").arg(executable.path());
        for source in &self.sources {
            cc.args(["-x", if is_cpp(source) { "c++" } else { "c" }]);
            cc.arg(source);
        }
        cc.args(["-x", "none"]).arg(library.path());
        // Unlike a runpath, an rpath outranks the LD_LIBRARY_PATH that Cargo gives tests.
        cc.arg("-Wl,--disable-new-dtags");
        for searched in [Some(folder), library.path().parent()]
            .into_iter()
            .flatten()
        {
            cc.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(searched);
        }
        cc.args(&self.flags);
        cc.args(
            env::var("SDEVENT_TEST_CFLAGS")
                .unwrap_or_default()
                .split_whitespace(),
        );
        stdout_of(&mut cc)?;
        Ok(executable)
    }
}

/// A linked program, deleted on drop.
#[derive(Debug)]
pub struct Executable {
    folder: TempDir,
    emulator: Vec<OsString>,
}

impl Executable {
    /// The program's file.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("program")
    }

    /// A command that runs the program.
    pub fn command(&self) -> Command {
        let Some((emulator, arguments)) = self.emulator.split_first() else {
            return Command::new(self.path());
        };
        let mut command = Command::new(emulator);
        command.args(arguments).arg(self.path());
        command
    }
}
