//! Files for inotify sources to watch, in the working directory.

use std::ffi::CStr;
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use sdevent_test_support::random::FILES;

const PATHS: [&CStr; FILES] = [c"watched/a", c"watched/b", c"watched"];
const FOLDER: usize = FILES - 1;

fn name(file: usize) -> &'static str {
    PATHS[file].to_str().expect("the paths are ASCII")
}

/// What is done to the folder is done to the first file in it.
fn plain_file(file: usize) -> &'static str {
    name(file % FOLDER)
}

/// The path of a file, which is made if it is missing.
pub(crate) fn provide(file: usize) -> &'static CStr {
    fs::create_dir_all(name(FOLDER)).expect("making the folder");
    File::options()
        .append(true)
        .create(true)
        .open(plain_file(file))
        .expect("making the file");
    PATHS[file]
}

pub(crate) fn open(file: usize) -> File {
    provide(file);
    File::open(name(file)).expect("opening the file")
}

/// Causes `IN_MODIFY` and then `IN_ATTRIB`, if the file exists.
pub(crate) fn touch(file: usize) {
    if let Ok(mut file) = File::options().append(true).open(plain_file(file)) {
        file.write_all(b"x").expect("writing");
        file.set_permissions(Permissions::from_mode(0o600))
            .expect("setting the mode");
    }
}

pub(crate) fn delete(file: usize) {
    // It may be gone already.
    let _ = fs::remove_file(plain_file(file));
}
