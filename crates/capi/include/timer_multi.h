/* SPDX-License-Identifier: MIT */

/* Timers that call back, for threaded programs without an event loop.
 *
 * Each instance has its own thread, on which its callbacks run one at a time,
 * with signals blocked and no lock held. Every function may be called from any
 * thread and from inside a callback. Time is CLOCK_MONOTONIC.
 *
 * A function that fails sets errno. In a forked child, an inherited instance has
 * no timers, accepts none and may be destroyed; new instances work.
 *
 * Link with libsdevent: pkg-config --cflags --libs sdevent */

#ifndef SDEVENT_TIMER_MULTI_H
#define SDEVENT_TIMER_MULTI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* It must return: no exception, longjmp() or pthread_exit() may leave it. */
typedef void (*timer_cb_func)(void *ud);

typedef struct timer_multi timer_multi_t;

/* Returns NULL on failure, such as EMFILE or EAGAIN. */
timer_multi_t *timer_multi_create(void);

/* Cancels every timer, waits for a running callback and frees the instance, so
 * the callbacks' data can be freed right after. That callback may use tm until
 * it returns; other threads must be done with it.
 *
 * Inside a callback of tm it returns at once, and nothing runs after that
 * callback. NULL is ignored. */
void timer_multi_destroy(timer_multi_t *tm);

/* Calls cb(ud) after delay_ms, and never sooner. A periodic timer waits delay_ms
 * again after each callback returns.
 *
 * Returns a positive id, which recurs only after all others have had their turn,
 * and never while its timer lives. Returns -1 for a NULL instance or callback or
 * a zero delay (EINVAL), while the instance is being destroyed (ESTALE), and in
 * a forked child (ECHILD).
 *
 * If the caller is held up, the callback can run before the id has been stored.
 * One that needs its id should take a mutex that the caller holds until then. */
int timer_multi_start(timer_multi_t *tm, uint32_t delay_ms, int periodic, timer_cb_func cb, void *ud);

/* Makes sure that no further call of the timer begins. It does not wait for one
 * that is running.
 *
 * Returns 0, also while the callback runs. Returns -1 if the timer is unknown or
 * has finished (ENOENT), and for a NULL instance (EINVAL). */
int timer_multi_stop(timer_multi_t *tm, int timer_id);

/* Returns how many timers have a call still to come; 0 for a NULL instance. */
int timer_multi_pending_count(timer_multi_t *tm);

#ifdef __cplusplus
}
#endif

#endif
