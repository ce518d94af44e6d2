/* What all kinds of source share: modes, pending, failure, descriptions and userdata. */

#include <sys/resource.h>

#include "harness.h"

static void show_defaults(Source *source) {
    show_source(source);
    SHOW_OUT_TEXT(sd_event_source_get_description(source, &out));
}

SCENARIO(each_kind_starts_in_its_own_mode_with_its_own_description) {
    MUST(mkfifo("fifo", 0600));
    setenv("MEMORY_PRESSURE_WATCH", absolute("fifo"), true);
    show_defaults(add_socket("io", 0));
    show_defaults(add_timer("time", 0, 0));
    show_defaults(add_signal("signal", 0, SIGUSR1));
    show_defaults(add_signal("realtime signal", 0, SIGRTMIN + 2));
    show_defaults(add_child("child", 0, spawn_sleeper(), WEXITED));
    show_defaults(add_defer("defer", 0));
    show_defaults(add_post("post", 0));
    show_defaults(add_exit("exit", 0));
    show_defaults(add_inotify("inotify", 0, "./fifo", IN_ATTRIB));
    show_defaults(add_inotify("oneshot inotify", 0, ".", IN_ATTRIB | IN_ONESHOT));
    show_defaults(add_memory_pressure("pressure", 0));
}

static void show_exit_code_and_renew(void) {
    SHOW(sd_event_loop(loop));
    sd_event_unref(loop);
    MUST(sd_event_new(&loop));
}

SCENARIO(a_null_handler_exits_with_the_userdata) {
    SHOW(sd_event_add_io(loop, NULL, socket_pair().near, EPOLLOUT, NULL, (void *) 1));
    show_exit_code_and_renew();
    SHOW(sd_event_add_time(loop, NULL, CLOCK_MONOTONIC, 0, 0, NULL, (void *) 2));
    show_exit_code_and_renew();
    SHOW(sd_event_add_signal(loop, NULL, SIGUSR1 | SD_EVENT_SIGNAL_PROCMASK, NULL, (void *) 3));
    MUST(kill(getpid(), SIGUSR1));
    show_exit_code_and_renew();
    SHOW(sd_event_add_child(loop, NULL, spawn_zombie(0), WEXITED, NULL, (void *) 4));
    show_exit_code_and_renew();
    SHOW(sd_event_add_defer(loop, NULL, NULL, (void *) -EPIPE));
    show_exit_code_and_renew();
    SHOW(sd_event_add_post(loop, NULL, NULL, (void *) 6));
    MUST(sd_event_add_defer(loop, NULL, on_plain, new_probe("defer")));
    show_exit_code_and_renew();
    SHOW(sd_event_add_inotify(loop, &new_probe("inotify")->source, ".", IN_CREATE, NULL, (void *) 7));
    touch("file");
    show_exit_code_and_renew();
}

SCENARIO(a_null_handler_exits_with_the_current_userdata) {
    MUST(sd_event_add_defer(loop, &new_probe("defer")->source, NULL, (void *) 1));
    sd_event_source_set_userdata(named("defer"), (void *) 2);
    SHOW(sd_event_loop(loop));
}

SCENARIO(a_handler_finds_its_source_no_longer_pending_and_its_oneshot_spent) {
    with_action(add_fed_socket("on", 1), show_source);
    with_action(turn(add_fed_socket("oneshot", 2), SD_EVENT_ONESHOT), show_source);
    with_action(add_timer("timer", 3, 0), show_source);
    with_action(add_defer("defer", 4), show_source);
    with_action(add_post("post", 5), show_source);
    drain();
}

#define SHOW_EFFECT(source, change)                                                                           \
    do {                                                                                                      \
        turn(source, SD_EVENT_ON);                                                                            \
        step(1);                                                                                              \
        EXPECT(sd_event_source_get_pending(source), 1);                                                       \
        say("%s = %s", #change, result_text(change));                                                         \
        show_source(source);                                                                                  \
    } while (0)

SCENARIO(some_changes_clear_a_pending_event_and_others_keep_it) {
    quietly(turn(add_defer("blocker", -9), SD_EVENT_ON));
    Source *io = add_busy_socket("io", 1), *timer = add_timer("timer", 2, 1);
    SHOW_EFFECT(io, sd_event_source_set_enabled(io, SD_EVENT_OFF));
    SHOW_EFFECT(io, sd_event_source_set_enabled(io, SD_EVENT_ONESHOT));
    SHOW_EFFECT(io, sd_event_source_set_enabled(io, SD_EVENT_ON));
    SHOW_EFFECT(io, sd_event_source_set_priority(io, 3));
    SHOW_EFFECT(io, sd_event_source_set_ratelimit(io, HOUR, 1));
    SHOW_EFFECT(io, sd_event_source_set_io_events(io, EPOLLIN));
    SHOW_EFFECT(io, sd_event_source_set_io_events(io, EPOLLIN | EPOLLPRI));
    SHOW_EFFECT(io, sd_event_source_set_io_events(io, EPOLLIN | EPOLLET));
    SHOW_EFFECT(io, sd_event_source_set_io_events(io, EPOLLIN | EPOLLET));
    SHOW_EFFECT(io, sd_event_source_set_io_fd(io, socket_pair().near));
    SHOW_EFFECT(timer, sd_event_source_set_enabled(timer, SD_EVENT_OFF));
    SHOW_EFFECT(timer, sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT));
    SHOW_EFFECT(timer, sd_event_source_set_time(timer, 1));
    SHOW_EFFECT(timer, sd_event_source_set_time_accuracy(timer, 1));
    SHOW_EFFECT(timer, sd_event_source_set_time_relative(timer, 0));
}

SCENARIO(a_defer_is_pending_even_when_off) {
    Source *defer = turn(add_defer("defer", 0), SD_EVENT_OFF);
    show_source(defer);
    drain();
    turn(defer, SD_EVENT_ONESHOT);
    drain();
    show_source(defer);
}

static void enable_again(Source *source) {
    if (probe(source)->runs < 3)
        turn(source, SD_EVENT_ONESHOT);
}

SCENARIO(a_handler_may_enable_its_spent_oneshot_again) {
    with_action(turn(add_busy_socket("io", 1), SD_EVENT_ONESHOT), enable_again);
    with_action(add_timer("timer", 2, 0), enable_again);
    with_action(add_defer("defer", 3), enable_again);
    drain();
}

SCENARIO(a_source_switched_from_oneshot_to_on_keeps_firing) {
    Source *io = turn(add_busy_socket("io", 0), SD_EVENT_OFF);
    turn(turn(io, SD_EVENT_ONESHOT), SD_EVENT_ON);
    step(3);
}

SCENARIO(a_negative_return_turns_the_source_off_despite_enabling) {
    Source *failing = with_result(with_action(add_defer("failing", 1), enable_again), -EIO);
    Source *positive = with_result(add_fed_socket("positive", 2), 5);
    drain();
    show_source(failing);
    show_source(positive);
    SHOW(sd_event_get_exit_code(loop, NULL));
}

SCENARIO(a_failing_prepare_callback_turns_its_source_off) {
    Source *io = with_result(add_fed_socket("io", 0), -EIO);
    MUST(sd_event_source_set_prepare(io, on_prepare));
    drain();
    show_source(io);
}

SCENARIO(exit_on_failure_makes_a_handlers_error_the_exit_code) {
    Source *io = with_result(add_busy_socket("io", 0), -EPIPE);
    SHOW(sd_event_source_get_exit_on_failure(io));
    SHOW(sd_event_source_set_exit_on_failure(io, 5));
    SHOW(sd_event_source_set_exit_on_failure(io, true));
    SHOW(sd_event_source_get_exit_on_failure(io));
    SHOW(sd_event_loop(loop));
    show_source(io);
}

SCENARIO(exit_on_failure_covers_the_prepare_callback) {
    Source *io = with_result(add_socket("io", 0), -EPIPE);
    MUST(sd_event_source_set_prepare(io, on_prepare));
    MUST(sd_event_source_set_exit_on_failure(io, true));
    SHOW(sd_event_loop(loop));
}

SCENARIO(any_negative_return_becomes_the_exit_code_unchanged) {
    MUST(sd_event_source_set_exit_on_failure(with_result(add_defer("defer", 0), INT32_MIN), true));
    SHOW(sd_event_loop(loop));
}

SCENARIO(a_description_is_copied_and_may_be_any_bytes) {
    Source *defer = add_defer("defer", 0);
    char text[] = "first";
    const char *kept;
    SHOW(sd_event_source_set_description(defer, text));
    SHOW(sd_event_source_set_description(defer, "first"));
    text[0] = 'w';
    SHOW_OUT_TEXT(sd_event_source_get_description(defer, &out));
    SHOW(sd_event_source_set_description(defer, "\xff\xfe"));
    MUST(sd_event_source_get_description(defer, &kept));
    SHOW(sd_event_source_set_description(defer, kept));
    SHOW(strcmp(kept, "\xff\xfe"));
    SHOW(sd_event_source_set_description(defer, ""));
    SHOW_OUT_TEXT(sd_event_source_get_description(defer, &out));
    SHOW(sd_event_source_set_description(defer, NULL));
    SHOW(sd_event_source_set_description(defer, NULL));
    SHOW_OUT_TEXT(sd_event_source_get_description(defer, &out));
}

SCENARIO(handlers_get_the_latest_userdata) {
    Source *defer = add_defer("old", 0);
    Probe *replacement = new_probe("new");
    SHOW(sd_event_source_set_userdata(defer, replacement) == probe(defer));
    SHOW(sd_event_source_get_userdata(defer) == replacement);
    drain();
}

SCENARIO(get_enabled_returns_1_for_oneshot) {
    Source *defer = add_defer("defer", 0);
    SHOW(sd_event_source_get_enabled(defer, NULL));
    SHOW_OUT(int, sd_event_source_get_enabled(defer, &out));
    SHOW_OUT(int, sd_event_source_get_enabled(turn(defer, SD_EVENT_OFF), &out));
}

SCENARIO(every_int64_is_a_priority) {
    SHOW_OUT(int64_t, sd_event_source_get_priority(add_defer("lowest", INT64_MIN), &out));
    SHOW_OUT(int64_t, sd_event_source_get_priority(add_defer("highest", INT64_MAX), &out));
}

SCENARIO(without_free_descriptors_adding_fails_and_the_loop_goes_on) {
    struct rlimit usual;
    pid_t pid = spawn_sleeper();
    add_fed_socket("io", 1);
    add_timer("timer", 2, 0);
    MUST(getrlimit(RLIMIT_NOFILE, &usual));
    MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit) {3, usual.rlim_max}));
    SHOW(sd_event_new(&(sd_event *) {NULL}));
    SHOW(sd_event_add_time(loop, NULL, CLOCK_REALTIME, 0, 0, NULL, NULL));
    SHOW(sd_event_add_signal(loop, NULL, SIGUSR1 | SD_EVENT_SIGNAL_PROCMASK, NULL, NULL));
    SHOW(is_blocked(SIGUSR1));
    SHOW(sd_event_add_child(loop, NULL, pid, WEXITED, NULL, NULL));
    SHOW(sd_event_add_inotify(loop, NULL, ".", IN_CREATE, NULL, NULL));
    drain();
    MUST(setrlimit(RLIMIT_NOFILE, &usual));
}
