//! Installing the C library, its headers and its pkg-config file.

use std::env;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use sdevent_tests::Library;
use tempfile::TempDir;
use xshell::{Shell, cmd};

use crate::project;

pub(crate) const SONAME: &str = "libsdevent.so.0";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Where the files will be used from. `$DESTDIR`, if set, is put in front when writing them.
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
    /// Install the unoptimised build.
    #[arg(long)]
    debug: bool,
}

pub(crate) fn run(sh: &Shell, options: Options) -> Result<()> {
    let library = if options.debug {
        Library::debug_build()?.path().to_owned()
    } else {
        project::release_library(sh)?
    };
    let prefix = path::absolute(options.prefix)?;
    let mut destination = env::var_os("DESTDIR").unwrap_or_default();
    destination.push(&prefix);
    let destination = path::absolute(destination)?;
    write(sh, &library, &prefix, &destination)
        .with_context(|| format!("cannot install into {}", destination.display()))
}

/// Writes, under `destination`, an installation of the built `library` that will be used from `prefix`.
pub(crate) fn write(sh: &Shell, library: &Path, prefix: &Path, destination: &Path) -> Result<()> {
    let scratch = TempDir::new()?;
    let description = scratch.path().join("sdevent.pc");
    let system_libraries = system_libraries(sh, scratch.path())?;
    sh.write_file(&description, pkg_config_file(prefix, &system_libraries)?)?;

    let lib = destination.join("lib");
    let archive = library.with_extension("a");
    copy(sh, "755", library, &lib.join(SONAME))?;
    cmd!(sh, "ln -sf {SONAME} {lib}/libsdevent.so").run()?;
    copy(sh, "644", &archive, &lib.join("libsdevent.a"))?;
    copy(sh, "644", &description, &lib.join("pkgconfig/sdevent.pc"))?;
    for header in headers(sh)? {
        let installed = destination.join("include/sdevent").join(&header);
        copy(sh, "644", &header_folder().join(header), &installed)?;
    }
    Ok(())
}

/// Every public header, by the path that includes it.
pub(crate) fn headers(sh: &Shell) -> Result<Vec<PathBuf>> {
    let (mut headers, mut unvisited) = (Vec::new(), vec![header_folder()]);
    while let Some(path) = unvisited.pop() {
        if path.is_dir() {
            unvisited.extend(sh.read_dir(path)?);
        } else {
            headers.push(path.strip_prefix(header_folder())?.to_owned());
        }
    }
    Ok(headers)
}

fn header_folder() -> PathBuf {
    project::root().join("crates/capi/include")
}

/// `install` unlinks an older file first, so that a running program keeps the library it has mapped.
fn copy(sh: &Shell, mode: &str, from: &Path, to: &Path) -> Result<()> {
    Ok(cmd!(sh, "install -D -m {mode} {from} {to}").run()?)
}

/// The linker flags that the static library needs, which are those of Rust's standard library.
fn system_libraries(sh: &Shell, scratch: &Path) -> Result<String> {
    let list = scratch.join("libraries");
    cmd!(
        sh,
        "rustc --crate-type staticlib --out-dir {scratch} --print native-static-libs={list} -"
    )
    .stdin("")
    .ignore_stderr()
    .quiet()
    .run()?;
    // The C compiler adds its own runtime, and a fully static link has no libgcc_s.
    let flags = sh.read_file(list)?;
    let flags = flags.split_whitespace();
    let needed: Vec<_> = flags
        .filter(|flag| !["-lgcc_s", "-lc"].contains(flag))
        .collect();
    Ok(needed.join(" "))
}

fn pkg_config_file(prefix: &Path, system_libraries: &str) -> Result<String> {
    let mut escaped = String::new();
    for character in prefix.to_str().context("the prefix is not UTF-8")?.chars() {
        if " \t#'\"\\".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    Ok(format!(
        "prefix={escaped}
libdir=${{prefix}}/lib
includedir=${{prefix}}/include

Name: sdevent
Description: An event loop with the API of systemd's sd-event
Version: {version}
Cflags: -I${{includedir}}/sdevent
Libs: -L${{libdir}} -lsdevent
Libs.private: {system_libraries}
",
        version = env!("CARGO_PKG_VERSION"),
    ))
}
