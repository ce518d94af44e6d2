//! Programs built the way users build them: from an installation, with what pkg-config says.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use sdevent_tests::{Library, in_checkout, stdout_of};
use tempfile::TempDir;
use xshell::{Shell, cmd};

use super::debian::Debian;
use crate::install::{self, Build, DAEMON_SONAME, HEADERS, Layout, SONAME};
use crate::project::C_PROFILE;

const C99: &[&str] = &["cc", "-std=c99", "-pedantic"];
const CPP: &[&str] = &["c++", "-xc++", "-std=c++11", "-pedantic"];

/// A temporary prefix with the library installed in it.
pub(super) struct Installation {
    prefix: TempDir,
}

impl Installation {
    pub(super) fn new(sh: &Shell) -> Result<Self> {
        let prefix = TempDir::new()?;
        let build = Build::run(sh, cmd!(sh, "cargo build --profile {C_PROFILE}"), None)?;
        let layout = Layout::new(prefix.path(), Path::new("lib"))?;
        install::write(sh, &build, &layout, Path::new("/"))?;
        Ok(Self { prefix })
    }

    pub(super) fn prefix(&self) -> &Path {
        self.prefix.path()
    }

    pub(super) fn lib(&self) -> PathBuf {
        self.prefix.path().join("lib")
    }

    pub(super) fn library(&self) -> Library {
        Library::at(self.lib().join(SONAME)).with_daemon([self.lib().join(DAEMON_SONAME)])
    }

    pub(super) fn static_library(&self) -> Library {
        let daemon = self.lib().join("libsdevent-daemon.a");
        Library::at(self.lib().join("libsdevent.a")).with_daemon([daemon])
    }

    pub(super) fn pkg_config(&self, options: &[&str]) -> Result<Vec<String>> {
        self.pkg_config_of("sdevent", options)
    }

    pub(super) fn pkg_config_of(&self, package: &str, options: &[&str]) -> Result<Vec<String>> {
        let mut pkg_config = Command::new("pkg-config");
        pkg_config.env("PKG_CONFIG_PATH", self.lib().join("pkgconfig"));
        let flags = stdout_of(pkg_config.args(options).arg(package))?;
        Ok(flags.split_whitespace().map(str::to_owned).collect())
    }

    /// Builds a file of `tests/c/installed`, and returns a command that runs it in an empty environment.
    pub(super) fn build(&self, compiler: &[&str], file: &str, flags: &[String]) -> Result<Command> {
        let program = self.prefix.path().join("program");
        let mut build = Command::new(compiler[0]);
        build.args(&compiler[1..]);
        build
            .args(["-Wall", "-Wextra", "-Werror", "-o"])
            .arg(&program);
        stdout_of(
            build
                .arg(in_checkout("tests/c/installed").join(file))
                .args(flags),
        )?;
        let mut command = Command::new(program);
        command.env_clear().env("LD_LIBRARY_PATH", self.lib());
        Ok(command)
    }

    /// Builds a file of `tests/c/installed` as a shared library, and returns its path.
    pub(super) fn build_plugin(&self, file: &str, flags: &[String]) -> Result<PathBuf> {
        let built = self.build(&["cc", "-shared", "-fPIC"], file, flags)?;
        let plugin = self.prefix().join("plugin.so");
        std::fs::rename(built.get_program(), &plugin)?;
        Ok(plugin)
    }

    /// Each header comes first once, so that each must stand alone.
    pub(super) fn builds_c_and_cpp(&self, sh: &Shell) -> Result<()> {
        for (package, folder) in HEADERS {
            for header in install::files_in(sh, &in_checkout(folder))? {
                let mut flags = self.pkg_config_of(package, &["--cflags", "--libs"])?;
                flags.push(format!("-include{}", header.display()));
                for compiler in [C99, CPP] {
                    expect_timer(&mut self.build(compiler, "timer.c", &flags)?)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn links_statically(&self) -> Result<()> {
        let flags = self.pkg_config(&["--static", "--cflags", "--libs"])?;
        let only_ours = (flags.iter())
            .map(|flag| {
                if flag == "-lsdevent" {
                    "-l:libsdevent.a"
                } else {
                    flag
                }
                .to_owned()
            })
            .collect();
        for (compiler, flags) in [
            (&["cc"][..], only_ours),
            (&["cc", "-static", "-Wl,--fatal-warnings"], flags),
        ] {
            expect_timer(self.build(compiler, "timer.c", &flags)?.env_clear())?;
        }
        Ok(())
    }

    pub(super) fn runs_under_valgrind(&self) -> Result<()> {
        let program = self.build(C99, "timer.c", &self.pkg_config(&["--cflags", "--libs"])?)?;
        let mut valgrind = Command::new("valgrind");
        valgrind.args(["--leak-check=full", "--error-exitcode=1"]);
        expect_timer(
            valgrind
                .arg(program.get_program())
                .env("LD_LIBRARY_PATH", self.lib()),
        )
    }

    pub(super) fn coexists_with_sd_bus_h(&self, debian: &Debian) -> Result<()> {
        for order in [["sd-bus", "sd-event"], ["sd-event", "sd-bus"]] {
            let mut flags = self.pkg_config(&["--cflags", "--libs"])?;
            flags.push(debian.include_flag());
            flags.extend(order.map(|header| format!("-includesystemd/{header}.h")));
            for compiler in [C99, CPP, &["cc"]] {
                expect_timer(&mut self.build(compiler, "timer.c", &flags)?)?;
            }
        }
        Ok(())
    }
}

pub(super) fn expect_timer(program: &mut Command) -> Result<()> {
    let printed = stdout_of(program)?;
    ensure!(printed == "the timer fired\n", "it printed {printed:?}");
    Ok(())
}
