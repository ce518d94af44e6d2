//! Units made of several files: drop-ins and templates.

use std::fs;
use std::os::unix::fs::symlink;

use sdevent_timer_unit::{LoadError, TimerUnit};

use crate::unit_file::triggers;

/// Loads `name` from a folder of these files, each a `[Timer]` section, a link or empty.
fn load(name: &str, files: &[(&str, &str)]) -> Result<TimerUnit, LoadError> {
    let folder = tempfile::tempdir().unwrap();
    for (file, lines) in files {
        let path = folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match lines.strip_prefix("-> ") {
            Some(target) => symlink(target, path),
            None if lines.is_empty() => fs::write(path, ""),
            None => fs::write(path, format!("[Timer]\n{lines}\n")),
        }
        .unwrap();
    }
    TimerUnit::load(folder.path().join(name))
}

#[test]
fn drop_ins_apply_in_order_of_name() {
    let files = [
        ("a.timer", "OnCalendar=daily"),
        ("a.timer.d/20-add.conf", "OnBootSec=2"),
        ("a.timer.d/10-reset.conf", "OnCalendar=\nOnBootSec=1"),
        ("a.timer.d/30.conf.bak", "OnBootSec=3"),
        ("a.timer.d/.#40.conf", "OnBootSec=4"),
    ];
    assert_eq!(
        triggers(&load("a.timer", &files).unwrap()),
        ["OnBootSec=1s", "OnBootSec=2s"]
    );
}

#[test]
fn a_specific_drop_in_hides_a_general_namesake() {
    let files = [
        ("db-dump@.timer", "OnBootSec=1"),
        ("timer.d/2.conf", "OnBootSec=2"),
        ("db-.timer.d/3.conf", "OnBootSec=3"),
        ("db-dump@.timer.d/4.conf", "OnBootSec=99"),
        ("db-dump@main.timer.d/4.conf", "OnBootSec=4"),
    ];
    let unit = load("db-dump@main.timer", &files).unwrap();
    assert_eq!(
        triggers(&unit),
        [1, 2, 3, 4].map(|n| format!("OnBootSec={n}s"))
    );
}

#[test]
fn an_error_names_the_drop_in() {
    let files = [
        ("a.timer", "OnBootSec=1"),
        ("a.timer.d/b.conf", "\nAccuracySec=x"),
    ];
    let error = load("a.timer", &files).unwrap_err();
    let [problem] = error.diagnostics() else {
        panic!("{error}")
    };
    assert!(problem.path().ends_with("a.timer.d/b.conf"));
    assert_eq!(problem.line(), Some(3));
}

#[test]
fn a_missing_unit_is_an_error_despite_its_drop_ins() {
    let error = load("a.timer", &[("a.timer.d/b.conf", "OnBootSec=1")]).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("a.timer: error: cannot read it: No such file"),
        "{error}"
    );
}

#[test]
fn an_instance_fills_in_its_template() {
    let files = [("at@.timer", "OnCalendar=%I\nUnit=%p-job@%i.service")];
    let unit = load(r"at@3:00\x20Asia-Tokyo.timer", &files).unwrap();
    assert_eq!(triggers(&unit), ["OnCalendar=*-*-* 03:00:00 Asia/Tokyo"]);
    assert_eq!(unit.settings.unit, r"at-job@3:00\x20Asia-Tokyo.service");
}

#[test]
fn a_template_loads_but_runs_only_if_it_needs_no_instance() {
    for (lines, is_runnable) in [
        ("OnCalendar=%i", false),
        ("OnCalendar=%I 3:00", false),
        ("OnBootSec=%imin", false),
        ("OnCalendar=daily\nUnit=%i.service", false),
        ("OnCalendar=daily\nUnit=%p.service", true),
    ] {
        let unit = load("at@.timer", &[("at@.timer", lines)]).unwrap();
        assert_eq!(unit.runnable().is_ok(), is_runnable, "{lines}");
    }
}

#[test]
fn an_empty_file_or_a_link_to_null_masks_a_unit_despite_its_drop_ins() {
    for mask in ["", "-> /dev/null"] {
        let files = [
            ("etc/a.timer", mask),
            ("etc/a.timer.d/b.conf", "OnBootSec=1"),
            ("etc/timers.target.wants/a.timer", "-> ../../lib/a.timer"),
            ("lib/a.timer", "OnBootSec=1"),
        ];
        for name in ["etc/a.timer", "etc/timers.target.wants/a.timer"] {
            assert!(
                load(name, &files)
                    .unwrap_err()
                    .to_string()
                    .contains("is masked")
            );
        }
    }
}

#[test]
fn a_unit_loaded_through_a_link_has_its_drop_ins() {
    for folder in ["etc/a.timer.d", "lib/a.timer.d"] {
        let files = [
            ("lib/a.timer", "OnCalendar=daily"),
            ("etc/timers.target.wants/a.timer", "-> ../../lib/a.timer"),
            (
                &format!("{folder}/b.conf"),
                "OnCalendar=\nOnCalendar=weekly",
            ),
        ];
        let unit = load("etc/timers.target.wants/a.timer", &files).unwrap();
        assert_eq!(triggers(&unit), ["OnCalendar=Mon *-*-* 00:00:00"]);
    }
}

#[test]
fn a_family_of_templates_has_drop_ins() {
    let files = [
        ("x-y@.timer", "OnBootSec=1"),
        ("x-@.timer.d/2.conf", "OnBootSec=2"),
        ("x-@i.timer.d/3.conf", "OnBootSec=3"),
    ];
    assert_eq!(load("x-y@i.timer", &files).unwrap().triggers().len(), 3);
}

#[test]
fn a_job_may_be_a_template_or_be_named_after_the_host() {
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    for (written, instance) in [("", "i"), ("%H", host.trim())] {
        let lines = format!("OnBootSec=1\nUnit=job@{written}.service");
        let unit = load("a@i.timer", &[("a@.timer", &lines)]).unwrap();
        assert_eq!(unit.settings.unit, format!("job@{instance}.service"));
    }
}
