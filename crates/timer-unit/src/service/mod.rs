//! `.service` units, as far as they describe a job: `systemd.service(5)` and `systemd.exec(5)`.

pub(crate) mod command_line;
pub(crate) mod ending;
pub(crate) mod limits;
mod load;
pub(crate) mod paths;
pub(crate) mod process;
mod unenforced;
pub(crate) mod unit;

#[cfg(test)]
mod tests;
