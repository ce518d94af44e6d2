/* Descriptors that are closed while a source still uses them. */

#include <sys/resource.h>

#include "harness.h"

/* The duplicate keeps the kernel's epoll entry alive, and the closed number can no longer delete it. */
static Source *add_readable_then_close(void) {
    Source *io = add_busy_socket("x", 0);
    int fd = sd_event_source_get_io_fd(io);
    MUST(dup(fd));
    close(fd);
    return io;
}

static void expect_only_the_bystander(void) {
    feed(named("b"));
    drain();
    EXPECT_TEXT(ran(), "b");
    EXPECT(sleeps(), true);
}

SCENARIO(a_source_dropped_after_its_fd_was_closed_falls_silent) {
    add_socket("b", 1);
    drop(add_readable_then_close());
    expect_only_the_bystander();
}

SCENARIO(a_source_turned_off_after_its_fd_was_closed_falls_silent) {
    add_socket("b", 1);
    turn(add_readable_then_close(), SD_EVENT_OFF);
    expect_only_the_bystander();
}

SCENARIO(a_host_keeps_its_fd_when_a_closed_one_is_purged) {
    int fd = MUST(sd_event_get_fd(loop));
    add_socket("b", 1);
    turn(add_readable_then_close(), SD_EVENT_OFF);
    expect_only_the_bystander();
    EXPECT(sd_event_get_fd(loop), fd);
    EXPECT(sd_event_prepare(loop), 0);
    EXPECT(is_readable(fd), false);
    feed(named("b"));
    EXPECT(is_readable(fd), true);
}

SCENARIO(the_hosts_fd_is_opened_on_first_request) {
    struct rlimit usual;
    MUST(getrlimit(RLIMIT_NOFILE, &usual));
    MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit) {3, usual.rlim_max}));
    EXPECT(sd_event_get_fd(loop), -EMFILE);
    MUST(setrlimit(RLIMIT_NOFILE, &usual));
    MUST(sd_event_get_fd(loop));
}

SCENARIO(a_source_whose_owned_fd_was_closed_can_be_dropped) {
    add_socket("b", 1);
    Source *io = add_readable_then_close();
    MUST(sd_event_source_set_io_fd_own(io, true));
    drop(io);
    expect_only_the_bystander();
}

SCENARIO(dropping_a_source_leaves_a_newer_one_on_the_same_fd_number) {
    Source *old = add_socket("x", 0);
    Pair pair = socket_pair();
    int reused = MUST(dup2(pair.near, sd_event_source_get_io_fd(old)));
    Probe *bystander = probe(add_fd("b", 0, reused, EPOLLIN));
    bystander->peer = pair.far;
    bystander->reads = true;
    drop(old);
    expect_only_the_bystander();
}
