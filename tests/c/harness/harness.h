/* What scenarios are written with. Each runs in a process and a folder of its own, with an empty environment.
 *
 * A trace must not depend on the machine or its load. So a scenario may claim that something lasted at least
 * some time, never at most, and sources whose order it shows have distinct priorities. */

#pragma once

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-event.h>
#include <unistd.h>

#ifdef __cplusplus
#define SCENARIO(name) extern "C" void scenario_##name(void)
extern "C" {
#else
#define SCENARIO(name) void scenario_##name(void)
#endif

#define LENGTH(array) (sizeof(array) / sizeof *(array))

#define MSEC UINT64_C(1000)
#define SEC (1000 * MSEC)
#define HOUR (3600 * SEC)
#define NEVER UINT64_MAX

typedef sd_event_source Source;

/* main.c */

/* Made before the scenario and released after it, unless the scenario has set it to NULL. */
extern sd_event *loop;

/* For what must hold before the first loop is made: starts the scenario again from the top, in `program`. */
extern char **command_line;
void restart(const char *program);
bool has_restarted(void);

/* For the few assertions that a shared scenario adds on our side. */
bool is_sdevent(void);

/* Ends the scenario as skipped, which the runner reports, if this machine lacks something. */
void needs(bool present, const char *what);

/* trace.c */

__attribute__((format(printf, 1, 2))) void say(const char *format, ...);

/* A number, or the name of a negated errno. The text lasts until the next call. */
const char *result_text(long long result);

/* Each adds an expression and its value to the trace. */
#define SHOW(expression) say("%s = %s", #expression, result_text(expression))
#define SHOW_TEXT(expression) say("%s = \"%s\"", #expression, expression)

/* The same for a call that stores its answer through `&out`. */
#define SHOW_OUT(type, call)                                                                                  \
    do {                                                                                                      \
        type out = 0;                                                                                         \
        int result = call;                                                                                    \
        say("%s = %s, out = %lld", #call, result_text(result), (long long) out);                              \
    } while (0)
#define SHOW_OUT_TEXT(call)                                                                                   \
    do {                                                                                                      \
        const char *out = "";                                                                                 \
        int result = call;                                                                                    \
        out = without_folder(out); /* First, since it overwrites what result_text() returns. */               \
        say("%s = %s, out = \"%s\"", #call, result_text(result), out);                                        \
    } while (0)

/* Replaces the scenario's folder at the start of a path with "$PWD". */
const char *without_folder(const char *path);

/* Each ends the scenario as failed if its value is negative, or is not the expected one. */
#define AT __FILE__, __LINE__
#define MUST(expression) must(expression, #expression, AT)
#define EXPECT(expression, expected) expect(expression, expected, #expression, AT)
#define EXPECT_TEXT(expression, expected) expect_text(expression, expected, #expression, AT)
int must(long long value, const char *expression, const char *file, int line);
void expect(long long value, long long expected, const char *expression, const char *file, int line);
void expect_text(const char *value, const char *expected, const char *expression, const char *file, int line);

/* probes.c: sources on `loop` whose handlers write to the trace. */

typedef struct Probe {
    const char *name;
    Source *source;
    void (*action)(Source *source); /* Called inside the handler. */
    int result;                     /* Returned by the handler. */
    unsigned runs;
    bool quiet;                     /* Keeps the handler out of the trace. */
    int peer;                       /* The other end of an I/O source's socket. */
    bool reads;                     /* Whether each run takes one byte from that socket. */
} Probe;

/* A probe is the userdata of the handlers below. Its source, once set, is released after the scenario. */
Probe *new_probe(const char *name);
Probe *probe(Source *source);
Source *named(const char *name);
void drop(Source *source);
void drop_all(void);

int on_plain(Source *source, void *userdata);
int on_io(Source *source, int fd, uint32_t revents, void *userdata);
int on_time(Source *source, uint64_t usec, void *userdata);
int on_signal(Source *source, const struct signalfd_siginfo *info, void *userdata);
int on_child(Source *source, const siginfo_t *info, void *userdata);
int on_inotify(Source *source, const struct inotify_event *event, void *userdata);
int on_prepare(Source *source, void *userdata);
int on_expiry(Source *source, void *userdata);
void on_destroy(void *userdata);

Source *add_defer(const char *name, int64_t priority);
Source *add_post(const char *name, int64_t priority);
Source *add_exit(const char *name, int64_t priority);
Source *add_timer(const char *name, int64_t priority, uint64_t monotonic_time);
Source *add_signal(const char *name, int64_t priority, int number); /* Blocks the signal first. */
Source *add_child(const char *name, int64_t priority, pid_t pid, int options);
Source *add_inotify(const char *name, int64_t priority, const char *path, uint32_t mask);
Source *add_memory_pressure(const char *name, int64_t priority);
Source *add_fd(const char *name, int64_t priority, int fd, uint32_t events);

/* A socket that runs once per feed(); one that has been fed; and one that stays readable. */
Source *add_socket(const char *name, int64_t priority);
Source *add_fed_socket(const char *name, int64_t priority);
Source *add_busy_socket(const char *name, int64_t priority);
void feed(Source *source);

/* Each returns its source. */
Source *turn(Source *source, int mode);
Source *quietly(Source *source);
Source *with_action(Source *source, void (*action)(Source *source));
Source *with_result(Source *source, int result);

/* OFF, ON or ONESHOT, as the source reports. */
int mode_of(Source *source);
void show_source(Source *source);

/* The names of the handlers that have run since the last call, joined. */
const char *ran(void);

/* drive.c: ways to run `loop`. */

void show_state(void);

/* Prepares and polls without waiting, so that only the dispatch is left. */
void poll_loop(void);

/* Runs `count` iterations without waiting. */
void step(unsigned count);

/* Runs until nothing is left to do. It is a failure if that never happens. */
void drain(void);

/* Runs, waiting as needed, until the source's handler has run once more. */
void await(Source *source);

/* Sets a limit of one run per interval on a source that is always ready, and runs until it takes hold. */
void exhaust(Source *source, uint64_t interval);

/* Whether the loop settles into sleep, as opposed to spinning. */
bool sleeps(void);

/* system.c: the world around the loop. */

uint64_t clock_now(clockid_t clock);
void sleep_for(uint64_t usec);

typedef struct Pair {
    int near, far;
} Pair;
Pair socket_pair(void);
void put(int fd, const char *text);
bool is_open(int fd);
bool is_readable(int fd);

/* Whatever can be read without waiting, with NUL spelt \0. The text lasts until the next call. */
const char *take(int fd);

void write_file(const char *path, const char *text);
void touch(const char *path);
const char *absolute(const char *name);
int bound_socket(const char *name, int type);

/* How many descriptors have `word` in their link under /proc/self/fd. */
int count_fds(const char *word);

/* How many times `word` occurs in /proc/self/fdinfo, which is where the kernel lists inotify watches. */
int count_in_fdinfo(const char *word);

/* Whether a timerfd is set to a time from `earliest` to `latest` on `clock`, which must lie far ahead. */
bool wakes_between(clockid_t clock, uint64_t earliest, uint64_t latest);

void block(int number);
bool is_blocked(int number);

/* sandbox.c: changes to that world. */

/* Makes a system call fail from now on. */
void fail_system_call(int number, int error);

/* The same, where an argument has this value. With an error of 0 the call succeeds and does nothing. */
void fail_system_call_with(int number, int argument, uint32_t value, int error);

/* Enters a private mount namespace, in which hide() puts an empty folder over one of the machine's. */
void enter_sandbox(void);
void hide(const char *folder);

/* Starts the scenario again as a program with a file capability, and returns only in that one. */
void become_privileged(void);

/* Starts the scenario again with the clocks moved by some days, and returns only in that run. */
void restart_under_libfaketime(int days);

/* Makes even root subject to the modes of files. */
void drop_capabilities(void);

/* hypervisor.c: the other end of a vsock. Call mock_the_hypervisor() before the library sees such an address. */

typedef struct Hypervisor {
    int refusals[SOCK_SEQPACKET + 1]; /* The error for each type of socket that it lacks. */
    int bind_error, connect_error;
    unsigned busy_port;
    bool is_slow; /* Takes no message until hypervisor_heard() has been called. */
} Hypervisor;
extern Hypervisor hypervisor;
void mock_the_hypervisor(void);

/* What came through the latest socket, and how. */
const char *hypervisor_heard(void);

/* processes.c */

/* A child that waits for signals, and one that has already exited but is not reaped. */
pid_t spawn_sleeper(void);
pid_t spawn_zombie(int status);

/* Sends SIGKILL, SIGSTOP or SIGCONT and waits until it has taken effect, consuming nothing. */
void signal_child(pid_t pid, int number);
bool is_zombie(pid_t pid);
bool is_reaped(pid_t pid);
int open_pidfd(pid_t pid);

/* Runs `body` in a forked copy, and returns 0 or the signal that killed it. */
int in_fork(void (*body)(void));
void in_thread(void (*body)(void));

/* Runs `body` in a thread, cancels that, and then frees the sources and the loop. */
void cancel_during(void (*body)(void));

/* Single-steps `work` in a forked copy that has first run `set_up`. Counting stops at `limit`. */
unsigned long count_instructions(void (*set_up)(void), void (*work)(void), unsigned long limit);

#ifdef __cplusplus
}
#endif
