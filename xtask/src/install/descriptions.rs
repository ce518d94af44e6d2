//! The files that tell pkg-config and CMake about the libraries.

use std::iter::repeat_n;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

use super::Layout;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What Rust's standard library needs, where these are not all part of the C library.
pub(super) const SYSTEM_LIBRARIES: [&str; 4] = ["-lpthread", "-ldl", "-lrt", "-lm"];

/// Each file's path from the libraries' folder, and its text.
pub(super) fn all(layout: &Layout) -> Result<Vec<(&'static str, String)>> {
    let prefix = escaped(&layout.prefix)?;
    let libdir = match layout.libdir.strip_prefix(&layout.prefix) {
        Ok(inside) => format!("${{prefix}}/{}", escaped(inside)?),
        Err(_) => escaped(&layout.libdir)?,
    };
    let values = [
        ("@PREFIX@", prefix),
        ("@LIBDIR@", libdir),
        ("@ABSOLUTE_LIBDIR@", escaped(&layout.libdir)?),
        (
            "@PREFIX_FROM_LIBDIR@",
            escaped(&prefix_from_libdir(layout))?,
        ),
        ("@SYSTEM_LIBRARIES@", SYSTEM_LIBRARIES.join(" ")),
        ("@VERSION@", VERSION.into()),
    ];
    let templates = [
        ("pkgconfig/sdevent.pc", include_str!("templates/sdevent.pc")),
        (
            "pkgconfig/sdevent-daemon.pc",
            include_str!("templates/sdevent-daemon.pc"),
        ),
        (
            "cmake/sdevent/sdevent-config.cmake",
            include_str!("templates/sdevent-config.cmake"),
        ),
        (
            "cmake/sdevent/sdevent-config-version.cmake",
            include_str!("templates/sdevent-config-version.cmake"),
        ),
    ];
    let fill = |text: String, (name, value): &(&str, String)| text.replace(name, value);
    let files = templates.map(|(path, text)| (path, values.iter().fold(text.into(), fill)));
    Ok(files.into())
}

fn prefix_from_libdir(Layout { prefix, libdir }: &Layout) -> PathBuf {
    let pairs = prefix.components().zip(libdir.components());
    let shared = pairs.take_while(|(one, other)| one == other).count();
    let up = repeat_n(Component::ParentDir, libdir.components().count() - shared);
    up.chain(prefix.components().skip(shared)).collect()
}

/// Both tools take a backslash before a special character.
fn escaped(path: &Path) -> Result<String> {
    let mut escaped = String::new();
    for character in path.to_str().context("the path is not UTF-8")?.chars() {
        if " \t#'\"\\".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    Ok(escaped)
}
