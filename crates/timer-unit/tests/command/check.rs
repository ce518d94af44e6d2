//! `sdevent-timer check`.

use crate::sandbox::Sandbox;

#[test]
fn every_file_is_reported_and_any_error_fails() {
    let sandbox = Sandbox::with_unit("OnCalendar=daily # nightly");
    sandbox.write_unit("b.timer", "OnCalendar=*-04-31");
    sandbox.write_unit("c.timer", "OnCalendar=daily");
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
