//! Finding files.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The files that a shell's wildcards would stand for, in order.
pub(crate) fn matching(pattern: &Path) -> Vec<PathBuf> {
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    let found = glob::glob_with(&pattern.to_string_lossy(), options);
    found.into_iter().flatten().flatten().collect()
}

pub(crate) fn is_program(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}
