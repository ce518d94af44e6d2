/* One signal source never blocks another of its priority. */

#include "harness.h"

static void expect_the_other_to_be_heard(void) {
    ran();
    MUST(kill(getpid(), SIGUSR2));
    drain();
    EXPECT_TEXT(ran(), "b");
    EXPECT(sleeps(), true);
}

static Source *add_two_with_the_first_pending(void) {
    Source *first = add_signal("a", 0, SIGUSR1);
    add_signal("b", 0, SIGUSR2);
    MUST(kill(getpid(), SIGUSR1));
    poll_loop();
    return first;
}

SCENARIO(dropping_a_pending_signal_source_leaves_its_equal_working) {
    drop(add_two_with_the_first_pending());
    MUST(sd_event_dispatch(loop));
    expect_the_other_to_be_heard();
}

SCENARIO(moving_a_pending_signal_source_leaves_its_former_equal_working) {
    MUST(sd_event_source_set_priority(add_two_with_the_first_pending(), 1));
    MUST(sd_event_dispatch(loop));
    EXPECT_TEXT(ran(), "a");
    expect_the_other_to_be_heard();
}

SCENARIO(a_limited_signal_source_leaves_its_equal_working) {
    Source *first = add_two_with_the_first_pending();
    MUST(sd_event_source_set_ratelimit(first, HOUR, 1));
    MUST(sd_event_dispatch(loop));
    MUST(kill(getpid(), SIGUSR1));
    drain();
    EXPECT(sd_event_source_is_ratelimited(first), true);
    expect_the_other_to_be_heard();

    MUST(sd_event_source_leave_ratelimit(first));
    drain();
    EXPECT_TEXT(ran(), "a");
}
