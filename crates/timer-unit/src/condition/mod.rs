//! `Condition…=` and `Assert…=`, as in `systemd.unit(5)`.

mod comparison;
mod list;
mod machine;
mod paths;

pub(crate) use self::list::Conditions;
