/* Inotify sources. */

#include <sys/mount.h>

#include "harness.h"

static int count_watches(void) {
    return count_in_fdinfo("inotify wd:");
}

static Source *add_by_fd(const char *name, int fd, uint32_t mask) {
    Probe *self = new_probe(name);
    MUST(sd_event_add_inotify_fd(loop, &self->source, fd, mask, on_inotify, self));
    return self->source;
}

static int try_adding(const char *path, uint32_t mask) {
    Probe *self = new_probe("tried");
    return sd_event_add_inotify(loop, &self->source, path, mask, on_inotify, self);
}

SCENARIO(events_arrive_in_order_with_their_names) {
    add_inotify("folder", 0, ".", IN_CREATE | IN_MOVE | IN_DELETE);
    touch("old");
    MUST(rename("old", "a rather longer name than sixteen bytes"));
    MUST(mkdir("inner", 0700));
    MUST(rmdir("inner"));
    drain();
}

SCENARIO(sources_share_a_watch_per_inode_and_an_fd_per_priority) {
    touch("file");
    MUST(link("file", "link"));
    add_inotify("file", 0, "file", IN_ATTRIB);
    add_inotify("link", 0, "link", IN_ATTRIB);
    add_inotify("folder", 0, ".", IN_ATTRIB);
    step(1);
    SHOW(count_fds("inotify"));
    SHOW(count_watches());
    add_inotify("urgent", -1, "file", IN_ATTRIB);
    step(1);
    SHOW(count_fds("inotify"));
    SHOW(count_watches());
    drop_all();
    SHOW(count_watches());
}

SCENARIO(the_kernels_mask_is_the_union_and_never_shrinks) {
    Source *create = add_inotify("create", 0, ".", IN_CREATE), *delete = add_inotify("delete", 0, ".", IN_DELETE);
    SHOW(count_in_fdinfo(" mask:300 "));
    SHOW_OUT(uint32_t, sd_event_source_get_inotify_mask(create, &out));
    touch("file");
    MUST(unlink("file"));
    drain();
    drop(delete);
    SHOW(count_in_fdinfo(" mask:300 "));
}

static void write_to_an_unlinked_file(void) {
    int fd = MUST(open("file", O_WRONLY | O_CREAT, 0600));
    MUST(unlink("file"));
    put(fd, "x");
    close(fd);
    drain();
}

SCENARIO(excl_unlink_holds_only_if_all_sharers_ask_for_it) {
    add_inotify("exclusive", 0, ".", IN_MODIFY | IN_EXCL_UNLINK);
    write_to_an_unlinked_file();
    add_inotify("inclusive", 0, ".", IN_ATTRIB);
    write_to_an_unlinked_file();
}

SCENARIO(in_oneshot_is_emulated_and_can_be_enabled_again) {
    Source *once = add_inotify("once", 0, ".", IN_CREATE | IN_ONESHOT);
    SHOW_OUT(uint32_t, sd_event_source_get_inotify_mask(once, &out));
    touch("first");
    touch("missed");
    drain();
    turn(once, SD_EVENT_ONESHOT);
    touch("third");
    drain();
}

SCENARIO(an_empty_mask_is_valid_only_on_a_watched_inode) {
    SHOW(try_adding(".", 0));
    add_inotify("first", 0, ".", IN_CREATE);
    SHOW(try_adding(".", 0));
    touch("file");
    drain();
}

SCENARIO(a_path_must_lead_to_what_the_mask_asks_for) {
    touch("file");
    MUST(symlink("missing", "dangling"));
    SHOW(try_adding("missing", IN_ATTRIB));
    SHOW(try_adding("missing", IN_MASK_ADD));
    SHOW(try_adding("", IN_ATTRIB));
    SHOW(try_adding("file", IN_ATTRIB | IN_ONLYDIR));
    SHOW(try_adding("dangling", IN_ATTRIB));
    SHOW(try_adding("dangling", IN_ATTRIB | IN_DONT_FOLLOW));
}

SCENARIO(the_fd_form_keeps_nothing_of_the_callers_and_ignores_onlydir) {
    touch("file");
    int fd = MUST(open("file", O_PATH));
    Source *source = add_by_fd("by fd", fd, IN_ATTRIB | IN_ONLYDIR);
    SHOW(sd_event_source_get_description(source, &(const char *) {NULL}));
    SHOW_OUT_TEXT(sd_event_source_get_inotify_path(source, &out));
    step(1);
    SHOW(close(fd));
    SHOW(count_fds("/file"));
    MUST(chmod("file", 0400));
    drain();
}

SCENARIO(all_sharers_get_an_event_before_any_gets_the_next) {
    add_inotify("sharer", 0, ".", IN_CREATE);
    add_inotify("sharer", 0, ".", IN_CREATE);
    add_inotify("uninterested", 0, ".", IN_DELETE);
    touch("first");
    touch("second");
    drain();
}

SCENARIO(a_new_sharer_can_get_an_older_event) {
    quietly(add_inotify("old", 0, ".", IN_CREATE));
    touch("file");
    add_inotify("new", 0, ".", IN_CREATE);
    drain();
}

SCENARIO(only_events_read_while_off_are_dropped) {
    Source *source = turn(add_inotify("source", 0, ".", IN_CREATE), SD_EVENT_OFF);
    touch("read while off");
    SHOW(sleeps());
    touch("read later");
    turn(source, SD_EVENT_ON);
    drain();
}

SCENARIO(in_ignored_reaches_all_sharers_and_leaves_them_enabled) {
    touch("file");
    Source *first = add_inotify("sharer", 0, "file", IN_MODIFY);
    add_inotify("sharer", 0, "file", IN_ACCESS);
    step(1);
    MUST(unlink("file"));
    drain();
    show_source(first);
}

SCENARIO(in_unmount_reaches_all_sharers) {
    enter_sandbox();
    MUST(mkdir("mounted", 0700));
    hide("mounted");
    add_inotify("sharer", 0, "mounted", IN_MODIFY);
    add_inotify("sharer", 0, "mounted", IN_ACCESS);
    step(1);
    MUST(umount("mounted"));
    drain();
}

SCENARIO(an_overflow_reaches_every_live_source_of_its_priority) {
    int capacity;
    FILE *setting = fopen("/proc/sys/fs/inotify/max_queued_events", "r");
    needs(setting && fscanf(setting, "%d", &capacity) == 1 && capacity <= 1 << 20, "a bounded inotify queue");
    fclose(setting);
    touch("flooded");
    touch("calm");
    Source *flooded = quietly(add_inotify("flooded", 0, "flooded", IN_OPEN | IN_CLOSE));
    Source *calm = add_inotify("calm", 0, "calm", IN_ATTRIB);
    turn(add_inotify("off", 0, "calm", IN_ATTRIB), SD_EVENT_OFF);
    add_inotify("other priority", 1, "calm", IN_ATTRIB);
    for (int i = 0; i < capacity / 2 + 1; i++)
        touch("flooded");
    await(calm);
    drain();
    SHOW(probe(flooded)->runs - capacity);
}

SCENARIO(the_priority_can_change_until_the_next_prepare) {
    Source *source = add_inotify("source", 0, ".", IN_CREATE);
    SHOW(sd_event_source_set_priority(source, 1));
    SHOW(sd_event_source_set_priority(source, 2));
    step(1);
    SHOW(sd_event_source_set_priority(source, 2));
    SHOW(sd_event_source_set_priority(source, 3));
    SHOW_OUT(int64_t, sd_event_source_get_priority(source, &out));
    touch("file");
    drain();
}

SCENARIO(a_new_sharer_allows_a_priority_change_which_loses_queued_events) {
    Source *source = add_inotify("source", 0, ".", IN_CREATE);
    step(1);
    add_inotify("sharer", 0, ".", IN_DELETE);
    touch("lost");
    SHOW(sd_event_source_set_priority(source, 1));
    touch("heard");
    drain();
}

SCENARIO(the_path_is_resolved_when_adding) {
    touch("file");
    MUST(symlink("file", "link"));
    Source *followed = add_inotify("followed", 0, "./link", IN_ATTRIB);
    Source *unfollowed = add_inotify("unfollowed", 0, "link", IN_ATTRIB | IN_DONT_FOLLOW);
    SHOW_OUT_TEXT(sd_event_source_get_inotify_path(followed, &out));
    SHOW_OUT_TEXT(sd_event_source_get_inotify_path(unfollowed, &out));
}

SCENARIO(only_a_later_add_refreshes_the_path_after_a_rename) {
    touch("old");
    Source *source = add_inotify("source", 0, "old", IN_ATTRIB);
    step(1);
    MUST(rename("old", "new"));
    SHOW_OUT_TEXT(sd_event_source_get_inotify_path(source, &out));
    add_inotify("sharer", 0, "new", IN_ATTRIB);
    SHOW_OUT_TEXT(sd_event_source_get_inotify_path(source, &out));
}

static int drop_then_read(Source *source, const struct inotify_event *event, void *userdata) {
    drop(source);
    return on_inotify(NULL, event, userdata);
}

SCENARIO(an_event_outlives_the_source_that_its_handler_drops) {
    Probe *self = new_probe("dropped");
    MUST(sd_event_add_inotify(loop, &self->source, ".", IN_CREATE, drop_then_read, self));
    touch("first");
    touch("second");
    drain();
}
