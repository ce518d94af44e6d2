//! Installing the C libraries, their headers, and what tells build systems about them.

mod build;
mod descriptions;
mod layout;
mod link;

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;
use xshell::{Shell, cmd};

pub(crate) use self::build::Build;
pub(crate) use self::layout::{DAEMON_SONAME, HEADERS, Layout, SONAME};
use self::link::Linker;
use crate::project;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Where the files will be used from. `$DESTDIR`, if set, is put in front when writing them.
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
    /// The libraries' folder: relative to the prefix, or absolute.
    #[arg(long, value_name = "DIR", default_value = "lib")]
    libdir: PathBuf,
    /// Build for this Rust target, with the linker that Cargo is configured to use for it.
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Install the unoptimised build.
    #[arg(long)]
    debug: bool,
    /// More arguments for `cargo build`.
    #[arg(last = true)]
    cargo: Vec<OsString>,
}

pub(crate) fn run(sh: &Shell, options: Options) -> Result<()> {
    let layout = Layout::new(&options.prefix, &options.libdir)?;
    let profile = if options.debug {
        "dev"
    } else {
        project::C_PROFILE
    };
    let cargo = cmd!(sh, "cargo build --profile {profile}")
        .args(options.target.iter().flat_map(|name| ["--target", name]))
        .args(options.cargo);
    let build = Build::run(sh, cargo, options.target.as_deref())?;
    let stage = env::var_os("DESTDIR").filter(|stage| !stage.is_empty());
    let stage = path::absolute(stage.unwrap_or("/".into()))?;
    write(sh, &build, &layout, &stage)
        .with_context(|| format!("cannot install into {}", layout.prefix.display()))
}

/// Writes the installation, with `stage` in front of every path.
pub(crate) fn write(sh: &Shell, build: &Build, layout: &Layout, stage: &Path) -> Result<()> {
    // Everything is made first, so that a failure leaves an older installation whole.
    let scratch = TempDir::new()?;
    let made = scratch.path().join("lib");
    Linker::new(sh, build, scratch.path())?.make_libraries(&sh.create_dir(&made)?)?;
    for (name, text) in descriptions::all(layout)? {
        sh.write_file(made.join(name), text)?;
    }

    let prefix = stage.join(layout.prefix.strip_prefix("/")?);
    let libdir = stage.join(layout.libdir.strip_prefix("/")?);
    copy_folder(sh, &made, &libdir)?;
    for soname in [SONAME, DAEMON_SONAME] {
        let link = libdir.join(soname).with_extension("");
        cmd!(sh, "ln -sf {soname} {link}").quiet().run()?;
    }
    for (name, folder) in HEADERS {
        let installed = prefix.join("include").join(name);
        copy_folder(sh, &project::root().join(folder), &installed)?;
    }
    let licence = prefix.join("share/licenses/sdevent/LICENSE");
    copy(sh, &project::root().join("LICENSE"), &licence)
}

/// The files in `folder` and below, relative to it.
pub(crate) fn files_in(sh: &Shell, folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut unvisited) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(path) = unvisited.pop() {
        if path.is_dir() {
            unvisited.extend(sh.read_dir(path)?);
        } else {
            files.push(path.strip_prefix(folder)?.to_owned());
        }
    }
    Ok(files)
}

fn copy_folder(sh: &Shell, from: &Path, to: &Path) -> Result<()> {
    let files = files_in(sh, from)?;
    (files.iter()).try_for_each(|file| copy(sh, &from.join(file), &to.join(file)))
}

/// `install` unlinks an older file first, so that a running program keeps the library it has mapped.
fn copy(sh: &Shell, from: &Path, to: &Path) -> Result<()> {
    let is_shared_library = to.ends_with(SONAME) || to.ends_with(DAEMON_SONAME);
    let mode = if is_shared_library { "755" } else { "644" };
    Ok(cmd!(sh, "install -D -m {mode} {from} {to}").quiet().run()?)
}
