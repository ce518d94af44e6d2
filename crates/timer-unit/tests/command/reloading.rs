//! New, changed, deleted and masked units, on a signal or with `--watch`.

use std::fs;

use rustix::process::Signal;

use crate::sandbox::{Daemon, FAR_OFF, Sandbox, UNTIL_RELEASED};

#[test]
fn every_kind_of_change_is_picked_up() {
    for signal in [Some(Signal::HUP), Some(Signal::USR2), None] {
        let sandbox = Sandbox::with_job(FAR_OFF, "ExecStart=true");
        let mut daemon = sandbox.run(signal.map_or(&["--watch"], |_| &[]));
        let mut expect = |text: &str| {
            signal.inspect(|&signal| _ = daemon.signal(signal));
            daemon.expect(text);
            // The answer comes once the whole reload is over.
            sandbox.list().len()
        };
        let status = || sandbox.finish(&["start", "--wait", "b"]).code;

        sandbox.write_service("b.service", "ExecStart=sh -c 'exit 3'");
        sandbox.write_unit("b.timer", FAR_OFF);
        assert_eq!((expect("b.timer: added"), status()), (2, 3));
        sandbox.write("b.service.d/1.conf", "[Service]\nSuccessExitStatus=3");
        assert_eq!((expect("b.timer: reloaded"), status()), (2, 0));
        sandbox.write("b.service.d/1.conf", "[Service]\nType=nonsense");
        assert_eq!((expect("the old version stays"), status()), (2, 0));
        sandbox.write("b.service.d/1.conf", "[Service]\nPrivateTmp=yes");
        assert_eq!(expect("b.timer: error: removed"), 1);
        fs::remove_dir_all(sandbox.path("b.service.d")).unwrap();
        assert_eq!(expect("b.timer: added"), 2);
        sandbox.link("/dev/null", "mask");
        fs::rename(sandbox.path("mask"), sandbox.path("b.service")).unwrap();
        assert_eq!(expect("b.service is masked"), 1);
        fs::remove_file(sandbox.path("a.timer")).unwrap();
        assert_eq!(expect("a.timer: removed"), 0);
        daemon.stop();
    }
}

#[test]
fn watch_follows_a_folder_that_is_swapped_through_a_link() {
    let sandbox = Sandbox::new();
    for year in ["2198", "2199"] {
        sandbox.write_unit(
            &format!("{year}/a.timer"),
            &format!("OnCalendar={year}-1-1"),
        );
    }
    sandbox.link("2198", "units");
    let mut daemon = Daemon::start(sandbox.command(&["run", "--watch", "units", "--", "true"]));
    daemon.expect("2198-01-01");
    sandbox.link("2199", "new");
    fs::rename(sandbox.path("new"), sandbox.path("units")).unwrap();
    daemon.expect("2199-01-01");
    sandbox.write_unit("2199/a.timer", "OnCalendar=2197-1-1");
    daemon.expect("2197-01-01");
    daemon.stop();
}

#[test]
fn a_job_outlives_its_timer_and_is_not_doubled_when_that_returns() {
    let sandbox = Sandbox::with_job("OnActiveSec=0", UNTIL_RELEASED);
    let mut daemon = sandbox.run(&[]);
    daemon.expect("]: ready");
    fs::remove_file(sandbox.path("a.timer")).unwrap();
    daemon.signal(Signal::HUP).expect("a.timer: removed");
    sandbox.write_unit("a.timer", FAR_OFF);
    daemon.signal(Signal::HUP).expect("a.timer: added");
    assert!(
        sandbox
            .finish(&["start", "a"])
            .stderr
            .contains("already running")
    );
    sandbox.write("released", "");
    daemon.expect("finished after");
    assert_eq!(sandbox.list()[0]["result"], "success");
    assert!(!daemon.stop().contains("cut off"));
}
