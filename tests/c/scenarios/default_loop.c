/* The default loop, and threads. */

#include <sys/syscall.h>

#include "harness.h"

static void use_the_default_loop(void) {
    sd_event_unref(loop);
    SHOW(sd_event_default(&loop));
}

SCENARIO(the_default_loop_is_shared_and_lasts_only_while_referenced) {
    sd_event *again;
    SHOW(sd_event_default(NULL));
    use_the_default_loop();
    SHOW(sd_event_default(NULL));
    SHOW(sd_event_default(&again));
    SHOW(again == loop);
    sd_event_unref(again);
    loop = sd_event_unref(loop);
    SHOW(sd_event_default(NULL));
}

SCENARIO(sd_event_default_stands_for_the_default_loop) {
    use_the_default_loop();
    Probe *self = new_probe("defer");
    SHOW(sd_event_add_defer(SD_EVENT_DEFAULT, &self->source, on_plain, self));
    SHOW(sd_event_source_get_event(self->source) == loop);
    SHOW(sd_event_run(SD_EVENT_DEFAULT, 0));
}

SCENARIO(a_finished_loop_is_still_the_default) {
    sd_event *again;
    use_the_default_loop();
    MUST(sd_event_exit(loop, 0));
    MUST(sd_event_loop(loop));
    SHOW(sd_event_default(&again));
    SHOW(again == loop);
    sd_event_unref(again);
}

static void make_another_default(void) {
    sd_event *own;
    pid_t tid;
    SHOW(sd_event_default(NULL));
    SHOW(sd_event_default(&own));
    SHOW(own == loop);
    SHOW(sd_event_get_tid(own, &tid));
    SHOW(tid == syscall(SYS_gettid));
    sd_event_unref(own);
}

SCENARIO(each_thread_has_its_own_default_loop) {
    use_the_default_loop();
    in_thread(make_another_default);
    SHOW(sd_event_default(NULL));
}

static void try_running(void) {
    SHOW(sd_event_run(loop, 0));
    SHOW(sd_event_prepare(loop));
    SHOW(sd_event_wait(loop, 0));
    SHOW(sd_event_exit(loop, 4));
    SHOW(sd_event_loop(loop));
}

SCENARIO(a_default_loop_runs_only_on_its_thread) {
    use_the_default_loop();
    in_thread(try_running);
}

SCENARIO(any_other_loop_may_move_between_threads) {
    SHOW_OUT(pid_t, sd_event_get_tid(loop, &out));
    add_defer("defer", 0);
    in_thread(try_running);
}

static void drop_the_loop(void) {
    loop = sd_event_unref(loop);
}

SCENARIO(a_default_loop_may_be_freed_on_another_thread) {
    use_the_default_loop();
    in_thread(drop_the_loop);
    SHOW(sd_event_default(NULL));
}
