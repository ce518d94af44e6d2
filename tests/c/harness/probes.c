/* Sources whose handlers write to the trace. */

#include "harness.h"

static Probe probes[64];
static size_t probe_count;
static char history[256];

Probe *new_probe(const char *name) {
    EXPECT(probe_count < LENGTH(probes), true);
    probes[probe_count] = (Probe) {.name = name, .peer = -1};
    return &probes[probe_count++];
}

/* A search, because upstream cannot give the userdata of a source that has been detached. */
Probe *probe(Source *source) {
    for (size_t i = probe_count; i-- > 0;)
        if (probes[i].source == source)
            return &probes[i];
    abort();
}

Source *named(const char *name) {
    for (size_t i = probe_count; i-- > 0;)
        if (strcmp(probes[i].name, name) == 0)
            return probes[i].source;
    abort();
}

void drop(Source *source) {
    probe(source)->source = NULL;
    sd_event_source_unref(source);
}

void drop_all(void) {
    for (size_t i = 0; i < probe_count; i++)
        if (probes[i].source)
            drop(probes[i].source);
}

const char *ran(void) {
    static char taken[sizeof history];
    strcpy(taken, history);
    history[0] = '\0';
    return taken;
}

static int handle(Source *source, Probe *self, const char *event) {
    self->runs++;
    if (!self->quiet) {
        say("> %s%s", self->name, event);
        strncat(history, self->name, sizeof history - strlen(history) - 1);
    }
    if (self->action)
        self->action(source);
    return self->result;
}

#define HANDLE(...)                                                                                           \
    char text[320];                                                                                           \
    snprintf(text, sizeof text, __VA_ARGS__);                                                                 \
    return handle(source, userdata, text)

int on_plain(Source *source, void *userdata) {
    return handle(source, userdata, "");
}

int on_io(Source *source, int fd, uint32_t revents, void *userdata) {
    char byte;
    if (((Probe *) userdata)->reads)
        recv(fd, &byte, 1, 0);
    EXPECT(fd, sd_event_source_get_io_fd(source));
    HANDLE(": revents %#x", revents);
}

int on_time(Source *source, uint64_t usec, void *userdata) {
    uint64_t configured;
    clockid_t clock;
    MUST(sd_event_source_get_time(source, &configured));
    MUST(sd_event_source_get_time_clock(source, &clock));
    EXPECT(usec, configured);
    EXPECT(clock_now(clock) >= usec, true);
    return handle(source, userdata, "");
}

int on_signal(Source *source, const struct signalfd_siginfo *info, void *userdata) {
    /* The C library decides where realtime signals start, so the number is checked and not shown. */
    EXPECT(info->ssi_signo, sd_event_source_get_signal(source));
    HANDLE(": code %d, value %d", info->ssi_code, info->ssi_int);
}

int on_child(Source *source, const siginfo_t *info, void *userdata) {
    static const char *const changes[] = {
        [CLD_EXITED] = "exited",   [CLD_KILLED] = "killed",   [CLD_DUMPED] = "dumped",
        [CLD_TRAPPED] = "trapped", [CLD_STOPPED] = "stopped", [CLD_CONTINUED] = "continued",
    };
    pid_t pid;
    MUST(sd_event_source_get_child_pid(source, &pid));
    EXPECT(info->si_pid, pid);
    EXPECT(info->si_signo, SIGCHLD);
    EXPECT(info->si_uid, getuid());
    /* These two have other numbers on MIPS. */
    if (info->si_code != CLD_EXITED && (info->si_status == SIGSTOP || info->si_status == SIGCONT)) {
        HANDLE(": %s, status %s", changes[info->si_code], info->si_status == SIGSTOP ? "SIGSTOP" : "SIGCONT");
    }
    HANDLE(": %s, status %d", changes[info->si_code], info->si_status);
}

int on_inotify(Source *source, const struct inotify_event *event, void *userdata) {
    HANDLE(": mask %#x, name \"%s\"%s%s", event->mask, event->len ? event->name : "",
           event->cookie ? ", with cookie" : "", event->wd < 0 ? ", no watch" : "");
}

int on_prepare(Source *source, void *userdata) {
    say("> preparing %s", probe(source)->name);
    return ((Probe *) userdata)->result;
}

int on_expiry(Source *source, void *userdata) {
    say("> limit of %s expired", ((Probe *) userdata)->name);
    show_state();
    SHOW(sd_event_source_is_ratelimited(source));
    return 0;
}

void on_destroy(void *userdata) {
    say("> destroying %s", ((Probe *) userdata)->name);
}

#define ADD(function, ...)                                                                                    \
    Probe *self = new_probe(name);                                                                            \
    MUST(function(loop, &self->source, __VA_ARGS__, self));                                                   \
    MUST(sd_event_source_set_priority(self->source, priority));                                               \
    return self->source

Source *add_defer(const char *name, int64_t priority) {
    ADD(sd_event_add_defer, on_plain);
}

Source *add_post(const char *name, int64_t priority) {
    ADD(sd_event_add_post, on_plain);
}

Source *add_exit(const char *name, int64_t priority) {
    ADD(sd_event_add_exit, on_plain);
}

Source *add_timer(const char *name, int64_t priority, uint64_t monotonic_time) {
    ADD(sd_event_add_time, CLOCK_MONOTONIC, monotonic_time, 1, on_time);
}

Source *add_signal(const char *name, int64_t priority, int number) {
    block(number);
    ADD(sd_event_add_signal, number, on_signal);
}

Source *add_child(const char *name, int64_t priority, pid_t pid, int options) {
    ADD(sd_event_add_child, pid, options, on_child);
}

Source *add_inotify(const char *name, int64_t priority, const char *path, uint32_t mask) {
    ADD(sd_event_add_inotify, path, mask, on_inotify);
}

Source *add_memory_pressure(const char *name, int64_t priority) {
    ADD(sd_event_add_memory_pressure, on_plain);
}

Source *add_fd(const char *name, int64_t priority, int fd, uint32_t events) {
    ADD(sd_event_add_io, fd, events, on_io);
}

Source *add_socket(const char *name, int64_t priority) {
    Pair pair = socket_pair();
    Source *source = add_fd(name, priority, pair.near, EPOLLIN);
    probe(source)->peer = pair.far;
    probe(source)->reads = true;
    return source;
}

Source *add_fed_socket(const char *name, int64_t priority) {
    Source *source = add_socket(name, priority);
    feed(source);
    return source;
}

Source *add_busy_socket(const char *name, int64_t priority) {
    Source *source = add_fed_socket(name, priority);
    probe(source)->reads = false;
    return source;
}

void feed(Source *source) {
    put(probe(source)->peer, "x");
}

Source *turn(Source *source, int mode) {
    MUST(sd_event_source_set_enabled(source, mode));
    return source;
}

Source *quietly(Source *source) {
    probe(source)->quiet = true;
    return source;
}

Source *with_action(Source *source, void (*action)(Source *source)) {
    probe(source)->action = action;
    return source;
}

Source *with_result(Source *source, int result) {
    probe(source)->result = result;
    return source;
}

int mode_of(Source *source) {
    int mode;
    MUST(sd_event_source_get_enabled(source, &mode));
    return mode;
}

void show_source(Source *source) {
    int mode = mode_of(source);
    say("%s is %s%s%s", probe(source)->name,
        mode == SD_EVENT_OFF ? "OFF" : mode == SD_EVENT_ON ? "ON" : "ONESHOT",
        sd_event_source_get_pending(source) > 0 ? ", pending" : "",
        sd_event_source_is_ratelimited(source) > 0 ? ", limited" : "");
}
