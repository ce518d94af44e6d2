/* References, floating sources and destroy callbacks. */

#include "harness.h"

static Source *mourned(Source *source) {
    MUST(sd_event_source_set_destroy_callback(source, on_destroy));
    return source;
}

/* Leaves the loop with the only reference. */
static Source *floated(Source *source) {
    MUST(sd_event_source_set_floating(source, true));
    drop(source);
    return source;
}

SCENARIO(the_last_reference_frees_a_source) {
    Source *defer = mourned(add_defer("defer", 0));
    SHOW(sd_event_source_ref(defer) == defer);
    SHOW(sd_event_source_unref(defer) == NULL);
    drop(defer);
    drain();
}

SCENARIO(null_references_are_ignored) {
    SHOW(sd_event_ref(NULL) == NULL);
    SHOW(sd_event_unref(NULL) == NULL);
    SHOW(sd_event_source_ref(NULL) == NULL);
    SHOW(sd_event_source_unref(NULL) == NULL);
    SHOW(sd_event_source_disable_unref(NULL) == NULL);
}

SCENARIO(disable_unref_stops_a_source_that_others_still_hold) {
    Source *io = mourned(add_busy_socket("io", 0));
    SHOW(sd_event_source_disable_unref(sd_event_source_ref(io)) == NULL);
    show_source(io);
    drain();
}

SCENARIO(cleanup_helpers_release_at_the_end_of_the_scope) {
    __attribute__((cleanup(sd_event_unrefp))) sd_event *event = sd_event_ref(loop);
    __attribute__((cleanup(sd_event_source_unrefp))) Source *first = NULL;
    __attribute__((cleanup(sd_event_source_disable_unrefp))) Source *second = NULL;
    SHOW(event == loop);
    MUST(sd_event_add_defer(event, &first, on_plain, new_probe("first")));
    MUST(sd_event_add_defer(event, &second, on_plain, new_probe("second")));
    mourned(first);
    mourned(second);
}

SCENARIO(a_source_keeps_its_loop_alive) {
    int fd = sd_event_get_fd(loop);
    Source *defer = add_defer("defer", 0);
    loop = sd_event_unref(loop);
    SHOW(sd_event_run(sd_event_source_get_event(defer), 0));
    drop(defer);
    SHOW(is_open(fd));
}

SCENARIO(a_floating_source_lasts_as_long_as_its_loop_even_when_spent) {
    Source *defer = mourned(add_defer("defer", 0));
    SHOW(sd_event_source_get_floating(defer));
    SHOW(sd_event_source_set_floating(defer, 3));
    SHOW(sd_event_source_set_floating(defer, true));
    SHOW(sd_event_source_get_floating(defer));
    drop(defer);
    drain();
    loop = sd_event_unref(loop);
    say("the loop is gone");
}

static void show_floating(Source *source) {
    SHOW(sd_event_source_get_floating(mourned(source)));
}

SCENARIO(a_source_added_without_a_handle_floats) {
    Probe *defer = new_probe("defer");
    defer->action = show_floating;
    MUST(sd_event_add_defer(loop, NULL, on_plain, defer));
    drain();
}

SCENARIO(unfloating_drops_the_loops_reference) {
    Source *held = mourned(add_defer("held", 1)), *unheld = floated(mourned(add_defer("unheld", 2)));
    MUST(sd_event_source_set_floating(held, true));
    SHOW(sd_event_source_set_floating(held, false));
    SHOW(sd_event_source_set_floating(held, false));
    SHOW(sd_event_source_set_floating(unheld, false));
    drain();
}

SCENARIO(floating_the_last_holder_frees_the_loop) {
    int fd = sd_event_get_fd(loop);
    Source *defer = mourned(add_defer("defer", 0));
    loop = sd_event_unref(loop);
    SHOW(sd_event_source_set_floating(defer, true));
    SHOW(is_open(fd));
}

SCENARIO(a_dying_loop_destroys_floating_sources_newest_first) {
    Source *oldest = mourned(add_defer("oldest", 2)), *early = add_defer("early", 0);
    floated(mourned(add_post("middle", 3)));
    drop(early);
    floated(mourned(add_socket("newest", 1)));
    floated(oldest);
    loop = sd_event_unref(loop);
}

static int owned_fd, loop_fd;

static void show_what_is_open(void *userdata) {
    on_destroy(userdata);
    SHOW(is_open(owned_fd));
    SHOW(is_open(loop_fd));
}

static Source *add_owning_socket(const char *name) {
    Source *source = add_fed_socket(name, 0);
    owned_fd = sd_event_source_get_io_fd(source);
    loop_fd = sd_event_get_fd(loop);
    MUST(sd_event_source_set_io_fd_own(source, true));
    MUST(sd_event_source_set_destroy_callback(source, show_what_is_open));
    return source;
}

SCENARIO(freeing_releases_the_loop_then_closes_then_calls_back) {
    Source *owner = add_owning_socket("owner");
    MUST(sd_event_source_set_destroy_callback(floated(add_defer("floating", 1)), show_what_is_open));
    loop = sd_event_unref(loop);
    drop(owner);
}

static void drop_and_take_the_fd_again(Source *source) {
    drop(source);
    SHOW(is_open(owned_fd));
    drop(add_fd("successor", 0, owned_fd, EPOLLIN));
    say("returning");
}

SCENARIO(a_source_dropped_by_its_handler_detaches_at_once_and_dies_afterwards) {
    with_action(add_owning_socket("owner"), drop_and_take_the_fd_again);
    drain();
}

static void drop_and_say_so(Source *source) {
    drop(source);
    say("returning");
}

SCENARIO(every_kind_of_callback_may_drop_its_own_source) {
    with_action(mourned(add_timer("timer", 1, 0)), drop_and_say_so);
    with_action(mourned(add_signal("signal", 2, SIGUSR1)), drop_and_say_so);
    with_action(mourned(add_child("child", 3, spawn_zombie(0), WEXITED)), drop_and_say_so);
    with_action(mourned(add_inotify("inotify", 4, ".", IN_CREATE)), drop_and_say_so);
    with_result(with_action(mourned(add_defer("failing defer", 5)), drop_and_say_so), -EIO);
    with_action(mourned(add_post("post", 6)), drop_and_say_so);
    with_action(mourned(add_exit("exit", 7)), drop_and_say_so);
    MUST(sd_event_source_set_prepare(with_action(mourned(add_socket("prepared", 8)), drop_and_say_so), on_plain));
    MUST(kill(getpid(), SIGUSR1));
    touch("file");
    drain();
    MUST(sd_event_exit(loop, 0));
    SHOW(sd_event_loop(loop));
}

static void replace_the_other(Source *source) {
    (void) source;
    drop(named("dropped"));
    add_socket("newcomer", 2);
}

SCENARIO(a_dropped_sources_event_reaches_nobody) {
    with_action(add_fed_socket("dropper", 1), replace_the_other);
    add_fed_socket("dropped", 2);
    drain();
}

static void drop_the_loop(Source *source) {
    (void) source;
    loop = sd_event_unref(loop);
    say("returning");
}

SCENARIO(a_handler_may_drop_the_loop) {
    floated(mourned(with_action(add_defer("defer", 0), drop_the_loop)));
    SHOW(sd_event_run(loop, 0));
}

static void drop_one_and_add_another(void *userdata) {
    on_destroy(userdata);
    drop(named("second"));
    add_defer("third", 0);
}

SCENARIO(a_destroy_callback_may_drop_and_add_sources) {
    Source *first = add_defer("first", 0);
    mourned(add_defer("second", 0));
    MUST(sd_event_source_set_destroy_callback(first, drop_one_and_add_another));
    drop(first);
    drain();
}

SCENARIO(the_destroy_callback_can_be_read_and_removed) {
    Source *defer = add_defer("defer", 0);
    sd_event_destroy_t callback;
    SHOW(sd_event_source_get_destroy_callback(defer, NULL));
    SHOW(sd_event_source_set_destroy_callback(defer, on_destroy));
    SHOW(sd_event_source_get_destroy_callback(defer, &callback));
    SHOW(callback == on_destroy);
    SHOW(sd_event_source_set_destroy_callback(defer, NULL));
}

SCENARIO(a_dead_loop_leaves_no_descriptor_behind) {
    block(SIGCHLD);
    floated(add_timer("timer", 1, clock_now(CLOCK_MONOTONIC) + HOUR));
    floated(add_signal("signal", 2, SIGUSR1));
    floated(add_child("child", 3, spawn_sleeper(), WEXITED | WSTOPPED));
    floated(add_inotify("inotify", 4, ".", IN_CREATE));
    MUST(sd_event_get_fd(loop));
    step(1);
    loop = sd_event_unref(loop);
    SHOW(count_fds("") - 3);
}

static void show_the_post(void *userdata) {
    on_destroy(userdata);
    show_source(named("post"));
}

static void add_a_post_and_drop(Source *source) {
    add_post("post", 2);
    drop(source);
}

SCENARIO(a_running_source_is_destroyed_before_new_posts_are_marked) {
    MUST(sd_event_source_set_destroy_callback(with_action(add_defer("defer", 1), add_a_post_and_drop), show_the_post));
    drain();
}
