/* What a forked copy can do with its parent's loop. The tables in arguments.c try every call there. */

#include "harness.h"

static void take_and_drop_references(void) {
    SHOW(sd_event_ref(loop) == NULL);
    SHOW(sd_event_unref(loop) == NULL);
    SHOW(count_fds("[eventpoll]") > 0);
}

SCENARIO(a_forked_copy_can_neither_hold_nor_free_the_loop) {
    SHOW(in_fork(take_and_drop_references));
}

static void drop_everything(void) {
    SHOW_OUT_TEXT(sd_event_source_get_description(named("signal"), &out));
    drop_all();
    sd_event_unref(loop);
}

SCENARIO(a_forked_copy_frees_sources_without_disturbing_the_parent) {
    pid_t pid = spawn_sleeper();
    MUST(mkfifo("fifo", 0600));
    setenv("MEMORY_PRESSURE_WATCH", absolute("fifo"), true);
    Source *sources[] = {
        add_socket("io", 1),
        add_signal("signal", 2, SIGUSR1),
        add_inotify("inotify", 3, ".", IN_CREATE),
        add_child("child", 4, pid, WEXITED),
        add_memory_pressure("pressure", 5),
        add_timer("timer", 6, clock_now(CLOCK_MONOTONIC) + HOUR),
    };
    add_signal("another signal", 2, SIGUSR2);
    for (size_t i = 0; i < LENGTH(sources); i++)
        MUST(sd_event_source_set_destroy_callback(sources[i], on_destroy));
    MUST(sd_event_source_set_child_process_own(named("child"), true));
    /* From here on the timer must be armed between iterations too. */
    MUST(sd_event_get_fd(loop));
    step(1);

    SHOW(in_fork(drop_everything));
    SHOW(wakes_between(CLOCK_MONOTONIC, 0, NEVER));
    feed(named("io"));
    MUST(kill(getpid(), SIGUSR1));
    touch("file");
    write_file("fifo", "x");
    drain();
    MUST(kill(pid, SIGTERM));
    await(named("child"));
}

static void ask_for_the_default(void) {
    sd_event *inherited = loop;
    SHOW(sd_event_default(NULL));
    SHOW(sd_event_default(&inherited));
    SHOW(inherited == NULL);
    SHOW(sd_event_get_state(SD_EVENT_DEFAULT));
}

SCENARIO(an_inherited_default_loop_is_null) {
    sd_event_unref(loop);
    MUST(sd_event_default(&loop));
    SHOW(in_fork(ask_for_the_default));
}

static void run_a_new_loop(void) {
    SHOW(sd_event_new(&loop));
    add_fed_socket("io", 1);
    add_timer("timer", 2, 0);
    drain();
}

SCENARIO(a_forked_copy_can_make_new_loops) {
    SHOW(in_fork(run_a_new_loop));
}

static pid_t forked;

static void fork_here(Source *source) {
    (void) source;
    forked = MUST(fork());
}

SCENARIO(a_copy_forked_by_a_handler_leaves_the_loop_with_an_error) {
    with_action(add_fed_socket("forking", 0), fork_here);
    step(1);
    if (forked == 0) {
        SHOW(sd_event_run(loop, 0));
        _exit(EXIT_SUCCESS);
    }
    MUST(waitpid(forked, NULL, 0));
    feed(with_action(named("forking"), NULL));
    drain();
}
