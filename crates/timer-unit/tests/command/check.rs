//! `sdevent-timer check`.

use crate::sandbox::Sandbox;

#[test]
fn every_file_is_reported_and_any_error_fails() {
    let sandbox = Sandbox::with_unit("OnCalendar=daily # nightly");
    sandbox.write_unit("b.timer", "OnCalendar=*-04-31");
    sandbox.write_unit("c.timer", "OnCalendar=daily");
    sandbox.write_service("c.service", "ExecStart=true");
    let result = sandbox.finish(&["check", "a.timer", "b.timer", "c.timer"]);
    assert_eq!((result.code, &*result.stdout), (1, "c.timer: ok\n"));
    let [first, second] = result.stderr.lines().collect::<Vec<_>>()[..] else {
        panic!("{result:?}")
    };
    assert!(
        first.starts_with("a.timer:2: error: bad `OnCalendar=`"),
        "{first}"
    );
    assert!(
        second.starts_with("b.timer:2: error:") && second.contains("can never fire"),
        "{second}"
    );
}

#[test]
fn a_warning_fails_only_a_strict_check() {
    let sandbox = Sandbox::with_unit("OnCalendar=daily; Persistant=yes");
    let result = sandbox.finish(&["check", "a.timer"]);
    assert!(
        result.code == 0 && result.stderr.contains("a.timer:3: warning"),
        "{result:?}"
    );
    assert_eq!(sandbox.finish(&["check", "--strict", "a.timer"]).code, 1);
}

#[test]
fn a_template_passes_the_check_but_needs_an_instance_to_run() {
    let sandbox = Sandbox::new();
    sandbox.write_unit("a@.timer", "OnCalendar=%i");
    for (arguments, code) in [
        (&["check", "a@.timer"][..], 0),
        (&["next", "a@.timer"], 1),
        (&["run", "a@.timer", "--", "true"], 1),
    ] {
        let result = sandbox.finish(arguments);
        let has_cure = result.stderr.contains("name `a@INSTANCE.timer`");
        assert!(result.code == code && has_cure, "{result:?}");
    }
}

#[test]
fn an_endless_delay_can_never_fire() {
    let sandbox = Sandbox::with_unit("OnCalendar=daily; RandomizedDelaySec=infinity");
    let result = sandbox.finish(&["check", "a.timer"]);
    assert!(
        result.code == 1 && result.stderr.contains("can never fire"),
        "{result:?}"
    );
}

#[test]
fn a_timers_service_is_checked_and_keys_without_effect_are_named() {
    let lines = "ExecStart=no-such-program\nPrivateTmp=yes\nCPUQuota=5%\n[Unit]\nAfter=b.target";
    let sandbox = Sandbox::with_job("OnCalendar=daily", lines);
    sandbox.write("a.timer.d/1.conf", "[Unit]\nWants=b.target");
    for path in [".", "a.timer"] {
        let result = sandbox.finish(&["check", path]);
        let named = [
            "`Wants=b.target`",
            "`CPUQuota=`",
            "`After=`",
            "`PrivateTmp=`",
            "no-such-program",
        ];
        assert!(
            result.code == 0 && named.iter().all(|key| result.stderr.contains(key)),
            "{result:?}"
        );
    }
    sandbox.write_service("a.service", "ExecStart=echo 'a");
    for path in [".", "a.timer", "a.service"] {
        let result = sandbox.finish(&["check", path]);
        assert!(
            result.code == 1 && result.stderr.contains("a.service:3: error"),
            "{result:?}"
        );
    }
}

#[test]
fn a_missing_service_fails_a_folder_but_not_a_lone_timer() {
    let sandbox = Sandbox::with_unit("OnCalendar=daily");
    for (path, code) in [(".", 1), ("a.timer", 0)] {
        let result = sandbox.finish(&["check", "--strict", path]);
        assert!(
            result.code == code && result.stderr.contains("a.service"),
            "{result:?}"
        );
    }
}

#[test]
fn a_templates_service_is_checked_without_its_instance() {
    let sandbox = Sandbox::new();
    sandbox.write_unit("a@.timer", "OnCalendar=daily");
    for (line, code) in [("", 0), ("Nice=x", 1)] {
        sandbox.write_service(
            "a@.service",
            &format!("User=%i\nStateDirectory=%i\nExecStart=/opt/%i\n{line}"),
        );
        for path in ["a@.timer", "a@.service"] {
            assert_eq!(
                sandbox.finish(&["check", "--strict", path]).code,
                code,
                "{path}"
            );
        }
    }
}
