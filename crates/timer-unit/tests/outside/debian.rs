//! The `.timer` files under `SDEVENT_DEBIAN_ROOT`.

use std::path::Path;
use std::{env, fs};

use sdevent_timer_unit::TimerUnit;

fn load_all(folder: &Path) -> usize {
    let mut count = 0;
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, kind) = (entry.path(), entry.file_type().unwrap());
        if kind.is_dir() {
            count += load_all(&path);
        } else if kind.is_file()
            && path
                .extension()
                .is_some_and(|extension| extension == "timer")
        {
            let unit = TimerUnit::load(&path).unwrap_or_else(|error| panic!("{error}"));
            assert_eq!(unit.warnings(), []);
            count += 1;
        }
    }
    count
}

#[test]
fn debians_units_load_without_a_warning() {
    let root = env::var_os("SDEVENT_DEBIAN_ROOT").expect("run `cargo xtask timer-units`");
    let count = load_all(root.as_ref());
    println!("{count} of Debian's units load");
    assert!(count >= 10);
}
