//! Makes the folders of `StateDirectory=` and its like, and removes those of `RuntimeDirectory=`.
//!
//! A job's user can write in them, so root follows no link that such a user could have put there.

use std::fs;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{
    AtFlags, CWD, Dir, Gid, Mode, OFlags, Uid, chownat, fchmod, fchown, fstat, mkdirat, openat,
};
use rustix::io::Errno;

use super::credentials::Credentials;
use super::order::{Failure, Stage};
use crate::host::account::Account;
use crate::host::folders::BaseFolder;
use crate::service::process::ProcessSettings;

const FOLDER: OFlags = OFlags::RDONLY
    .union(OFlags::DIRECTORY)
    .union(OFlags::CLOEXEC);
const DEFAULT_MODE: u32 = 0o755;

pub(super) fn create(
    settings: &ProcessSettings,
    credentials: Option<&Credentials>,
) -> Result<(), Failure> {
    let owner = credentials.map(|it| {
        (
            Uid::from_raw(it.account.uid.as_raw()),
            Gid::from_raw(it.gid.as_raw()),
        )
    });
    for (&base, own) in &settings.folders {
        let stage = match base {
            BaseFolder::Runtime => Stage::RuntimeFolder,
            BaseFolder::State => Stage::StateFolder,
            BaseFolder::Cache => Stage::CacheFolder,
            BaseFolder::Logs => Stage::LogsFolder,
            BaseFolder::Configuration => Stage::ConfigurationFolder,
        };
        let mode = Mode::from_raw_mode(own.mode.unwrap_or(DEFAULT_MODE));
        for path in &own.paths {
            let whole = base.path().join(path);
            // Configuration belongs to the administrator, whose choice of owner and mode stays.
            let is_configuration = base == BaseFolder::Configuration;
            if !(is_configuration && whole.is_dir()) {
                create_one(
                    &base.path(),
                    path,
                    mode,
                    owner.filter(|_| !is_configuration),
                )
                .map_err(stage.cannot(format_args!("set up the folder {}", whole.display())))?;
            }
        }
    }
    Ok(())
}

fn create_one(base: &Path, path: &Path, mode: Mode, owner: Option<(Uid, Gid)>) -> io::Result<()> {
    let folder = open_or_create(base, path)?;
    let status = fstat(&folder)?;
    if let Some((uid, gid)) =
        owner.filter(|(uid, gid)| (uid.as_raw(), gid.as_raw()) != (status.st_uid, status.st_gid))
    {
        hand_over(&folder, uid, gid)?;
    }
    if Mode::from_raw_mode(status.st_mode) != mode {
        fchmod(&folder, mode)?;
    }
    Ok(())
}

fn open_or_create(base: &Path, path: &Path) -> io::Result<OwnedFd> {
    fs::create_dir_all(base)?;
    let mut folder = openat(CWD, base, FOLDER, Mode::empty())?;
    for name in path {
        match mkdirat(&folder, name, Mode::from_raw_mode(DEFAULT_MODE)) {
            Ok(()) | Err(Errno::EXIST) => {}
            Err(error) => return Err(error.into()),
        }
        let is_trusted = [0, Account::own().uid.as_raw()].contains(&fstat(&folder)?.st_uid);
        let flags = if is_trusted {
            FOLDER
        } else {
            FOLDER | OFlags::NOFOLLOW
        };
        folder = openat(&folder, name, flags, Mode::empty())?;
    }
    Ok(folder)
}

/// The folder itself comes last, so that its owner tells whether all of it has been done.
fn hand_over(folder: &OwnedFd, uid: Uid, gid: Gid) -> io::Result<()> {
    for entry in Dir::read_from(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        if name == c"." || name == c".." {
            continue;
        }
        match openat(folder, name, FOLDER | OFlags::NOFOLLOW, Mode::empty()) {
            Ok(inner) => hand_over(&inner, uid, gid)?,
            Err(Errno::NOTDIR | Errno::LOOP) => chownat(
                folder,
                name,
                Some(uid),
                Some(gid),
                AtFlags::SYMLINK_NOFOLLOW,
            )?,
            Err(error) => return Err(error.into()),
        }
    }
    Ok(fchown(folder, Some(uid), Some(gid))?)
}

pub(crate) fn remove_runtime_folders(settings: &ProcessSettings) -> io::Result<()> {
    let paths = settings
        .folders
        .get(&BaseFolder::Runtime)
        .into_iter()
        .flat_map(|own| &own.paths);
    for path in paths {
        let base = BaseFolder::Runtime.path();
        if base.join(path).symlink_metadata().is_ok() {
            open_or_create(&base, path.parent().unwrap_or(path))?;
            fs::remove_dir_all(base.join(path))?;
        }
    }
    Ok(())
}
