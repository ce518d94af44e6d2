/* SPDX-License-Identifier: MIT */

/* The sd-event API of systemd v262, as libsdevent provides it.
 *
 * A function that returns int reports failure as a negated errno value. Times are in microseconds. */

#ifndef SDEVENT_SD_EVENT_H
#define SDEVENT_SD_EVENT_H

#include <inttypes.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <sys/types.h>
#include <sys/wait.h>
#include <time.h>

/* Programs use this macro, from a header of libsystemd's, for their own types: it defines func##p(), which suits
 * __attribute__((cleanup)). That header would object to a second definition, so it has the say where it exists. */
#ifdef __has_include
#if __has_include(<systemd/_sd-common.h>)
#include <systemd/_sd-common.h>
#endif
#endif
#ifndef _SD_DEFINE_POINTER_CLEANUP_FUNC
#define _SD_DEFINE_POINTER_CLEANUP_FUNC(type, func)                                                           \
    static __inline__ void func##p(type **pointer) {                                                          \
        if (*pointer)                                                                                         \
            func(*pointer);                                                                                   \
    }                                                                                                         \
    struct sdevent_takes_a_semicolon
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* libsystemd's sd-bus.h and sd-device.h include the sd-event.h that lies beside them, whatever the search
 * path says. What C forbids defining twice therefore sits behind that header's guard, so whichever comes
 * first supplies it. The functions are declared regardless, since the other header may be an older one. */
#ifndef foosdeventhfoo
#define foosdeventhfoo

typedef struct sd_event sd_event;
typedef struct sd_event_source sd_event_source;

/* Stands for the calling thread's default loop. */
#define SD_EVENT_DEFAULT ((sd_event *) 1)

/* Whether a source runs: never, whenever it is ready, or once more. */
enum { SD_EVENT_OFF = 0, SD_EVENT_ON = 1, SD_EVENT_ONESHOT = -1 };

/* Where a loop is in its cycle. */
enum {
    SD_EVENT_INITIAL = 0,
    SD_EVENT_ARMED = 1,
    SD_EVENT_PENDING = 2,
    SD_EVENT_RUNNING = 3,
    SD_EVENT_EXITING = 4,
    SD_EVENT_FINISHED = 5,
    SD_EVENT_PREPARING = 6
};

/* Landmarks only: any int64_t is a priority, and the lowest number runs first. */
enum { SD_EVENT_PRIORITY_IMPORTANT = -100, SD_EVENT_PRIORITY_NORMAL = 0, SD_EVENT_PRIORITY_IDLE = 100 };

/* A handler that returns a negative value has its source turned off. */
typedef int (*sd_event_handler_t)(sd_event_source *source, void *userdata);
typedef int (*sd_event_io_handler_t)(sd_event_source *source, int fd, uint32_t revents, void *userdata);
typedef int (*sd_event_time_handler_t)(sd_event_source *source, uint64_t usec, void *userdata);
typedef int (*sd_event_signal_handler_t)(sd_event_source *source, const struct signalfd_siginfo *info,
                                         void *userdata);
typedef int (*sd_event_inotify_handler_t)(sd_event_source *source, const struct inotify_event *event,
                                          void *userdata);
typedef void (*sd_event_destroy_t)(void *userdata);

/* Strict ISO C hides siginfo_t, and SI_USER with it. */
#ifdef SI_USER
typedef int (*sd_event_child_handler_t)(sd_event_source *source, const siginfo_t *info, void *userdata);
int sd_event_source_send_child_signal(sd_event_source *source, int sig, const siginfo_t *info, unsigned flags);
#else
typedef void *sd_event_child_handler_t;
int sd_event_source_send_child_signal(sd_event_source *source, int sig, const void *info, unsigned flags);
#endif

/* Each drops one reference, ignores NULL and returns NULL. The last also turns the source off. */
sd_event *sd_event_unref(sd_event *event);
sd_event_source *sd_event_source_unref(sd_event_source *source);
sd_event_source *sd_event_source_disable_unref(sd_event_source *source);

/* sd_event_unrefp() and so on, for __attribute__((cleanup)). */
_SD_DEFINE_POINTER_CLEANUP_FUNC(sd_event, sd_event_unref);
_SD_DEFINE_POINTER_CLEANUP_FUNC(sd_event_source, sd_event_source_unref);
_SD_DEFINE_POINTER_CLEANUP_FUNC(sd_event_source, sd_event_source_disable_unref);

#endif

/* OR this into a signal number to have the signal blocked for as long as its source exists. */
#ifndef SD_EVENT_SIGNAL_PROCMASK
#define SD_EVENT_SIGNAL_PROCMASK (1 << 30)
#endif

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wredundant-decls"

/* Making a loop. sd_event_default() makes or shares the calling thread's. */
int sd_event_new(sd_event **ret);
int sd_event_default(sd_event **ret);
sd_event *sd_event_ref(sd_event *event);

/* Running it: until it exits, for one iteration, or phase by phase. A timeout of UINT64_MAX is none. */
int sd_event_loop(sd_event *event);
int sd_event_run(sd_event *event, uint64_t timeout);
int sd_event_prepare(sd_event *event);
int sd_event_wait(sd_event *event, uint64_t timeout);
int sd_event_dispatch(sd_event *event);

/* Ending it: on request, on SIGINT and SIGTERM, or when no source can run any more. */
int sd_event_exit(sd_event *event, int code);
int sd_event_get_exit_code(sd_event *event, int *ret);
int sd_event_set_signal_exit(sd_event *event, int enable);
int sd_event_set_exit_on_idle(sd_event *event, int enable);
int sd_event_get_exit_on_idle(sd_event *event);

/* Asking about it. sd_event_now() gives the time of the current iteration. */
int sd_event_now(sd_event *event, clockid_t clock, uint64_t *ret);
int sd_event_get_fd(sd_event *event);
int sd_event_get_state(sd_event *event);
int sd_event_get_iteration(sd_event *event, uint64_t *ret);
int sd_event_get_tid(sd_event *event, pid_t *ret);

/* Feeding the service manager's watchdog, if $WATCHDOG_USEC asks for it. */
int sd_event_set_watchdog(sd_event *event, int enable);
int sd_event_get_watchdog(sd_event *event);

/* Every sd_event_add_*() stores the new source in *ret, or lets it float (the loop owns it) if ret is NULL.
 * A NULL handler exits the loop with (int) userdata as the code, except on exit and pressure sources. */

/* I/O: events is a mask of EPOLLIN, EPOLLOUT, EPOLLRDHUP, EPOLLPRI, EPOLLERR, EPOLLHUP and EPOLLET. */
int sd_event_add_io(sd_event *event, sd_event_source **ret, int fd, uint32_t events,
                    sd_event_io_handler_t handler, void *userdata);
int sd_event_source_get_io_fd(sd_event_source *source);
int sd_event_source_set_io_fd(sd_event_source *source, int fd);
int sd_event_source_get_io_fd_own(sd_event_source *source);
int sd_event_source_set_io_fd_own(sd_event_source *source, int own);
int sd_event_source_get_io_events(sd_event_source *source, uint32_t *ret);
int sd_event_source_set_io_events(sd_event_source *source, uint32_t events);
int sd_event_source_get_io_revents(sd_event_source *source, uint32_t *ret);

/* Timers: one may fire up to accuracy late, so that wake-ups coalesce. Accuracy 0 means 250 ms. */
int sd_event_add_time(sd_event *event, sd_event_source **ret, clockid_t clock, uint64_t usec,
                      uint64_t accuracy, sd_event_time_handler_t handler, void *userdata);
int sd_event_add_time_relative(sd_event *event, sd_event_source **ret, clockid_t clock, uint64_t usec,
                               uint64_t accuracy, sd_event_time_handler_t handler, void *userdata);
int sd_event_source_get_time(sd_event_source *source, uint64_t *ret);
int sd_event_source_set_time(sd_event_source *source, uint64_t usec);
int sd_event_source_set_time_relative(sd_event_source *source, uint64_t usec);
int sd_event_source_get_time_accuracy(sd_event_source *source, uint64_t *ret);
int sd_event_source_set_time_accuracy(sd_event_source *source, uint64_t usec);
int sd_event_source_get_time_clock(sd_event_source *source, clockid_t *ret);

/* Signals: block the signal first, or pass SD_EVENT_SIGNAL_PROCMASK. */
int sd_event_add_signal(sd_event *event, sd_event_source **ret, int sig, sd_event_signal_handler_t handler,
                        void *userdata);
int sd_event_source_get_signal(sd_event_source *source);

/* Children: options is a mask of WEXITED, WSTOPPED, WCONTINUED and WNOWAIT. Stops and continuations need
 * SIGCHLD blocked. An owned process is killed and reaped when its source is freed. */
int sd_event_add_child(sd_event *event, sd_event_source **ret, pid_t pid, int options,
                       sd_event_child_handler_t handler, void *userdata);
int sd_event_add_child_pidfd(sd_event *event, sd_event_source **ret, int pidfd, int options,
                             sd_event_child_handler_t handler, void *userdata);
int sd_event_source_get_child_pid(sd_event_source *source, pid_t *ret);
int sd_event_source_get_child_pidfd(sd_event_source *source);
int sd_event_source_get_child_pidfd_own(sd_event_source *source);
int sd_event_source_set_child_pidfd_own(sd_event_source *source, int own);
int sd_event_source_get_child_process_own(sd_event_source *source);
int sd_event_source_set_child_process_own(sd_event_source *source, int own);

/* File changes: mask is as for inotify_add_watch(), without IN_MASK_ADD. */
int sd_event_add_inotify(sd_event *event, sd_event_source **ret, const char *path, uint32_t mask,
                         sd_event_inotify_handler_t handler, void *userdata);
int sd_event_add_inotify_fd(sd_event *event, sd_event_source **ret, int fd, uint32_t mask,
                            sd_event_inotify_handler_t handler, void *userdata);
int sd_event_source_get_inotify_mask(sd_event_source *source, uint32_t *ret);
int sd_event_source_get_inotify_path(sd_event_source *source, const char **ret);

/* Work without an event: at the next iteration, after any other handler, or when the loop exits. */
int sd_event_add_defer(sd_event *event, sd_event_source **ret, sd_event_handler_t handler, void *userdata);
int sd_event_add_post(sd_event *event, sd_event_source **ret, sd_event_handler_t handler, void *userdata);
int sd_event_add_exit(sd_event *event, sd_event_source **ret, sd_event_handler_t handler, void *userdata);

/* Resource pressure: type is "some" or "full". Set it and the period before the next iteration.
 * A NULL handler calls sd_event_trim_memory() on memory pressure, and otherwise does nothing. */
int sd_event_add_memory_pressure(sd_event *event, sd_event_source **ret, sd_event_handler_t handler,
                                 void *userdata);
int sd_event_add_cpu_pressure(sd_event *event, sd_event_source **ret, sd_event_handler_t handler,
                              void *userdata);
int sd_event_add_io_pressure(sd_event *event, sd_event_source **ret, sd_event_handler_t handler,
                             void *userdata);
int sd_event_source_set_memory_pressure_type(sd_event_source *source, const char *type);
int sd_event_source_set_cpu_pressure_type(sd_event_source *source, const char *type);
int sd_event_source_set_io_pressure_type(sd_event_source *source, const char *type);
int sd_event_source_set_memory_pressure_period(sd_event_source *source, uint64_t threshold, uint64_t window);
int sd_event_source_set_cpu_pressure_period(sd_event_source *source, uint64_t threshold, uint64_t window);
int sd_event_source_set_io_pressure_period(sd_event_source *source, uint64_t threshold, uint64_t window);
int sd_event_trim_memory(void);

/* Any source: its lifetime. The destroy callback gets the userdata once the source is freed. */
sd_event_source *sd_event_source_ref(sd_event_source *source);
sd_event *sd_event_source_get_event(sd_event_source *source);
int sd_event_source_get_floating(sd_event_source *source);
int sd_event_source_set_floating(sd_event_source *source, int floating);
int sd_event_source_get_destroy_callback(sd_event_source *source, sd_event_destroy_t *ret);
int sd_event_source_set_destroy_callback(sd_event_source *source, sd_event_destroy_t callback);

/* Any source: what it carries. Setting the userdata returns the old value. */
void *sd_event_source_get_userdata(sd_event_source *source);
void *sd_event_source_set_userdata(sd_event_source *source, void *userdata);
int sd_event_source_get_description(sd_event_source *source, const char **ret);
int sd_event_source_set_description(sd_event_source *source, const char *description);

/* Any source: when it runs. The prepare callback runs before each poll. */
int sd_event_source_get_enabled(sd_event_source *source, int *ret);
int sd_event_source_set_enabled(sd_event_source *source, int enabled);
int sd_event_source_get_pending(sd_event_source *source);
int sd_event_source_get_priority(sd_event_source *source, int64_t *ret);
int sd_event_source_set_priority(sd_event_source *source, int64_t priority);
int sd_event_source_set_prepare(sd_event_source *source, sd_event_handler_t callback);
int sd_event_source_get_exit_on_failure(sd_event_source *source);
int sd_event_source_set_exit_on_failure(sd_event_source *source, int enable);

/* Rate limits: a source that would run more than burst times in an interval rests until the interval ends.
 * Child, post and exit sources cannot be limited. */
int sd_event_source_get_ratelimit(sd_event_source *source, uint64_t *ret_interval, unsigned *ret_burst);
int sd_event_source_set_ratelimit(sd_event_source *source, uint64_t interval, unsigned burst);
int sd_event_source_set_ratelimit_expire_callback(sd_event_source *source, sd_event_handler_t callback);
int sd_event_source_is_ratelimited(sd_event_source *source);
int sd_event_source_leave_ratelimit(sd_event_source *source);

/* The version of libsdevent, such as "0.1.0". libsystemd has no such function. */
const char *sdevent_version(void);

#pragma GCC diagnostic pop

#ifdef __cplusplus
}
#endif

#endif
