/* I/O sources. */

#include <sys/syscall.h>

#include "harness.h"

enum { CLOSED_FD = 999 };

SCENARIO(only_seven_event_bits_are_valid) {
    Source *io = add_socket("io", 0);
    for (int bit = 0; bit < 32; bit++)
        if (sd_event_source_set_io_events(io, UINT32_C(1) << bit) != -EINVAL)
            SHOW_OUT(uint32_t, sd_event_source_get_io_events(io, &out));
}

SCENARIO(an_empty_mask_still_hears_a_hangup) {
    Pair pair = socket_pair();
    add_fd("io", 0, pair.near, 0);
    put(pair.far, "x");
    drain();
    close(pair.far);
    step(1);
}

SCENARIO(revents_tell_what_is_ready) {
    Pair pair = socket_pair();
    add_fd("io", 0, pair.near, EPOLLIN | EPOLLOUT | EPOLLRDHUP);
    step(1);
    put(pair.far, "x");
    step(1);
    MUST(shutdown(pair.far, SHUT_WR));
    step(1);
    put(pair.near, "unread");
    close(pair.far);
    step(1);
}

SCENARIO(adding_reports_the_kernels_refusal) {
    touch("file");
    int file = MUST(open("file", O_RDONLY)), folder = MUST(open(".", O_RDONLY));
    int taken = sd_event_source_get_io_fd(add_socket("io", 0));
    SHOW(sd_event_add_io(loop, NULL, file, EPOLLIN, on_io, NULL));
    SHOW(sd_event_add_io(loop, NULL, folder, EPOLLIN, on_io, NULL));
    SHOW(sd_event_add_io(loop, NULL, CLOSED_FD, EPOLLIN, on_io, NULL));
    SHOW(sd_event_add_io(loop, NULL, sd_event_get_fd(loop), EPOLLIN, on_io, NULL));
    SHOW(sd_event_add_io(loop, NULL, taken, EPOLLOUT, on_io, NULL));
    SHOW(sd_event_add_io(loop, NULL, dup(taken), EPOLLIN, on_io, NULL));
}

SCENARIO(an_fd_is_taken_whatever_the_priorities_and_modes) {
    Source *first = add_socket("first", -1), *second = add_socket("second", 1);
    MUST(sd_event_source_set_io_events(first, EPOLLIN | EPOLLET));
    for (int i = 0; i < 3; i++)
        add_fed_socket("equal", 0);
    step(2);
    SHOW(sd_event_add_io(loop, NULL, sd_event_source_get_io_fd(first), EPOLLIN, on_io, NULL));
    SHOW(sd_event_source_set_io_fd(first, sd_event_source_get_io_fd(second)));
}

SCENARIO(the_kernels_enomem_is_returned) {
    fail_system_call(SYS_epoll_ctl, ENOMEM);
    SHOW(sd_event_add_io(loop, NULL, socket_pair().near, EPOLLIN, on_io, NULL));
}

SCENARIO(a_failed_fd_swap_changes_nothing) {
    Source *io = add_fed_socket("io", 1);
    int fd = sd_event_source_get_io_fd(io);
    SHOW(sd_event_source_set_io_fd(io, CLOSED_FD));
    SHOW(sd_event_source_set_io_fd(io, MUST(open(".", O_RDONLY))));
    SHOW(sd_event_source_set_io_fd(io, sd_event_source_get_io_fd(add_socket("other", 2))));
    SHOW(sd_event_source_get_io_fd(io) == fd);
    drain();
}

SCENARIO(changing_the_mask_of_a_closed_fd_fails_at_once) {
    Source *io = add_socket("io", 0);
    close(sd_event_source_get_io_fd(io));
    SHOW(sd_event_source_set_io_events(io, EPOLLOUT));
    SHOW_OUT(uint32_t, sd_event_source_get_io_events(io, &out));
}

SCENARIO(an_off_source_leaves_its_fd_to_others) {
    Source *first = turn(add_busy_socket("first", 1), SD_EVENT_OFF);
    Source *second = add_fd("second", 2, sd_event_source_get_io_fd(first), EPOLLIN);
    SHOW(sd_event_source_set_enabled(first, SD_EVENT_ON));
    show_source(first);
    step(1);
    drop(second);
    SHOW(sd_event_source_set_enabled(first, SD_EVENT_ON));
    step(1);
}

SCENARIO(a_spent_oneshot_leaves_its_fd_to_others) {
    Source *first = turn(add_busy_socket("first", 1), SD_EVENT_ONESHOT);
    drain();
    add_fd("second", 2, sd_event_source_get_io_fd(first), EPOLLIN);
    drop(first);
    step(1);
}

SCENARIO(a_limited_source_leaves_its_fd_to_others) {
    Source *limited = add_busy_socket("limited", 1);
    exhaust(limited, HOUR);
    add_fd("second", 2, sd_event_source_get_io_fd(limited), EPOLLIN);
    step(1);
}

SCENARIO(an_off_sources_new_fd_is_checked_when_it_is_enabled) {
    Source *io = turn(add_socket("io", 0), SD_EVENT_OFF);
    SHOW(sd_event_source_set_io_fd(io, CLOSED_FD));
    SHOW(sd_event_source_set_io_events(io, EPOLLOUT));
    SHOW(sd_event_source_set_enabled(io, SD_EVENT_ON));
    show_source(io);
}

SCENARIO(a_swapped_source_follows_only_the_new_fd) {
    Source *io = add_socket("io", 0);
    Pair pair = socket_pair();
    SHOW(sd_event_source_set_io_fd(io, pair.near));
    feed(io);
    drain();
    put(pair.far, "x");
    drain();
}

SCENARIO(an_fd_is_borrowed_by_default) {
    Source *io = add_socket("io", 0);
    int first = sd_event_source_get_io_fd(io), second = socket_pair().near;
    SHOW(sd_event_source_get_io_fd_own(io));
    MUST(sd_event_source_set_io_fd(io, second));
    drop(io);
    SHOW(is_open(first) && is_open(second));
}

SCENARIO(ownership_passes_to_the_new_fd) {
    Source *io = add_socket("io", 0);
    int first = sd_event_source_get_io_fd(io), second = socket_pair().near;
    SHOW(sd_event_source_set_io_fd_own(io, 2));
    SHOW(sd_event_source_set_io_fd(io, first));
    SHOW(is_open(first));
    SHOW(sd_event_source_set_io_fd(io, second));
    SHOW(is_open(first));
    SHOW(sd_event_source_get_io_fd_own(io));
    drop(io);
    SHOW(is_open(second));
}

static void show_revents(Source *source) {
    SHOW_OUT(uint32_t, sd_event_source_get_io_revents(source, &out));
}

SCENARIO(revents_accumulate_while_pending_and_are_unknown_otherwise) {
    Source *blocker = quietly(turn(add_defer("blocker", -1), SD_EVENT_ON));
    Pair pair = socket_pair();
    Source *io = with_action(add_fd("io", 0, pair.near, EPOLLIN | EPOLLOUT), show_revents);
    show_revents(io);
    step(1);
    show_revents(io);
    put(pair.far, "x");
    step(1);
    show_revents(io);
    take(pair.near);
    turn(blocker, SD_EVENT_OFF);
    step(2);
}

SCENARIO(an_edge_is_reported_again_after_a_new_mask_or_enabling) {
    Source *io = add_busy_socket("io", 0);
    MUST(sd_event_source_set_io_events(io, EPOLLIN | EPOLLET));
    drain();
    MUST(sd_event_source_set_io_events(io, EPOLLIN | EPOLLET));
    drain();
    turn(turn(io, SD_EVENT_OFF), SD_EVENT_ON);
    drain();
    feed(io);
    drain();
}

SCENARIO(an_edge_is_not_reported_again_after_a_new_priority) {
    Source *io = add_busy_socket("io", 0);
    MUST(sd_event_source_set_io_events(io, EPOLLIN | EPOLLET));
    drain();
    MUST(sd_event_source_set_priority(io, -1));
    for (int i = 0; i < 3; i++)
        add_defer("equal", 0);
    drain();
}

SCENARIO(closing_the_fd_before_the_source_is_tolerated) {
    Source *io = add_busy_socket("io", 0);
    close(sd_event_source_get_io_fd(io));
    drain();
    drop(io);
    SHOW(sleeps());
}
