//! Users and groups.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

use nix::unistd::{Gid, Group, Uid, User};

#[derive(Debug, Clone)]
pub(crate) struct Account {
    pub(crate) name: String,
    pub(crate) uid: Uid,
    pub(crate) gid: Gid,
    pub(crate) home: PathBuf,
    pub(crate) shell: PathBuf,
}

impl Account {
    /// The user with this name or number. A number needs no entry, since containers often lack one.
    pub(crate) fn find(user: &str) -> Option<Self> {
        match id(user) {
            Some(uid) => Some(Self::with_id(uid.into(), uid.into())),
            None if user == "root" => Self::find("0"),
            None => User::from_name(user).ok()?.map(Self::from),
        }
    }

    /// The user that this process runs as.
    pub(crate) fn own() -> &'static Self {
        static OWN: LazyLock<Account> = LazyLock::new(|| {
            let listed = Account::with_id(Uid::effective(), Gid::effective());
            let home = path_in("HOME").unwrap_or(listed.home);
            let gid = Gid::effective();
            Account {
                gid,
                home,
                ..listed
            }
        });
        &OWN
    }

    fn with_id(uid: Uid, gid_if_unlisted: Gid) -> Self {
        let unlisted = || {
            let (name, home) = match uid.is_root() {
                true => ("root".into(), "/root".into()),
                false => (uid.to_string(), "/".into()),
            };
            let (gid, shell) = (gid_if_unlisted, "/bin/sh".into());
            Self {
                name,
                uid,
                gid,
                home,
                shell,
            }
        };
        User::from_uid(uid)
            .ok()
            .flatten()
            .map_or_else(unlisted, Self::from)
    }
}

impl From<User> for Account {
    fn from(user: User) -> Self {
        Self {
            name: user.name,
            uid: user.uid,
            gid: user.gid,
            home: user.dir,
            shell: user.shell,
        }
    }
}

/// The group with this name or number.
pub(crate) fn find_group(group: &str) -> Option<Gid> {
    match id(group) {
        Some(gid) => Some(gid.into()),
        None if group == "root" => Some(0.into()),
        None => Some(Group::from_name(group).ok()??.gid),
    }
}

pub(crate) fn group_name(gid: Gid) -> String {
    match Group::from_gid(gid) {
        Ok(Some(group)) => group.name,
        _ if gid.as_raw() == 0 => "root".to_owned(),
        _ => gid.to_string(),
    }
}

/// To the kernel the largest number means "stay as you are", which would leave a job as root.
fn id(text: &str) -> Option<u32> {
    text.parse().ok().filter(|&id| id != u32::MAX)
}

/// The absolute path in a variable. A privileged program takes none from its caller.
pub(crate) fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute() && !sdevent::is_privileged())
}
