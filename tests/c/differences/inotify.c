/* Each sharer of an inode gets each event once and intact, and none holds up the others. */

#include "harness.h"

SCENARIO(a_limited_inotify_source_leaves_its_equal_working) {
    MUST(mkdir("other", 0700));
    Source *limited = add_inotify("a", 0, ".", IN_CREATE);
    add_inotify("b", 0, "other", IN_CREATE);
    MUST(sd_event_source_set_ratelimit(limited, HOUR, 1));
    touch("one");
    touch("two");
    drain();
    EXPECT(sd_event_source_is_ratelimited(limited), true);
    touch("other/file");
    drain();
    EXPECT_TEXT(ran(), "ab");
    EXPECT(sleeps(), true);

    MUST(sd_event_source_leave_ratelimit(limited));
    drain();
    EXPECT_TEXT(ran(), "a");
}

static Source *the_sharer_that_has_not_run(void) {
    Source *first = add_inotify("s", 0, ".", IN_CREATE), *second = add_inotify("s", 0, ".", IN_CREATE);
    touch("file");
    step(1);
    EXPECT_TEXT(ran(), "s");
    return probe(first)->runs ? second : first;
}

SCENARIO(turning_off_a_waiting_sharer_repeats_no_event) {
    turn(the_sharer_that_has_not_run(), SD_EVENT_OFF);
    drain();
    EXPECT_TEXT(ran(), "");
}

SCENARIO(dropping_a_waiting_sharer_repeats_no_event) {
    drop(the_sharer_that_has_not_run());
    drain();
    EXPECT_TEXT(ran(), "");
}

static int expect_the_files_creation(Source *source, const struct inotify_event *event, void *userdata) {
    EXPECT(event->mask, IN_CREATE);
    EXPECT_TEXT(event->name, "file");
    return on_inotify(source, event, userdata);
}

SCENARIO(a_pending_event_survives_a_change_of_priority) {
    Probe *moved = new_probe("m");
    MUST(sd_event_add_inotify(loop, &moved->source, ".", IN_CREATE, expect_the_files_creation, moved));
    touch("file");
    poll_loop();
    add_inotify("s", 0, ".", IN_DELETE);
    MUST(sd_event_source_set_priority(moved->source, 1));
    MUST(sd_event_dispatch(loop));
    drain();
    EXPECT_TEXT(ran(), "m");
}

SCENARIO(an_inotify_source_added_without_a_handle_floats) {
    int fd = MUST(sd_event_get_fd(loop));
    MUST(sd_event_add_inotify(loop, NULL, ".", IN_CREATE, on_inotify, new_probe("f")));
    touch("file");
    drain();
    EXPECT_TEXT(ran(), "f");
    loop = sd_event_unref(loop);
    EXPECT(is_open(fd), false);
}

static int locked_fd;

static void expect_the_lock_to_be_held(void) {
    EXPECT(lockf(locked_fd, F_TEST, 0), -1);
}

SCENARIO(watching_a_descriptor_keeps_the_programs_lock_on_its_file) {
    locked_fd = MUST(open("file", O_CREAT | O_RDWR | O_CLOEXEC, 0600));
    MUST(lockf(locked_fd, F_LOCK, 0));
    Probe *watch = new_probe("w");
    MUST(sd_event_add_inotify_fd(loop, &watch->source, locked_fd, IN_MODIFY, on_inotify, watch));
    drain();
    drop(watch->source);
    EXPECT(in_fork(expect_the_lock_to_be_held), 0);
}
