/* Timers. Their handler also checks that it gets the configured time, and not before that time. */

#include <sys/timerfd.h>

#include "harness.h"

static uint64_t time_of(Source *timer) {
    uint64_t time;
    MUST(sd_event_source_get_time(timer, &time));
    return time;
}

SCENARIO(accuracy_0_means_a_quarter_second) {
    MUST(sd_event_add_time(loop, &new_probe("timer")->source, CLOCK_BOOTTIME, 77, 0, on_time, NULL));
    Source *timer = named("timer");
    SHOW_OUT(uint64_t, sd_event_source_get_time(timer, &out));
    SHOW_OUT(clockid_t, sd_event_source_get_time_clock(timer, &out));
    SHOW_OUT(uint64_t, sd_event_source_get_time_accuracy(timer, &out));
    SHOW(sd_event_source_set_time_accuracy(timer, NEVER - 1));
    SHOW_OUT(uint64_t, sd_event_source_get_time_accuracy(timer, &out));
    SHOW(sd_event_source_set_time_accuracy(timer, 0));
    SHOW_OUT(uint64_t, sd_event_source_get_time_accuracy(timer, &out));
}

SCENARIO(time_0_is_due_and_the_largest_times_never_come) {
    add_timer("zero", 1, 0);
    add_timer("never", 2, NEVER);
    add_timer("almost never", 3, NEVER - 1);
    SHOW(sd_event_run(loop, NEVER));
    SHOW(sleeps());
}

SCENARIO(setting_the_time_does_not_enable) {
    Source *timer = add_timer("timer", 0, 0);
    drain();
    SHOW(sd_event_source_set_time(timer, 1));
    show_source(timer);
    drain();
}

SCENARIO(an_overdue_timer_left_on_fires_again_and_again) {
    Source *timer = turn(add_timer("timer", 0, 1), SD_EVENT_ON);
    for (int i = 0; i < 3; i++)
        SHOW(sd_event_run(loop, NEVER));
    MUST(sd_event_source_set_time(timer, NEVER));
    drain();
}

SCENARIO(each_clock_wakes_the_loop) {
    const clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME};
    for (size_t i = 0; i < LENGTH(clocks); i++) {
        Probe *timer = new_probe("timer");
        SHOW(sd_event_add_time_relative(loop, &timer->source, clocks[i], 3 * MSEC, 1, on_time, timer));
        SHOW(sd_event_run(loop, NEVER));
    }
}

SCENARIO(a_timer_follows_its_latest_time) {
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    Source *postponed = add_timer("postponed", 1, now + MSEC), *advanced = add_timer("advanced", 2, now + HOUR);
    MUST(sd_event_source_set_time(postponed, now + HOUR));
    MUST(sd_event_source_set_time(advanced, now + 5 * MSEC));
    SHOW(sd_event_run(loop, NEVER));
    drain();
}

SCENARIO(relative_times_start_from_the_iterations_time) {
    uint64_t now;
    step(1);
    MUST(sd_event_now(loop, CLOCK_MONOTONIC, &now));
    sleep_for(2 * MSEC);
    MUST(sd_event_add_time_relative(loop, &new_probe("timer")->source, CLOCK_MONOTONIC, 123, 0, on_time, NULL));
    Source *timer = named("timer");
    SHOW(time_of(timer) - now);
    SHOW(sd_event_source_set_time_relative(timer, 456));
    SHOW(time_of(timer) - now);
}

SCENARIO(a_relative_time_may_not_overflow) {
    uint64_t now;
    Source *timer = add_timer("timer", 0, NEVER);
    step(1);
    MUST(sd_event_now(loop, CLOCK_MONOTONIC, &now));
    SHOW(sd_event_source_set_time_relative(timer, NEVER - now));
    SHOW(sd_event_source_set_time_relative(timer, NEVER - now - 1));
    SHOW(NEVER - time_of(timer));
    SHOW(sd_event_source_set_time_relative(timer, NEVER));
    SHOW(NEVER - time_of(timer));
    SHOW(sd_event_add_time_relative(loop, NULL, CLOCK_MONOTONIC, NEVER - now, 0, on_time, NULL));
    SHOW(sd_event_add_time_relative(loop, NULL, CLOCK_MONOTONIC, NEVER - now - 1, 0, on_time, NULL));
}

/* It depends on whether the machine has a real-time clock, and the process CAP_WAKE_ALARM. */
static int kernels_verdict(clockid_t clock) {
    if (clock_gettime(clock, &(struct timespec) {0}) < 0)
        return -EOPNOTSUPP;
    return timerfd_create(clock, 0) < 0 ? -errno : 0;
}

SCENARIO(alarm_clocks_work_as_far_as_the_kernel_allows) {
    const clockid_t clocks[] = {CLOCK_REALTIME_ALARM, CLOCK_BOOTTIME_ALARM};
    for (size_t i = 0; i < LENGTH(clocks); i++)
        SHOW(sd_event_add_time(loop, NULL, clocks[i], NEVER, 0, on_time, NULL) == kernels_verdict(clocks[i]));
}

SCENARIO(each_clock_has_one_timerfd_which_is_kept) {
    uint64_t later = clock_now(CLOCK_MONOTONIC) + HOUR;
    SHOW(count_fds("[timerfd]"));
    add_timer("first", 1, later);
    add_timer("second", 2, later + HOUR);
    step(1);
    SHOW(count_fds("[timerfd]"));
    MUST(sd_event_add_time_relative(loop, &new_probe("third")->source, CLOCK_REALTIME, HOUR, 0, on_time, NULL));
    step(1);
    drop_all();
    step(1);
    SHOW(count_fds("[timerfd]"));
}

SCENARIO(any_poll_after_its_time_fires_a_timer_whatever_its_accuracy) {
    Source *timer = add_timer("timer", 0, clock_now(CLOCK_MONOTONIC) + MSEC);
    MUST(sd_event_source_set_time_accuracy(timer, HOUR));
    sleep_for(2 * MSEC);
    SHOW(sd_event_run(loop, 0));
}
