/* A step of work costs about the same among many sources as among few. The cost is counted in instructions,
 * so the machine's load does not matter. */

#include <limits.h>
#include <sys/eventfd.h>

#include "harness.h"

enum {
    FEW = 20,
    MANY = 4000,
    MANY_FDS = 900, /* Within the usual limit on descriptors. */
    STEPS = 2,
    ALLOWED_GROWTH = 3, /* Leaves room for a logarithm. */
};

static int crowd;

static void expect_flat_cost(void (*set_up)(void), void (*work)(void), int many) {
    crowd = FEW;
    unsigned long allowed = ALLOWED_GROWTH * count_instructions(set_up, work, ULONG_MAX);
    crowd = many;
    EXPECT(count_instructions(set_up, work, allowed) < allowed, true);
}

static int do_nothing(Source *source, void *userdata) {
    (void) source, (void) userdata;
    return 0;
}

static int read_counter(Source *source, int fd, uint32_t revents, void *userdata) {
    (void) source, (void) revents, (void) userdata;
    return eventfd_read(fd, &(eventfd_t) {0});
}

static void dispatch_a_few(void) {
    for (int i = 0; i < STEPS; i++)
        EXPECT(sd_event_run(loop, 0), 1);
}

static void half_drain_ready_fds(void) {
    MUST(sd_event_new(&loop));
    for (int i = 0; i < crowd; i++)
        MUST(sd_event_add_io(loop, NULL, MUST(eventfd(1, 0)), EPOLLIN, read_counter, NULL));
    step(crowd / 2);
}

SCENARIO(draining_ready_fds_is_linear) {
    expect_flat_cost(half_drain_ready_fds, dispatch_a_few, MANY_FDS);
}

static void half_drain_defers_among_posts(void) {
    MUST(sd_event_new(&loop));
    for (int i = 0; i < crowd; i++) {
        MUST(sd_event_add_defer(loop, NULL, do_nothing, NULL));
        MUST(sd_event_add_post(loop, NULL, do_nothing, NULL));
    }
    step(crowd / 2);
}

SCENARIO(draining_defers_among_as_many_posts_is_linear) {
    expect_flat_cost(half_drain_defers_among_posts, dispatch_a_few, MANY);
}

static void half_drain_newest_first_with_exit_on_idle(void) {
    MUST(sd_event_new(&loop));
    MUST(sd_event_set_exit_on_idle(loop, true));
    for (int i = 0; i < crowd; i++) {
        Source *defer;
        MUST(sd_event_add_defer(loop, &defer, do_nothing, NULL));
        MUST(sd_event_source_set_priority(defer, -i));
    }
    step(crowd / 2);
}

SCENARIO(draining_defers_with_exit_on_idle_is_linear) {
    expect_flat_cost(half_drain_newest_first_with_exit_on_idle, dispatch_a_few, MANY);
}

static void add_sharers(int count) {
    Source *sharer;
    while (count-- > 0)
        MUST(sd_event_add_inotify(loop, &sharer, ".", IN_CREATE, NULL, NULL));
}

static void add_a_crowd_of_sharers(void) {
    MUST(sd_event_new(&loop));
    add_sharers(crowd);
}

static void add_a_few_sharers(void) {
    add_sharers(STEPS);
}

SCENARIO(adding_inotify_sharers_is_linear) {
    expect_flat_cost(add_a_crowd_of_sharers, add_a_few_sharers, MANY);
}
