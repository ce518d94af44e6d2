//! Habits get the right spelling.

use sdevent_timer_unit::TimerUnit;

#[track_caller]
fn assert_hints(cases: &[(&str, &str)]) {
    for (line, hint) in cases {
        let error = TimerUnit::parse("a.timer", &format!("[Timer]\n{line}")).unwrap_err();
        assert!(error.to_string().ends_with(hint), "{line}: {error}");
    }
}

#[test]
fn a_cron_line_is_translated() {
    assert_hints(&[
        ("OnCalendar=0 3 * * *", "write `OnCalendar=*-*-* 03:00:00`"),
        ("OnCalendar=\"*/5 * * * *\"", "`OnCalendar=*-*-* *:00/5:00`"),
        (
            "OnCalendar=30 9-17/2 * * 1-5",
            "`OnCalendar=Mon..Fri *-*-* 09..17/2:30:00`",
        ),
        (
            "OnCalendar=0 0 */2 JAN,jul *",
            "`OnCalendar=*-01,07-01/2 00:00:00`",
        ),
        (
            "OnCalendar=0 0 * * 0,6 /bin/job # why",
            "`OnCalendar=Sat,Sun *-*-* 00:00:00`",
        ),
        (
            "OnCalendar=0 0 * * fri-sun",
            "`OnCalendar=Fri..Sun *-*-* 00:00:00`",
        ),
        ("OnCalendar=@daily", "`OnCalendar=daily`"),
        ("OnCalendar=@weekly", "`OnCalendar=Sun 00:00`"),
        ("OnCalendar=@reboot", "`OnBootSec=0`"),
        (
            "15 4 * * 7 root /bin/job",
            "`OnCalendar=Sun *-*-* 04:15:00`",
        ),
        (
            "15 4 * * 7 /bin/job --level=3",
            "`OnCalendar=Sun *-*-* 04:15:00`",
        ),
    ]);
}

#[test]
fn crons_either_day_rule_takes_two_lines() {
    let both = "`OnCalendar=*-*-13 00:00:00` and `OnCalendar=Fri *-*-* 00:00:00`";
    assert_hints(&[("OnCalendar=0 0 13 * 5", both)]);
}

#[test]
fn a_cron_line_with_seconds_or_a_bad_field_is_not_mistranslated() {
    let form = "weekdays, year-month-day, hour:minute:second";
    assert_hints(&[
        ("OnCalendar=0 5 3 * * *", form),
        ("OnCalendar=*/90 * * * *", form),
    ]);
}

#[test]
fn cron_habits_are_recognised_in_a_time_span() {
    assert_hints(&[
        ("OnUnitActiveSec=0 3 * * *", "`OnCalendar=*-*-* 03:00:00`"),
        ("OnUnitActiveSec=*/5", "`OnUnitActiveSec=5min`"),
    ]);
}

#[test]
fn a_percent_sign_does_not_hide_the_habit() {
    assert_hints(&[
        ("OnCalendar=daily # 100% sure", "write just `daily`"),
        ("OnBootSec=1h # 5% of a day", "write just `1h`"),
        ("OnCalendar=@daily date +%F", "`OnCalendar=daily`"),
    ]);
}

#[test]
fn no_spelling_is_offered_that_would_mean_something_else() {
    assert_hints(&[
        ("OnCalendar=hourly/2", "is no weekday"),
        ("OnCalendar=infinity", "is no weekday"),
        ("OnCalendar=*/0", "times `HOUR:MINUTE`"),
    ]);
}

#[test]
fn a_starred_step_gets_its_start() {
    assert_hints(&[
        ("OnCalendar=*:*/5", "write `*:0/5`"),
        ("OnCalendar=*-*-*/2 */6:00", "write `*-*-1/2 0/6:00`"),
        (
            "OnCalendar=*/5",
            "`OnCalendar=*:0/5`, or `OnActiveSec=5min` and `OnUnitActiveSec=5min`",
        ),
    ]);
}

#[test]
fn an_interval_and_a_calendar_time_are_told_apart() {
    let five = "`OnCalendar=*:0/5`, or `OnActiveSec=5min` and `OnUnitActiveSec=5min`";
    assert_hints(&[
        ("OnCalendar=5 minutes", five),
        ("OnCalendar=every 5 mins", five),
        (
            "OnCalendar=7min",
            "every 7min, write `OnActiveSec=7min` and `OnUnitActiveSec=7min`",
        ),
        ("OnUnitActiveSec=daily", "write `OnCalendar=daily`"),
    ]);
}

#[test]
fn a_trailing_comment_or_quotes_are_pointed_out() {
    assert_hints(&[
        (
            "OnCalendar=daily # at midnight",
            "a line of its own, so write just `daily`",
        ),
        (
            "OnBootSec=5min ; later",
            "a line of its own, so write just `5min`",
        ),
        (
            "Persistent=true # catch up",
            "a line of its own, so write just `true`",
        ),
        ("Unit=a.service #", "write just `a.service`"),
        ("OnCalendar=\"Mon 03:00\"", "; write just `Mon 03:00`"),
    ]);
}

#[test]
fn everyday_spellings_are_respelt() {
    assert_hints(&[
        ("OnCalendar=Fri..Mon", "write `Mon,Fri..Sun`"),
        ("OnCalendar=Mon, Wed 9:00", "write `Mon,Wed 9:00`"),
        ("OnCalendar=weekdays at 3:30 pm", "write `Mon..Fri 15:30`"),
        ("OnCalendar=daily 12am", "write `00:00`"),
        ("OnCalendar=Sundays 9-17:00", "write `Sunday 9..17:00`"),
        ("OnCalendar=Sat Sun", "write `Sat,Sun`"),
        ("OnCalendar=3:00 on Mon and Fri", "write `Mon,Fri 3:00`"),
        ("OnCalendar=OnCalendar=daily", "write `daily`"),
        ("OnCalendar=dayly", "write `daily`"),
        ("OnCalendar=24:00", "write `00:00`"),
        (
            "OnCalendar=2030-01-01T03:00:00Z",
            "write `2030-01-01 03:00:00 UTC`",
        ),
        ("OnCalendar=3:00 europe/berlin", "write `Europe/Berlin`"),
        ("OnBootSec=1 Hour, 5 mins", "write `1h 5min`"),
        ("OnBootSec=1,5h", "write `1h 30min`"),
        ("OnBootSec=PT5M", "write `5min`"),
        ("Persistent=enabled", "write `yes` or `no`"),
        ("Unit=backup", "such as `backup.service`"),
        ("OnCalendar: daily", "write `OnCalendar=daily`"),
    ]);
}
