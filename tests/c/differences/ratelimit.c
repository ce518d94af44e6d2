/* A rate limit always ends, and its end never fails the loop. */

#include "harness.h"

#define SHORT (20 * MSEC)

static Source *limit_then_turn_off_and_on(void) {
    Source *io = add_busy_socket("s", 0);
    exhaust(io, SHORT);
    turn(io, SD_EVENT_OFF);
    step(1);
    return turn(io, SD_EVENT_ON);
}

SCENARIO(a_limited_source_turned_off_and_on_wakes_the_loop) {
    await(limit_then_turn_off_and_on());
    EXPECT_TEXT(ran(), "s");
}

SCENARIO(a_far_timer_does_not_keep_a_source_limited) {
    MUST(sd_event_add_time_relative(loop, NULL, CLOCK_BOOTTIME, HOUR, 0, NULL, NULL));
    Source *io = limit_then_turn_off_and_on();
    sleep_for(SHORT);
    step(1);
    EXPECT(sd_event_source_is_ratelimited(io), false);
}

static Source *limit_and_lose_the_fd(void) {
    Source *limited = add_busy_socket("l", 0);
    exhaust(limited, SHORT);
    int fd = sd_event_source_get_io_fd(limited);
    take(fd);
    probe(add_fd("n", 0, fd, EPOLLIN))->reads = true;
    sleep_for(SHORT);
    return limited;
}

SCENARIO(a_limited_source_whose_fd_was_taken_turns_off) {
    Source *limited = limit_and_lose_the_fd();
    drain();
    EXPECT(mode_of(limited), SD_EVENT_OFF);
    feed(limited);
    drain();
    EXPECT_TEXT(ran(), "n");
}

SCENARIO(a_limited_source_that_turns_off_hides_no_other_work) {
    limit_and_lose_the_fd();
    add_fed_socket("o", 1);
    EXPECT(sd_event_run(loop, 0), 1);
    EXPECT_TEXT(ran(), "o");
}

SCENARIO(a_limited_source_whose_fd_was_taken_counts_as_failed) {
    int code;
    MUST(sd_event_source_set_exit_on_failure(limit_and_lose_the_fd(), true));
    EXPECT(sd_event_loop(loop), -EEXIST);
    EXPECT(sd_event_get_exit_code(loop, &code), 0);
}
