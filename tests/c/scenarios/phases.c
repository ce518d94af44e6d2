/* Prepare, wait and dispatch; the iteration counter; the iteration's time; embedding. */

#include <sys/time.h>

#include "harness.h"

#include <sys/syscall.h>

SCENARIO(an_empty_loop_arms_and_times_out) {
    show_state();
    SHOW(sd_event_prepare(loop));
    show_state();
    SHOW(sd_event_wait(loop, 0));
    show_state();
    SHOW(sd_event_run(loop, 0));
    SHOW(sleeps());
}

SCENARIO(prepare_does_not_poll_for_a_ready_fd_or_an_overdue_timer) {
    Source *io = add_fed_socket("io", 1), *timer = add_timer("timer", 2, 1);
    SHOW(sd_event_prepare(loop));
    show_source(io);
    show_source(timer);
    SHOW(sd_event_wait(loop, NEVER));
    show_state();
    SHOW(sd_event_dispatch(loop));
    show_state();
}

SCENARIO(prepare_polls_when_something_is_already_pending) {
    Source *io = add_fed_socket("io", 1), *timer = add_timer("timer", 2, 1);
    add_defer("defer", 3);
    SHOW(sd_event_prepare(loop));
    show_state();
    show_source(io);
    show_source(timer);
    SHOW(sd_event_dispatch(loop));
}

static void ignore(int number) {
    (void) number;
}

SCENARIO(an_interrupted_wait_reports_work_though_there_is_none) {
    struct timeval often = {0, 5000};
    MUST(sigaction(SIGALRM, &(struct sigaction) {.sa_handler = ignore, .sa_flags = SA_RESTART}, NULL));
    MUST(setitimer(ITIMER_REAL, &(struct itimerval) {often, often}, NULL));
    SHOW(sd_event_prepare(loop));
    SHOW(sd_event_wait(loop, NEVER));
    show_state();
    SHOW(sd_event_dispatch(loop));
    SHOW(sd_event_run(loop, HOUR));
    block(SIGALRM);
}

SCENARIO(an_internal_wakeup_ends_the_wait_early) {
    turn(add_inotify("off", 0, ".", IN_CREATE), SD_EVENT_OFF);
    touch("file");
    SHOW(sd_event_run(loop, NEVER));
}

SCENARIO(a_timeout_is_never_cut_short) {
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    SHOW(sd_event_run(loop, 1900));
    SHOW(clock_now(CLOCK_MONOTONIC) - start >= 1900);
}

/* Load can only delay the first short run, whereas rounding up would prevent it. */
SCENARIO(a_timeout_is_not_rounded_up_to_milliseconds) {
    uint64_t start;
    do {
        start = clock_now(CLOCK_MONOTONIC);
        MUST(sd_event_run(loop, 1));
    } while (clock_now(CLOCK_MONOTONIC) - start >= MSEC);
    say("a run took less than a millisecond");
}

SCENARIO(asking_for_a_profile_of_delays_shows_nothing) {
    setenv("SD_EVENT_PROFILE_DELAYS", "1", true);
    setenv("SYSTEMD_LOG_LEVEL", "debug", true);
    sd_event_unref(loop);
    MUST(sd_event_new(&loop));
    add_defer("defer", 0);
    drain();
}

SCENARIO(a_huge_timeout_is_valid) {
    add_socket("io", 0);
    feed(named("io"));
    SHOW(sd_event_run(loop, NEVER - 1));
}

SCENARIO(dispatch_picks_its_source_at_the_last_moment) {
    Source *first = add_defer("first", 1), *second = add_defer("second", 2);
    poll_loop();
    MUST(sd_event_source_set_priority(second, 0));
    SHOW(sd_event_dispatch(loop));
    poll_loop();
    add_defer("newcomer", -1);
    SHOW(sd_event_dispatch(loop));
    poll_loop();
    turn(first, SD_EVENT_OFF);
    SHOW(sd_event_dispatch(loop));
    show_state();
}

SCENARIO(a_failing_handler_does_not_fail_the_run) {
    with_result(add_defer("failing", 0), -EIO);
    SHOW(sd_event_run(loop, 0));
    show_state();
}

static void try_nesting(Source *source) {
    (void) source;
    show_state();
    SHOW(sd_event_run(loop, 0));
    SHOW(sd_event_loop(loop));
    SHOW(sd_event_prepare(loop));
    SHOW(sd_event_wait(loop, 0));
    SHOW(sd_event_dispatch(loop));
}

SCENARIO(callbacks_see_their_phase_and_cannot_nest) {
    MUST(sd_event_source_set_prepare(with_action(add_defer("defer", 0), try_nesting), on_plain));
    step(1);
    with_action(add_exit("exit", 0), try_nesting);
    MUST(sd_event_exit(loop, 0));
    SHOW(sd_event_loop(loop));
}

static void show_iteration(Source *source) {
    (void) source;
    SHOW_OUT(uint64_t, sd_event_get_iteration(loop, &out));
}

SCENARIO(iterations_count_prepares_and_exit_handlers) {
    show_iteration(NULL);
    step(2);
    show_iteration(NULL);
    MUST(sd_event_source_set_prepare(with_action(add_defer("defer", 0), show_iteration), on_plain));
    step(1);
    with_action(add_exit("first exit", 1), show_iteration);
    with_action(add_exit("second exit", 2), show_iteration);
    MUST(sd_event_exit(loop, 0));
    poll_loop();
    show_iteration(NULL);
    MUST(sd_event_dispatch(loop));
    MUST(sd_event_loop(loop));
    show_iteration(NULL);
}

SCENARIO(now_is_fresh_until_the_first_poll) {
    uint64_t first, second;
    SHOW(sd_event_now(loop, CLOCK_MONOTONIC, &first));
    sleep_for(2 * MSEC);
    MUST(sd_event_prepare(loop));
    SHOW(sd_event_now(loop, CLOCK_MONOTONIC, &second));
    SHOW(second - first >= 2 * MSEC);
    MUST(sd_event_wait(loop, 0));
    SHOW(sd_event_now(loop, CLOCK_MONOTONIC, &second));
}

SCENARIO(now_stands_still_between_polls) {
    const clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME};
    for (size_t i = 0; i < LENGTH(clocks); i++) {
        uint64_t start = clock_now(clocks[i]), first, second;
        MUST(sd_event_run(loop, 2 * MSEC));
        SHOW(sd_event_now(loop, clocks[i], &first));
        SHOW(first >= start + 2 * MSEC && first <= clock_now(clocks[i]));
        sleep_for(2 * MSEC);
        MUST(sd_event_now(loop, clocks[i], &second));
        SHOW(second == first);
    }
}

SCENARIO(alarm_clocks_read_as_their_base) {
    uint64_t base, alarm;
    SHOW(sd_event_now(loop, CLOCK_REALTIME_ALARM, &alarm));
    step(1);
    MUST(sd_event_now(loop, CLOCK_REALTIME, &base));
    SHOW(sd_event_now(loop, CLOCK_REALTIME_ALARM, &alarm));
    SHOW(alarm == base);
    MUST(sd_event_now(loop, CLOCK_BOOTTIME, &base));
    SHOW(sd_event_now(loop, CLOCK_BOOTTIME_ALARM, &alarm));
    SHOW(alarm == base);
}

SCENARIO(the_loops_fd_is_a_stable_close_on_exec_epoll) {
    int fd = MUST(sd_event_get_fd(loop));
    SHOW(fd == sd_event_get_fd(loop));
    SHOW(fcntl(fd, F_GETFD) == FD_CLOEXEC);
    SHOW(epoll_wait(fd, &(struct epoll_event) {0}, 1, 0));
    loop = sd_event_unref(loop);
    SHOW(is_open(fd));
}

SCENARIO(the_loops_fds_stay_clear_of_standard_input) {
    loop = sd_event_unref(loop);
    close(STDIN_FILENO);
    MUST(sd_event_new(&loop));
    SHOW(sd_event_get_fd(loop) > 2);
    add_timer("timer", 1, HOUR + clock_now(CLOCK_MONOTONIC));
    add_signal("signal", 2, SIGUSR1);
    step(1);
    SHOW(is_open(STDIN_FILENO));
}

/* One turn of a host loop that sleeps on the loop's fd. */
static void host_turn(void) {
    int ready;
    while ((ready = MUST(sd_event_prepare(loop))) == 0) {
        MUST(poll(&(struct pollfd) {.fd = sd_event_get_fd(loop), .events = POLLIN}, 1, -1));
        if (MUST(sd_event_wait(loop, 0)) > 0)
            break;
    }
    MUST(sd_event_dispatch(loop));
}

SCENARIO(a_host_loop_is_woken_for_every_kind_of_event) {
    add_fed_socket("io", 1);
    host_turn();
    add_timer("timer", 2, clock_now(CLOCK_MONOTONIC) + 5 * MSEC);
    host_turn();
    add_signal("signal", 3, SIGUSR1);
    MUST(kill(getpid(), SIGUSR1));
    host_turn();
    pid_t pid = spawn_sleeper();
    add_child("child", 4, pid, WEXITED);
    MUST(kill(pid, SIGKILL));
    host_turn();
    add_inotify("inotify", 5, ".", IN_CREATE);
    touch("one");
    touch("two");
    host_turn();
    host_turn();
}

SCENARIO(the_loops_fd_ignores_what_is_added_after_prepare) {
    int fd = MUST(sd_event_get_fd(loop));
    MUST(sd_event_prepare(loop));
    add_defer("defer", 1);
    add_timer("timer", 2, 0);
    MUST(sd_event_exit(loop, 0));
    sleep_for(2 * MSEC);
    SHOW(is_readable(fd));
    SHOW(sd_event_wait(loop, NEVER));
}

SCENARIO(a_timer_added_after_prepare_does_not_shorten_the_wait) {
    MUST(sd_event_prepare(loop));
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    add_timer("timer", 0, start + MSEC);
    SHOW(sd_event_wait(loop, 20 * MSEC));
    SHOW(clock_now(CLOCK_MONOTONIC) - start >= 20 * MSEC);
    SHOW(sd_event_dispatch(loop));
}

static void time_out_without_epoll_pwait2(int error) {
    fail_system_call(SYS_epoll_pwait2, error);
    add_socket("s", 0);
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    SHOW(sd_event_run(loop, 1500));
    SHOW(clock_now(CLOCK_MONOTONIC) - start >= 1500);
    feed(named("s"));
    SHOW(sd_event_run(loop, 1000 * HOUR));
}

SCENARIO(timeouts_work_where_epoll_pwait2_is_unknown) {
    time_out_without_epoll_pwait2(ENOSYS);
}

SCENARIO(timeouts_work_where_epoll_pwait2_is_forbidden) {
    time_out_without_epoll_pwait2(EPERM);
}
