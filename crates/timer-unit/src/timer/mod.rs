//! `.timer` units, as in `systemd.timer(5)`.

mod load;
mod settings;
mod trigger;
mod unit;

pub use self::settings::Settings;
pub use self::trigger::{Origin, Trigger};
pub use self::unit::TimerUnit;
