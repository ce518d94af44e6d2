/* Ending a loop from outside: by cancelling its thread, or from a handler that signal() installed. */

#include <pthread.h>
#include <sys/time.h>

#include "harness.h"

static void run_for_ever(void) {
    sd_event_loop(loop);
}

static void wait_for_ever(void) {
    while (sd_event_prepare(loop) == 0 && sd_event_wait(loop, NEVER) == 0)
        continue;
}

SCENARIO(a_thread_that_sleeps_in_the_loop_can_be_cancelled) {
    add_socket("io", 0);
    add_timer("timer", 0, clock_now(CLOCK_MONOTONIC) + HOUR);
    cancel_during(run_for_ever);
}

SCENARIO(a_thread_that_sleeps_in_the_wait_phase_can_be_cancelled) {
    cancel_during(wait_for_ever);
}

SCENARIO(a_thread_whose_descriptor_is_always_ready_can_be_cancelled) {
    quietly(add_busy_socket("busy", 0));
    cancel_during(run_for_ever);
}

static void block_for_ever(Source *source) {
    (void) source;
    pause();
}

SCENARIO(a_thread_can_be_cancelled_inside_a_handler) {
    quietly(with_action(add_defer("blocking", 0), block_for_ever));
    cancel_during(run_for_ever);
}

static int calls_before_cancelling;
static sd_event *own;

/* A request that is waiting is acted on by whichever call first reads, writes or closes something. */
#define CALL(call)                                                                                            \
    do {                                                                                                      \
        if (calls_before_cancelling-- == 0)                                                                   \
            pthread_cancel(pthread_self());                                                                   \
        call;                                                                                                 \
    } while (0)

static int ignore_signal(Source *source, const struct signalfd_siginfo *info, void *userdata) {
    (void) source, (void) info, (void) userdata;
    return 0;
}

static int ignore_child(Source *source, const siginfo_t *info, void *userdata) {
    (void) source, (void) info, (void) userdata;
    return 0;
}

static void *use_everything(void *argument) {
    pid_t *children = argument;
    Source *source;
    CALL(sd_event_new(&own));
    CALL(sd_event_set_watchdog(own, true));
    CALL(sd_event_get_fd(own));
    CALL(sd_event_add_time_relative(own, NULL, CLOCK_MONOTONIC, HOUR, HOUR, NULL, NULL));
    CALL(sd_event_add_signal(own, NULL, SIGUSR1 | SD_EVENT_SIGNAL_PROCMASK, NULL, NULL));
    CALL(sd_event_add_memory_pressure(own, NULL, NULL, NULL));
    CALL(sd_event_add_inotify(own, &source, ".", IN_DELETE, NULL, NULL));
    CALL(sd_event_source_set_priority(source, 1));
    CALL(sd_event_run(own, 0));
    CALL(sd_event_source_unref(source));
    CALL(sd_event_add_signal(own, NULL, SIGUSR2 | SD_EVENT_SIGNAL_PROCMASK, ignore_signal, NULL));
    CALL(pthread_kill(pthread_self(), SIGUSR2));
    CALL(sd_event_run(own, 0));
    CALL(sd_event_add_child(own, NULL, children[0], WEXITED, ignore_child, NULL));
    CALL(sd_event_run(own, 0));
    CALL(sd_event_add_child(own, &source, children[1], WEXITED, NULL, NULL));
    CALL(sd_event_source_set_child_process_own(source, true));
    CALL(sd_event_source_unref(source));
    CALL(sd_event_add_io(own, &source, socket_pair().near, EPOLLIN, NULL, NULL));
    CALL(sd_event_source_set_io_fd_own(source, true));
    CALL(sd_event_source_set_io_fd(source, socket_pair().near));
    CALL(sd_event_source_unref(source));
    CALL(sd_event_set_watchdog(own, false));
    CALL(sd_event *last = own; own = NULL; sd_event_unref(last));
    pthread_testcancel();
    return NULL;
}

SCENARIO(a_cancellation_that_is_waiting_crashes_no_call) {
    void *result = PTHREAD_CANCELED;
    MUST(mkfifo("fifo", 0600));
    setenv("MEMORY_PRESSURE_WATCH", absolute("fifo"), true);
    setenv("WATCHDOG_USEC", "3600000000", true);
    setenv("NOTIFY_SOCKET", absolute("nobody"), true);
    int calls = 0;
    for (; result == PTHREAD_CANCELED; calls++) {
        pthread_t thread;
        pid_t children[] = {spawn_zombie(0), spawn_sleeper()};
        calls_before_cancelling = calls;
        EXPECT(pthread_create(&thread, NULL, use_everything, children), 0);
        EXPECT(pthread_join(thread, &result), 0);
        /* libsystemd's loop may be half changed by now. */
        if (own && is_sdevent())
            sd_event_run(own, 0), sd_event_unref(own);
        own = NULL;
    }
    SHOW(calls);
    /* The threads have leaked what they made. */
    _exit(EXIT_SUCCESS);
}

static void exit_the_loop(int number) {
    sd_event_exit(loop, number);
}

/* It repeats, since a signal that comes just before the sleep wakes neither library. */
static void alarm_every(uint64_t usec) {
    struct timeval interval = {.tv_usec = usec};
    signal(SIGALRM, exit_the_loop);
    MUST(setitimer(ITIMER_REAL, &(struct itimerval) {interval, interval}, NULL));
}

SCENARIO(a_signal_handler_can_end_a_sleeping_loop) {
    add_socket("io", 0);
    add_exit("exit", 0);
    alarm_every(20 * MSEC);
    int code = sd_event_loop(loop);
    alarm_every(0);
    SHOW(code == SIGALRM);
}

static void rearm(Source *source) {
    MUST(sd_event_source_set_time(turn(source, SD_EVENT_ONESHOT), 0));
}

SCENARIO(a_signal_handler_can_end_a_busy_loop_at_any_point) {
    Probe *timer = new_probe("timer"), *io = new_probe("io");
    Pair pair = socket_pair();
    put(pair.far, "x");
    timer->quiet = io->quiet = true, timer->action = rearm;
    for (int round = 0; round < 200; round++) {
        MUST(sd_event_add_time(loop, &timer->source, CLOCK_MONOTONIC, 0, 1, on_time, timer));
        MUST(sd_event_add_io(loop, &io->source, pair.near, EPOLLIN, on_io, io));
        alarm_every(500 + round);
        EXPECT(sd_event_loop(loop), SIGALRM);
        alarm_every(0);
        drop_all();
        sd_event_unref(loop);
        MUST(sd_event_new(&loop));
    }
    say("every loop ended");
}
