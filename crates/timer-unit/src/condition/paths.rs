//! The tests of a path.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, StatVfsMountFlags, StatxAttributes, StatxFlags};

use crate::host::facts::text_of;
use crate::host::files::{is_program, matching};

type Test = fn(&Path) -> bool;

pub(super) const TESTS: [(&str, Test); 11] = [
    ("PathExists", Path::exists),
    ("PathExistsGlob", |pattern| !matching(pattern).is_empty()),
    ("PathIsDirectory", Path::is_dir),
    ("PathIsSymbolicLink", Path::is_symlink),
    ("PathIsMountPoint", is_mount_point),
    ("PathIsReadWrite", is_read_write),
    ("PathIsEncrypted", is_encrypted),
    ("DirectoryNotEmpty", |path| {
        fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some())
    }),
    ("FileNotEmpty", |path| {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.len() > 0)
    }),
    ("FileIsExecutable", is_program),
    ("NeedsUpdate", needs_update),
];

pub(super) fn test_named(name: &str) -> Option<Test> {
    TESTS
        .iter()
        .find_map(|&(known, test)| (known == name).then_some(test))
}

fn is_mount_point(path: &Path) -> bool {
    rustix::fs::statx(CWD, path, AtFlags::empty(), StatxFlags::empty())
        .is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

fn is_read_write(path: &Path) -> bool {
    rustix::fs::statvfs(path).is_ok_and(|mount| !mount.f_flag.contains(StatVfsMountFlags::RDONLY))
}

fn is_encrypted(path: &Path) -> bool {
    fn is_on_dm_crypt(device: &Path) -> bool {
        let below: Vec<PathBuf> = matching(&device.join("slaves/*"));
        text_of(device.join("dm/uuid")).starts_with("CRYPT-")
            || !below.is_empty() && below.iter().all(|device| is_on_dm_crypt(device))
    }
    path.metadata().is_ok_and(|file| {
        let (major, minor) = (rustix::fs::major(file.dev()), rustix::fs::minor(file.dev()));
        is_on_dm_crypt(Path::new(&format!("/sys/dev/block/{major}:{minor}")))
    })
}

fn needs_update(folder: &Path) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    is_read_write(folder) && modified(&folder.join(".updated")) < modified(Path::new("/usr"))
}
