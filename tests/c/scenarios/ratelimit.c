/* Rate limits. A window is an hour where it must stay open, and short where it must close. */

#include "harness.h"

#define SHORT (20 * MSEC)

static void show_limit(Source *source) {
    uint64_t interval = 0;
    SHOW_OUT(unsigned, sd_event_source_get_ratelimit(source, &interval, &out));
    SHOW(interval);
}

SCENARIO(a_zero_interval_or_burst_means_no_limit) {
    Source *io = add_busy_socket("io", 0);
    show_limit(io);
    SHOW(sd_event_source_set_ratelimit(io, HOUR, 2));
    show_limit(io);
    SHOW(sd_event_source_set_ratelimit(io, HOUR, 0));
    show_limit(io);
    SHOW(sd_event_source_set_ratelimit(io, 0, 1));
    show_limit(io);
    step(3);
}

SCENARIO(the_dispatch_after_the_burst_limits_instead_of_running) {
    Source *io = add_busy_socket("io", 1);
    add_post("post", 0);
    MUST(sd_event_source_set_ratelimit(io, HOUR, 2));
    step(4);
    show_source(io);
    SHOW(sd_event_run(loop, 0));
    show_source(io);
    SHOW(sleeps());
}

SCENARIO(timers_defers_signals_and_files_can_be_limited) {
    Source *sources[] = {
        turn(add_timer("timer", 1, 0), SD_EVENT_ON),
        turn(add_defer("defer", 2), SD_EVENT_ON),
        add_signal("signal", 3, SIGRTMIN),
        add_inotify("inotify", 4, ".", IN_CREATE),
    };
    for (size_t i = 0; i < LENGTH(sources); i++)
        MUST(sd_event_source_set_ratelimit(sources[i], HOUR, 1));
    for (int value = 1; value <= 2; value++)
        MUST(sigqueue(getpid(), SIGRTMIN, (union sigval) {.sival_int = value}));
    touch("one");
    touch("two");
    drain();
    for (size_t i = 0; i < LENGTH(sources); i++) {
        show_source(sources[i]);
        SHOW(sd_event_source_leave_ratelimit(sources[i]));
        drain();
    }
}

SCENARIO(runs_further_apart_than_the_interval_are_never_limited) {
    Source *io = add_busy_socket("io", 0);
    MUST(sd_event_source_set_ratelimit(io, MSEC, 1));
    for (int i = 0; i < 3; i++) {
        step(1);
        sleep_for(2 * MSEC);
    }
    show_source(io);
}

SCENARIO(an_endless_interval_is_valid) {
    Source *io = add_busy_socket("io", 0);
    exhaust(io, NEVER);
    SHOW(sleeps());
    show_source(io);
}

SCENARIO(a_limited_oneshot_stays_unspent) {
    Source *defer = add_defer("defer", 0);
    MUST(sd_event_source_set_ratelimit(defer, HOUR, 1));
    step(1);
    turn(defer, SD_EVENT_ONESHOT);
    drain();
    show_source(defer);
    MUST(sd_event_source_leave_ratelimit(defer));
    drain();
}

SCENARIO(a_limited_sources_event_is_delivered_later_even_if_stale) {
    Source *io = add_busy_socket("io", 0);
    exhaust(io, SHORT);
    take(sd_event_source_get_io_fd(io));
    await(io);
    drain();
}

SCENARIO(a_limit_ends_inside_wait_no_sooner_than_its_window) {
    Source *io = add_busy_socket("io", 0);
    uint64_t start = clock_now(CLOCK_BOOTTIME);
    SHOW(sd_event_source_set_ratelimit_expire_callback(io, on_expiry));
    exhaust(io, SHORT);
    SHOW(sd_event_prepare(loop));
    SHOW(sd_event_wait(loop, NEVER));
    SHOW(clock_now(CLOCK_BOOTTIME) - start >= SHORT);
    show_source(io);
    SHOW(sd_event_run(loop, 0));
}

SCENARIO(without_a_callback_the_wait_that_ends_a_limit_reports_work) {
    exhaust(add_busy_socket("io", 0), SHORT);
    SHOW(sd_event_run(loop, NEVER));
}

SCENARIO(a_timer_that_came_due_while_limited_runs_in_the_iteration_that_releases_it) {
    Source *timer = turn(add_timer("timer", 0, 0), SD_EVENT_ON);
    exhaust(timer, SHORT);
    MUST(sd_event_source_set_time(timer, 1));
    SHOW(sd_event_run(loop, NEVER));
}

static int add_timer_for_this_moment(Source *source, void *userdata) {
    (void) source, (void) userdata;
    sleep_for(MSEC);
    add_timer("timer", 1, clock_now(CLOCK_MONOTONIC));
    return 0;
}

SCENARIO(time_stands_still_during_an_expiry_callback) {
    Source *io = add_busy_socket("io", 0);
    MUST(sd_event_source_set_ratelimit_expire_callback(io, add_timer_for_this_moment));
    exhaust(io, SHORT);
    SHOW(sd_event_run(loop, NEVER));
    show_source(named("timer"));
}

SCENARIO(a_new_limit_or_leaving_releases_at_once_and_forgets_the_window) {
    Source *io = add_busy_socket("io", 0);
    MUST(sd_event_source_set_ratelimit_expire_callback(io, on_expiry));
    SHOW(sd_event_source_leave_ratelimit(io));
    exhaust(io, HOUR);
    SHOW(sd_event_source_leave_ratelimit(io));
    SHOW(sd_event_source_leave_ratelimit(io));
    drain();
    SHOW(sd_event_source_set_ratelimit(io, HOUR, 2));
    show_source(io);
    drain();
}

SCENARIO(turning_a_limited_source_off_drops_its_event_but_not_its_limit) {
    Source *io = add_busy_socket("io", 0);
    exhaust(io, HOUR);
    show_source(turn(io, SD_EVENT_OFF));
    show_source(turn(io, SD_EVENT_ON));
    drain();
}

SCENARIO(a_later_poll_releases_a_source_that_is_off) {
    Source *io = add_busy_socket("io", 0);
    MUST(sd_event_source_set_ratelimit_expire_callback(io, on_expiry));
    exhaust(io, SHORT);
    turn(io, SD_EVENT_OFF);
    sleep_for(SHORT);
    show_source(io);
    drain();
    show_source(io);
}

static Source *expiring_with_failure(void) {
    Source *io = add_busy_socket("io", 0);
    MUST(sd_event_source_set_ratelimit_expire_callback(io, on_plain));
    exhaust(io, SHORT);
    return with_result(io, -EPIPE);
}

SCENARIO(a_failing_expiry_callback_turns_its_source_off) {
    Source *io = expiring_with_failure();
    SHOW(sd_event_run(loop, NEVER));
    show_source(io);
    drain();
}

SCENARIO(exit_on_failure_covers_the_expiry_callback) {
    MUST(sd_event_source_set_exit_on_failure(expiring_with_failure(), true));
    SHOW(sd_event_loop(loop));
}

SCENARIO(an_expiry_callback_may_drop_its_source) {
    MUST(sd_event_source_set_destroy_callback(with_action(expiring_with_failure(), drop), on_destroy));
    SHOW(sd_event_run(loop, NEVER));
    drain();
}

SCENARIO(exit_on_failure_spares_an_expiry_callback_that_drops_its_source) {
    MUST(sd_event_source_set_exit_on_failure(with_action(expiring_with_failure(), drop), true));
    SHOW(sd_event_run(loop, NEVER));
    SHOW_OUT(int, sd_event_get_exit_code(loop, &out));
}

SCENARIO(a_limit_ends_among_pending_and_disabled_timers) {
    Source *timer = turn(add_timer("limited", 0, 0), SD_EVENT_ON);
    turn(add_timer("off", 1, 1), SD_EVENT_OFF);
    quietly(turn(add_timer("pending", 2, 1), SD_EVENT_ON));
    exhaust(timer, SHORT);
    await(timer);
}
