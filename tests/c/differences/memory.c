/* Sources that have left their loop, references to the default loop, and running out of memory. */

#include <sys/resource.h>

#include "harness.h"

static void use_a_detached_source(Source *source, void *userdata) {
    EXPECT(sd_event_source_get_userdata(source) == userdata, true);
    EXPECT(sd_event_source_get_event(source) == loop, true);
    EXPECT(sd_event_source_set_enabled(source, SD_EVENT_ON), -ESTALE);
    EXPECT(sd_event_source_set_priority(source, 1), -ESTALE);
    EXPECT(sd_event_source_set_io_events(source, EPOLLOUT), -ESTALE);
}

SCENARIO(a_floating_source_that_outlives_its_loop_still_answers) {
    Source *io = add_socket("io", 0);
    MUST(sd_event_source_set_floating(io, true));
    loop = sd_event_unref(loop);
    use_a_detached_source(io, probe(io));
    probe(io)->source = sd_event_source_disable_unref(io);
}

static void drop_then_use(Source *source) {
    Probe *self = probe(source);
    drop(source);
    use_a_detached_source(source, self);
    sd_event_source_disable_unref(sd_event_source_ref(source));
}

SCENARIO(a_source_dropped_by_its_own_handler_still_answers) {
    with_action(add_fed_socket("s", 0), drop_then_use);
    drain();
    EXPECT_TEXT(ran(), "s");
}

SCENARIO(sd_event_default_can_be_referenced) {
    loop = sd_event_unref(loop);
    EXPECT(sd_event_ref(SD_EVENT_DEFAULT) == NULL, true);
    MUST(sd_event_default(&loop));
    sd_event *second = sd_event_ref(SD_EVENT_DEFAULT);
    EXPECT(second == loop, true);
    sd_event_unref(second);
    EXPECT(sd_event_default(NULL), 1);
}

static void add_until_memory_runs_out(void) {
    MUST(sd_event_new(&loop));
    /* Rust says why it aborts. */
    MUST(dup2(STDOUT_FILENO, STDERR_FILENO));
    MUST(setrlimit(RLIMIT_AS, &(struct rlimit) {0, 0}));
    while (sd_event_add_defer(loop, NULL, NULL, NULL) >= 0)
        continue;
}

SCENARIO(running_out_of_heap_memory_aborts) {
#ifdef __SANITIZE_ADDRESS__
    needs(false, "the C library's own malloc");
#endif
    EXPECT(in_fork(add_until_memory_runs_out), SIGABRT);
}
