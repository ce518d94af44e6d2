/* Ending the loop: on request, through exit sources, and when idle. */

#include "harness.h"

SCENARIO(exit_only_records_a_code_and_the_last_one_wins) {
    SHOW_OUT(int, sd_event_get_exit_code(loop, &out));
    SHOW(sd_event_exit(loop, 3));
    SHOW(sd_event_exit(loop, 4));
    show_state();
    SHOW_OUT(int, sd_event_get_exit_code(loop, &out));
    SHOW(sd_event_get_exit_code(loop, NULL));
    SHOW(sd_event_loop(loop));
    show_state();
}

SCENARIO(the_loop_returns_a_negative_code_too) {
    MUST(sd_event_exit(loop, -EPIPE));
    SHOW(sd_event_loop(loop));
}

static void exit_with_9(Source *source) {
    SHOW(sd_event_exit(sd_event_source_get_event(source), 9));
}

SCENARIO(an_exit_handler_can_change_the_code) {
    with_action(add_exit("exit", 0), exit_with_9);
    MUST(sd_event_exit(loop, 1));
    SHOW(sd_event_loop(loop));
}

SCENARIO(an_exiting_loop_neither_prepares_nor_polls) {
    Source *io = add_fed_socket("io", -1);
    MUST(sd_event_source_set_prepare(io, on_prepare));
    add_defer("defer", -2);
    add_exit("exit", 0);
    MUST(sd_event_exit(loop, 0));
    SHOW(sd_event_prepare(loop));
    show_state();
    show_source(io);
    SHOW(sd_event_dispatch(loop));
    show_state();
    SHOW(sd_event_prepare(loop));
    SHOW(sd_event_dispatch(loop));
    show_state();
}

SCENARIO(exit_between_wait_and_dispatch_overrides_the_pending_source) {
    add_defer("defer", 0);
    poll_loop();
    MUST(sd_event_exit(loop, 0));
    SHOW(sd_event_dispatch(loop));
    show_state();
}

SCENARIO(the_run_that_finishes_the_loop_returns_1) {
    MUST(sd_event_exit(loop, 0));
    SHOW(sd_event_run(loop, NEVER));
    show_state();
}

SCENARIO(disabling_on_a_finished_loop_changes_nothing) {
    Source *io = add_socket("io", 0);
    MUST(sd_event_exit(loop, 0));
    MUST(sd_event_loop(loop));
    SHOW(sd_event_source_set_enabled(io, SD_EVENT_OFF));
    show_source(io);
}

static void add_urgent_exit(Source *source) {
    (void) source;
    add_exit("latecomer", -5);
}

SCENARIO(exit_sources_run_by_priority_and_posts_do_not) {
    add_exit("last", 3);
    with_action(add_exit("first", 1), add_urgent_exit);
    turn(add_exit("off", 0), SD_EVENT_OFF);
    with_result(add_exit("failing", 2), -EIO);
    add_post("post", -10);
    drain();
    MUST(sd_event_exit(loop, 5));
    SHOW(sd_event_loop(loop));
}

static void stop_at_third_run(Source *source) {
    if (probe(source)->runs == 3)
        turn(source, SD_EVENT_OFF);
}

SCENARIO(an_exit_source_left_on_repeats_until_turned_off) {
    with_action(turn(add_exit("repeating", 1), SD_EVENT_ON), stop_at_third_run);
    add_exit("later", 2);
    MUST(sd_event_exit(loop, 0));
    SHOW(sd_event_loop(loop));
}

SCENARIO(the_exit_on_idle_setter_returns_the_new_value) {
    SHOW(sd_event_get_exit_on_idle(loop));
    SHOW(sd_event_set_exit_on_idle(loop, 7));
    SHOW(sd_event_set_exit_on_idle(loop, 1));
    SHOW(sd_event_get_exit_on_idle(loop));
    SHOW(sd_event_set_exit_on_idle(loop, 0));
    SHOW(sd_event_set_exit_on_idle(loop, 0));
    SHOW(sd_event_run(loop, 0));
}

SCENARIO(an_idle_loop_exits_once_its_work_and_posts_have_run) {
    MUST(sd_event_set_exit_on_idle(loop, true));
    add_defer("defer", 1);
    MUST(sd_event_source_set_prepare(add_post("post", 2), on_prepare));
    add_exit("exit", 3);
    turn(add_socket("off", 4), SD_EVENT_OFF);
    SHOW(sd_event_loop(loop));
    SHOW_OUT(uint64_t, sd_event_get_iteration(loop, &out));
}

SCENARIO(idleness_keeps_a_requested_code) {
    MUST(sd_event_set_exit_on_idle(loop, true));
    MUST(sd_event_exit(loop, 6));
    SHOW(sd_event_loop(loop));
}

static void show_whether_it_stays(void) {
    MUST(sd_event_set_exit_on_idle(loop, true));
    step(1);
    show_state();
}

SCENARIO(a_timer_set_to_never_keeps_an_idle_loop_alive) {
    add_timer("never", 0, NEVER);
    show_whether_it_stays();
}

SCENARIO(a_limited_source_keeps_an_idle_loop_alive) {
    exhaust(add_busy_socket("limited", 0), HOUR);
    show_whether_it_stays();
}

SCENARIO(signal_exit_keeps_an_idle_loop_alive) {
    MUST(sd_event_set_signal_exit(loop, true));
    show_whether_it_stays();
}

SCENARIO(the_watchdog_does_not_keep_an_idle_loop_alive) {
    setenv("WATCHDOG_USEC", "3600000000", true);
    SHOW(sd_event_set_watchdog(loop, true));
    show_whether_it_stays();
}
