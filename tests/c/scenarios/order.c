/* Which source runs next; post sources; prepare callbacks. */

#include "harness.h"

SCENARIO(the_lowest_priority_number_runs_first_whatever_the_kind) {
    add_defer("defer", INT64_MAX);
    add_timer("timer", SD_EVENT_PRIORITY_IDLE, 0);
    add_fed_socket("io", SD_EVENT_PRIORITY_NORMAL);
    add_child("child", SD_EVENT_PRIORITY_IMPORTANT, spawn_zombie(0), WEXITED);
    add_signal("signal", INT64_MIN, SIGUSR1);
    add_inotify("inotify", 1, ".", IN_CREATE);
    MUST(kill(getpid(), SIGUSR1));
    touch("file");
    drain();
}

SCENARIO(a_busy_source_starves_higher_numbers) {
    Source *busy = add_busy_socket("busy", 1);
    add_defer("starved", 2);
    step(4);
    turn(busy, SD_EVENT_OFF);
    drain();
}

static void feed_urgent(Source *source) {
    (void) source;
    feed(named("urgent"));
}

SCENARIO(an_urgent_fd_interrupts_a_crowd_of_equals) {
    add_socket("urgent", -1);
    for (int i = 0; i < 3; i++)
        with_action(add_fed_socket("equal", 0), feed_urgent);
    drain();
}

static void raise_urgent_events(Source *source) {
    (void) source;
    MUST(sd_event_source_set_time(turn(named("timer"), SD_EVENT_ONESHOT), clock_now(CLOCK_MONOTONIC)));
    MUST(kill(getpid(), SIGUSR1));
    MUST(chmod(".", 0700));
}

SCENARIO(urgent_timers_signals_and_files_interrupt_a_crowd_of_equals) {
    add_timer("timer", -3, NEVER);
    add_signal("signal", -2, SIGUSR1);
    add_inotify("inotify", -1, ".", IN_ATTRIB);
    for (int i = 0; i < 3; i++)
        with_action(add_defer("equal", 0), raise_urgent_events);
    drain();
}

SCENARIO(among_equals_the_one_pending_longest_runs_first) {
    Source *blocker = turn(add_defer("blocker", -1), SD_EVENT_ON);
    Source *sockets[] = {add_socket("a", 0), add_socket("b", 0), add_socket("c", 0)};
    for (size_t i = LENGTH(sockets); i-- > 0;) {
        feed(sockets[i]);
        step(1);
    }
    turn(blocker, SD_EVENT_OFF);
    drain();
}

SCENARIO(a_defer_added_between_iterations_precedes_fresh_events) {
    add_fed_socket("io", 0);
    add_defer("defer", 0);
    drain();
}

SCENARIO(defers_left_on_take_turns) {
    Source *defers[] = {add_defer("a", 0), add_defer("b", 0), add_defer("c", 0)};
    for (size_t i = 0; i < LENGTH(defers); i++)
        quietly(turn(defers[i], SD_EVENT_ON));
    for (int round = 0; round < 3; round++) {
        step(3);
        say("runs: %u, %u, %u", probe(defers[0])->runs, probe(defers[1])->runs, probe(defers[2])->runs);
    }
}

static void rearm(Source *source) {
    turn(source, SD_EVENT_ONESHOT);
}

SCENARIO(no_busy_source_starves_its_equals) {
    Source *busy[] = {
        add_busy_socket("fd", 0),
        turn(add_timer("timer", 0, 0), SD_EVENT_ON),
        turn(add_defer("defer", 0), SD_EVENT_ON),
        with_action(add_defer("re-arming defer", 0), rearm),
        with_action(add_timer("re-arming timer", 0, 0), rearm),
    };
    for (size_t i = 0; i < LENGTH(busy); i++)
        quietly(busy[i]);
    step(50);
    for (size_t i = 0; i < LENGTH(busy); i++)
        say("%s had its turns: %d", probe(busy[i])->name, probe(busy[i])->runs >= 5);
}

static void add_three_defers(void) {
    for (int priority = 1; priority <= 3; priority++)
        add_defer("defer", priority);
}

SCENARIO(a_post_queues_behind_more_urgent_work) {
    add_post("post", 9);
    drain();
    add_three_defers();
    drain();
}

SCENARIO(an_urgent_post_runs_after_each_handler) {
    add_post("post", 0);
    add_three_defers();
    drain();
}

static void meddle_with_posts(Source *source) {
    (void) source;
    show_source(named("live"));
    show_source(named("enabled"));
    turn(named("enabled"), SD_EVENT_ON);
    show_source(named("enabled"));
    show_source(add_post("added", 3));
    turn(named("disabled"), SD_EVENT_OFF);
}

SCENARIO(posts_are_marked_before_and_after_even_a_failing_handler) {
    add_post("live", 1);
    turn(add_post("enabled", 2), SD_EVENT_OFF);
    add_post("disabled", 4);
    with_result(with_action(add_defer("defer", 0), meddle_with_posts), -EIO);
    drain();
}

SCENARIO(an_exit_handler_marks_posts_too) {
    Source *post = add_post("post", 0);
    add_exit("exit", 1);
    MUST(sd_event_exit(loop, 0));
    step(1);
    show_source(post);
}

static void add_post_when_destroyed(void *userdata) {
    (void) userdata;
    add_post("post", 1);
}

SCENARIO(a_post_added_as_the_running_source_is_destroyed_runs_for_it) {
    MUST(sd_event_source_set_destroy_callback(with_action(add_defer("defer", 0), drop), add_post_when_destroyed));
    drain();
}

SCENARIO(a_oneshot_post_runs_once) {
    turn(add_post("post", 0), SD_EVENT_ONESHOT);
    add_three_defers();
    drain();
}

static Source *prepared(Source *source) {
    MUST(sd_event_source_set_prepare(source, on_prepare));
    return source;
}

SCENARIO(prepare_callbacks_run_for_live_sources_pending_or_not) {
    Source *limited = add_busy_socket("limited", 0);
    exhaust(limited, HOUR);
    prepared(limited);
    prepared(add_defer("pending", 2));
    prepared(add_socket("quiet", 1));
    prepared(turn(add_socket("off", 3), SD_EVENT_OFF));
    step(2);
    SHOW(sd_event_source_set_prepare(named("quiet"), NULL));
    step(1);
}

SCENARIO(the_least_recently_prepared_goes_first) {
    Source *first = prepared(add_socket("first", 1)), *second = prepared(add_socket("second", 2));
    step(1);
    say("a new source jumps the queue once");
    prepared(add_socket("third", 3));
    step(2);
    say("so does one that was off");
    turn(second, SD_EVENT_OFF);
    step(1);
    turn(second, SD_EVENT_ON);
    step(2);
    say("a new priority counts at once");
    MUST(sd_event_source_set_priority(first, 4));
    step(1);
}

static int add_and_drop_others(Source *source, void *userdata) {
    on_prepare(source, userdata);
    prepared(add_socket("added", 0));
    drop(named("dropped"));
    return 0;
}

SCENARIO(a_prepare_callback_changes_the_pass_it_runs_in) {
    MUST(sd_event_source_set_prepare(add_socket("meddler", 1), add_and_drop_others));
    prepared(add_socket("dropped", 2));
    prepared(add_socket("kept", 3));
    step(1);
}

static int add_work(Source *source, void *userdata) {
    on_prepare(source, userdata);
    add_defer("work", 0);
    return 0;
}

SCENARIO(work_added_by_a_prepare_callback_is_pending_at_once) {
    MUST(sd_event_source_set_prepare(add_socket("io", 1), add_work));
    SHOW(sd_event_prepare(loop));
    SHOW(sd_event_dispatch(loop));
}
