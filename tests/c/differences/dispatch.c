/* The order among equal priorities, and what shows of the polls that the loop skips. */

#include "harness.h"

static const char *const letters[] = {"a", "b", "c", "d", "e", "f"};

SCENARIO(equal_defers_run_in_the_order_they_were_added) {
    for (size_t i = 0; i < LENGTH(letters); i++)
        add_defer(letters[i], 0);
    drain();
    EXPECT_TEXT(ran(), "abcdef");
}

SCENARIO(equal_exit_sources_run_in_the_order_they_were_added) {
    for (size_t i = 0; i < LENGTH(letters); i++)
        add_exit(letters[i], 0);
    MUST(sd_event_exit(loop, 0));
    MUST(sd_event_loop(loop));
    EXPECT_TEXT(ran(), "abcdef");
}

SCENARIO(equal_fds_run_in_the_order_they_became_ready) {
    for (size_t i = 0; i < LENGTH(letters); i++)
        add_socket(letters[i], 0);
    for (size_t i = LENGTH(letters); i-- > 0;)
        feed(named(letters[i]));
    drain();
    EXPECT_TEXT(ran(), "fedcba");
}

SCENARIO(equal_timers_run_by_deadline_and_then_by_creation) {
    const uint64_t deadlines[] = {3, 1, 2, 1, 3, 2};
    for (size_t i = 0; i < LENGTH(letters); i++)
        add_timer(letters[i], 0, deadlines[i]);
    drain();
    EXPECT_TEXT(ran(), "bdcfae");
}

SCENARIO(replies_beat_their_timeouts) {
    for (int i = 0; i < 3; i++) {
        add_timer("t", 0, 1);
        add_fed_socket("r", 0);
    }
    drain();
    EXPECT_TEXT(ran(), "rrrttt");
}

SCENARIO(no_source_runs_twice_while_an_equal_waits) {
    turn(add_defer("d", 0), SD_EVENT_ON);
    add_busy_socket("s", 0);
    step(8);
    const char *order = ran();
    EXPECT(strstr(order + 1, "dd") || strstr(order, "ss"), false);
}

SCENARIO(an_event_during_a_batch_becomes_pending_after_it) {
    Source *late = add_socket("z", 0);
    for (size_t i = 0; i < 3; i++)
        add_defer(letters[i], 0);
    step(1);
    feed(late);
    step(1);
    EXPECT(sd_event_source_get_pending(late), 0);
    drain();
    EXPECT_TEXT(ran(), "abcz");
}

SCENARIO(revents_that_arrive_during_a_batch_come_with_the_next_poll) {
    Pair pair = socket_pair();
    uint32_t revents;
    add_defer("a", 0);
    add_defer("b", 0);
    Source *io = add_fd("z", 0, pair.near, EPOLLIN | EPOLLOUT);
    step(1);
    put(pair.far, "x");
    step(1);
    MUST(sd_event_source_get_io_revents(io, &revents));
    EXPECT(revents, EPOLLOUT);
    step(1);
    poll_loop();
    MUST(sd_event_source_get_io_revents(io, &revents));
    EXPECT(revents, EPOLLIN | EPOLLOUT);
}

SCENARIO(now_is_read_when_an_iteration_first_needs_it) {
    uint64_t first, second;
    step(1);
    sleep_for(MSEC);
    uint64_t before = clock_now(CLOCK_MONOTONIC);
    EXPECT(sd_event_now(loop, CLOCK_MONOTONIC, &first), 0);
    sleep_for(MSEC);
    EXPECT(sd_event_now(loop, CLOCK_MONOTONIC, &second), 0);
    EXPECT(first >= before && second == first, true);
}

static void feed_b_then_a_and_defer(Source *a) {
    feed(named("B"));
    feed(with_action(a, NULL));
    quietly(add_defer("defer", 0));
    quietly(add_defer("defer", 0));
}

static const char *order_with_b_at(int64_t priority) {
    add_socket("B", priority);
    with_action(add_fed_socket("A", 0), feed_b_then_a_and_defer);
    drain();
    drop_all();
    return ran();
}

/* The example in the porting guide. */
SCENARIO(a_priority_settles_an_order_that_upstream_has_by_accident) {
    EXPECT_TEXT(order_with_b_at(-1), "ABA");
    EXPECT_TEXT(order_with_b_at(0), "AAB");
}
