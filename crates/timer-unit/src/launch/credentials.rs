//! The user and groups that a job runs as.

use std::ffi::CString;

use nix::unistd::{self, Gid};

use super::order::{Failure, Stage};
use crate::host::account::{Account, find_group};
use crate::host::process::has_capability;
use crate::service::process::ProcessSettings;

pub(crate) struct Credentials {
    pub(super) account: Account,
    pub(super) gid: Gid,
    /// `None` if they stay as they are.
    other_groups: Option<Vec<Gid>>,
}

impl Credentials {
    /// What `settings` ask for, if they ask, and if this process can become it.
    pub(crate) fn find(settings: &ProcessSettings) -> Result<Option<Self>, Failure> {
        let ProcessSettings {
            user,
            group,
            other_groups,
            ..
        } = settings;
        if user.is_none() && group.is_none() && other_groups.is_empty() {
            return Ok(None);
        }
        let own = Account::own();
        let account = match user {
            Some(user) => Account::find(user).ok_or_else(|| {
                Stage::User.failed(format_args!("`User={user}`: there is no such user"))
            })?,
            None => own.clone(),
        };
        let find = |group: &String| {
            find_group(group)
                .ok_or_else(|| Stage::Group.failed(format_args!("there is no group `{group}`")))
        };
        let named_gid = group.as_ref().map(find).transpose()?;
        let named_groups = other_groups
            .iter()
            .map(find)
            .collect::<Result<Vec<_>, _>>()?;

        let may = |capability| has_capability(capability) == Some(true);
        if account.uid != own.uid && !(may("CAP_SETUID") && may("CAP_SETGID")) {
            let cause = format_args!(
                "`User={}`: the runner is {}, and lacks the privilege to become another user",
                account.name, own.name
            );
            return Err(Stage::User.failed(cause));
        }
        if !may("CAP_SETGID") {
            let held = unistd::getgroups().unwrap_or_default();
            if named_gid.is_some_and(|gid| gid != own.gid)
                || named_groups
                    .iter()
                    .any(|gid| *gid != own.gid && !held.contains(gid))
            {
                return Err(
                    Stage::Group.failed("the runner lacks the privilege to change its groups")
                );
            }
            return Ok(Some(Self {
                account,
                gid: own.gid,
                other_groups: None,
            }));
        }

        let gid = named_gid.unwrap_or(account.gid);
        let mut groups = Vec::new();
        if user.is_some()
            && gid.as_raw() != 0
            && let Ok(name) = CString::new(&*account.name)
        {
            groups = unistd::getgrouplist(&name, gid)
                .map_err(Stage::Group.cannot("list the user's groups"))?;
        }
        groups.extend(named_groups);
        Ok(Some(Self {
            account,
            gid,
            other_groups: Some(groups),
        }))
    }

    /// With `keeps_user`, only the supplementary groups change.
    pub(super) fn assume(&self, keeps_user: bool) -> Result<(), Failure> {
        let (uid, gid) = (self.account.uid, self.gid);
        if let Some(groups) = &self.other_groups {
            // A user namespace may forbid the call, which does no harm if it would take nothing away.
            let is_harmless = || {
                uid == Account::own().uid
                    && gid == Account::own().gid
                    && groups.iter().all(|&group| group == gid)
            };
            unistd::setgroups(groups)
                .or_else(|error| if is_harmless() { Ok(()) } else { Err(error) })
                .map_err(Stage::Group.cannot("set the groups"))?;
        }
        if keeps_user {
            return Ok(());
        }
        unistd::setresgid(gid, gid, gid)
            .map_err(Stage::Group.cannot(format_args!("become group {gid}")))?;
        unistd::setresuid(uid, uid, uid)
            .map_err(Stage::User.cannot(format_args!("become user {}", self.account.name)))?;
        // The kernel drops capabilities only on leaving root, and a runner may have them without it.
        if !uid.is_root() {
            sdevent::launch::drop_capabilities()
                .map_err(Stage::User.cannot("drop capabilities"))?;
        }
        Ok(())
    }
}
