/* Every call with good and bad arguments, on every kind of source and in every state of the loop. The
 * tables show which error wins when several apply. */

#include "harness.h"

static uint64_t u64;
static uint32_t u32;
static int64_t i64;
static unsigned burst;
static int integer;
static pid_t pid;
static clockid_t clock_id;
static const char *text;
static sd_event_destroy_t destroy;

static void cell(const char *content) {
    printf("%-11s", content);
}

/* A descriptor's number is the library's business. */
static int fd_as_0(int result) {
    return result < 0 ? result : 0;
}

/* No source may fall back on the machine's own pressure files. */
static void offer_pressure_fifo(void) {
    MUST(mkfifo("fifo", 0600));
    setenv("MEMORY_PRESSURE_WATCH", absolute("fifo"), true);
    setenv("CPU_PRESSURE_WATCH", absolute("fifo"), true);
    setenv("IO_PRESSURE_WATCH", absolute("fifo"), true);
}

static const char *const kinds[] = {
    "NULL", "io", "time", "signal", "child", "defer", "post", "exit", "inotify", "memory", "cpu", "disk",
};

static void add_one_of_each_kind(void) {
    offer_pressure_fifo();
    new_probe("NULL");
    add_socket("io", 0);
    add_timer("time", 0, NEVER);
    add_signal("signal", 0, SIGUSR1);
    add_child("child", 0, spawn_sleeper(), WEXITED);
    add_defer("defer", 0);
    add_post("post", 0);
    quietly(add_exit("exit", 0));
    add_inotify("inotify", 0, ".", IN_CREATE);
    add_memory_pressure("memory", 0);
    MUST(sd_event_add_cpu_pressure(loop, &new_probe("cpu")->source, NULL, NULL));
    MUST(sd_event_add_io_pressure(loop, &new_probe("disk")->source, NULL, NULL));
}

#define ROW(call)                                                                                             \
    do {                                                                                                      \
        for (size_t i = 0; i < LENGTH(kinds); i++) {                                                          \
            Source *s = named(kinds[i]);                                                                      \
            cell(result_text(call));                                                                          \
        }                                                                                                     \
        say("%s", #call);                                                                                     \
    } while (0)

static void tabulate_common_calls(void) {
    ROW(sd_event_source_get_event(s) != NULL);
    ROW(sd_event_source_get_userdata(s) != NULL);
    ROW(sd_event_source_set_userdata(s, NULL) != NULL);
    ROW(sd_event_source_set_description(s, "text"));
    ROW(sd_event_source_get_description(s, &text));
    ROW(sd_event_source_get_description(s, NULL));
    ROW(sd_event_source_get_pending(s));
    ROW(sd_event_source_get_priority(s, &i64));
    ROW(sd_event_source_get_priority(s, NULL));
    ROW(sd_event_source_set_priority(s, 0));
    ROW(sd_event_source_set_priority(s, 1));
    ROW(sd_event_source_get_enabled(s, &integer));
    ROW(sd_event_source_get_enabled(s, NULL));
    ROW(sd_event_source_set_enabled(s, 2));
    ROW(sd_event_source_set_enabled(s, SD_EVENT_OFF));
    ROW(sd_event_source_set_enabled(s, SD_EVENT_ONESHOT));
    ROW(sd_event_source_set_enabled(s, SD_EVENT_ON));
    ROW(sd_event_source_set_prepare(s, on_prepare));
    ROW(sd_event_source_set_prepare(s, NULL));
    ROW(sd_event_source_set_floating(s, true));
    ROW(sd_event_source_get_floating(s));
    ROW(sd_event_source_set_floating(s, false));
    ROW(sd_event_source_set_exit_on_failure(s, true));
    ROW(sd_event_source_get_exit_on_failure(s));
    ROW(sd_event_source_set_destroy_callback(s, NULL));
    ROW(sd_event_source_get_destroy_callback(s, &destroy));
    ROW(sd_event_source_get_ratelimit(s, &u64, &burst));
    ROW(sd_event_source_set_ratelimit(s, SEC, 1));
    ROW(sd_event_source_get_ratelimit(s, NULL, NULL));
    ROW(sd_event_source_set_ratelimit_expire_callback(s, on_expiry));
    ROW(sd_event_source_is_ratelimited(s));
    ROW(sd_event_source_leave_ratelimit(s));
}

static void tabulate_io_and_time_calls(void) {
    int fd = socket_pair().near;
    ROW(fd_as_0(sd_event_source_get_io_fd(s)));
    ROW(sd_event_source_set_io_fd(s, fd));
    ROW(sd_event_source_set_io_fd(s, -1));
    ROW(sd_event_source_get_io_fd_own(s));
    ROW(sd_event_source_set_io_fd_own(s, false));
    ROW(sd_event_source_get_io_events(s, &u32));
    ROW(sd_event_source_get_io_events(s, NULL));
    ROW(sd_event_source_set_io_events(s, EPOLLOUT));
    ROW(sd_event_source_set_io_events(s, EPOLLONESHOT));
    ROW(sd_event_source_get_io_revents(s, &u32));
    ROW(sd_event_source_get_io_revents(s, NULL));
    ROW(sd_event_source_get_time(s, &u64));
    ROW(sd_event_source_get_time(s, NULL));
    ROW(sd_event_source_set_time(s, 1));
    ROW(sd_event_source_set_time_relative(s, 1));
    ROW(sd_event_source_set_time_relative(s, NEVER - 1));
    ROW(sd_event_source_set_time_relative(s, NEVER));
    ROW(sd_event_source_get_time_accuracy(s, &u64));
    ROW(sd_event_source_get_time_accuracy(s, NULL));
    ROW(sd_event_source_set_time_accuracy(s, 1));
    ROW(sd_event_source_set_time_accuracy(s, NEVER));
    ROW(sd_event_source_get_time_clock(s, &clock_id));
    ROW(sd_event_source_get_time_clock(s, NULL));
}

static void tabulate_other_calls(void) {
    ROW(sd_event_source_get_signal(s));
    ROW(sd_event_source_get_child_pid(s, &pid));
    ROW(sd_event_source_get_child_pid(s, NULL));
    ROW(fd_as_0(sd_event_source_get_child_pidfd(s)));
    ROW(sd_event_source_get_child_pidfd_own(s));
    ROW(sd_event_source_set_child_pidfd_own(s, true));
    ROW(sd_event_source_get_child_process_own(s));
    ROW(sd_event_source_set_child_process_own(s, false));
    ROW(sd_event_source_send_child_signal(s, SIGWINCH, NULL, 0));
    ROW(sd_event_source_send_child_signal(s, 0, NULL, 0));
    ROW(sd_event_source_send_child_signal(s, 65, NULL, 0));
    ROW(sd_event_source_send_child_signal(s, SIGWINCH, NULL, 1 << 20));
    ROW(sd_event_source_get_inotify_mask(s, &u32));
    ROW(sd_event_source_get_inotify_mask(s, NULL));
    ROW(sd_event_source_get_inotify_path(s, &text));
    ROW(sd_event_source_get_inotify_path(s, NULL));
    ROW(sd_event_source_set_memory_pressure_type(s, "full"));
    ROW(sd_event_source_set_memory_pressure_type(s, "other"));
    ROW(sd_event_source_set_memory_pressure_type(s, NULL));
    ROW(sd_event_source_set_memory_pressure_period(s, 1, 2));
    ROW(sd_event_source_set_memory_pressure_period(s, 2, 1));
    ROW(sd_event_source_set_memory_pressure_period(s, 0, 1));
    ROW(sd_event_source_set_memory_pressure_period(s, 1, 0));
    ROW(sd_event_source_set_memory_pressure_period(s, NEVER, 1));
    ROW(sd_event_source_set_memory_pressure_period(s, 1, NEVER));
    ROW(sd_event_source_set_cpu_pressure_type(s, "full"));
    ROW(sd_event_source_set_cpu_pressure_period(s, 1, 2));
    ROW(sd_event_source_set_io_pressure_type(s, "some"));
    ROW(sd_event_source_set_io_pressure_period(s, 1, 2));
}

static void tabulate_source_calls(void) {
    for (size_t i = 0; i < LENGTH(kinds); i++)
        cell(kinds[i]);
    say("is s");
    tabulate_common_calls();
    tabulate_io_and_time_calls();
    tabulate_other_calls();
}

SCENARIO(source_calls_on_a_fresh_loop) {
    add_one_of_each_kind();
    tabulate_source_calls();
}

SCENARIO(source_calls_on_a_finished_loop) {
    add_one_of_each_kind();
    MUST(sd_event_exit(loop, 0));
    MUST(sd_event_loop(loop));
    tabulate_source_calls();
}

SCENARIO(source_calls_in_a_forked_copy) {
    add_one_of_each_kind();
    SHOW(in_fork(tabulate_source_calls));
}

typedef enum { NO_LOOP, NO_DEFAULT, DEFAULT, INITIAL, ARMED, PENDING, FINISHED, FORKED, SITUATIONS } Situation;

/* Makes `loop` anew and returns what the call is to be given for it. */
static sd_event *enter(Situation situation) {
    MUST(situation == DEFAULT ? sd_event_default(&loop) : sd_event_new(&loop));
    if (situation == ARMED)
        MUST(sd_event_prepare(loop));
    /* Whatever runs the loop then returns at once. */
    MUST(sd_event_add_defer(loop, NULL, NULL, (void *) 7));
    if (situation == PENDING)
        poll_loop();
    if (situation == FINISHED)
        MUST(sd_event_loop(loop));
    return situation == NO_LOOP ? NULL : situation <= DEFAULT ? SD_EVENT_DEFAULT : loop;
}

static Source *made;

#define LOOP_ROW(call)                                                                                        \
    do {                                                                                                      \
        for (Situation situation = 0; situation < SITUATIONS; situation++) {                                  \
            sd_event *e = enter(situation);                                                                   \
            pid_t copy = situation == FORKED ? MUST(fork()) : 0;                                              \
            if (copy == 0)                                                                                    \
                cell(result_text(call));                                                                      \
            leave(situation, copy);                                                                           \
        }                                                                                                     \
        say("%s", #call);                                                                                     \
    } while (0)

static void leave(Situation situation, pid_t copy) {
    if (situation == FORKED && copy == 0)
        _exit(EXIT_SUCCESS);
    if (situation == FORKED)
        MUST(waitpid(copy, NULL, 0));
    made = sd_event_source_unref(made);
    loop = sd_event_unref(loop);
}

static void start_loop_table(void) {
    const char *const names[] = {
        "NULL", "no default", "default", "INITIAL", "ARMED", "PENDING", "FINISHED", "forked",
    };
    loop = sd_event_unref(loop);
    for (size_t i = 0; i < LENGTH(names); i++)
        cell(names[i]);
    say("is e");
}

SCENARIO(loop_calls_in_every_situation) {
    SHOW(sd_event_new(NULL));
    start_loop_table();
    LOOP_ROW(sd_event_prepare(e));
    LOOP_ROW(sd_event_wait(e, 0));
    LOOP_ROW(sd_event_dispatch(e));
    LOOP_ROW(sd_event_run(e, 0));
    LOOP_ROW(sd_event_loop(e));
    LOOP_ROW(sd_event_exit(e, 0));
    LOOP_ROW(sd_event_get_exit_code(e, &integer));
    LOOP_ROW(sd_event_get_exit_code(e, NULL));
    LOOP_ROW(sd_event_get_state(e));
    LOOP_ROW(fd_as_0(sd_event_get_fd(e)));
    LOOP_ROW(sd_event_get_iteration(e, &u64));
    LOOP_ROW(sd_event_get_iteration(e, NULL));
    LOOP_ROW(sd_event_get_tid(e, &pid));
    LOOP_ROW(sd_event_get_tid(e, NULL));
    LOOP_ROW(sd_event_now(e, CLOCK_MONOTONIC, &u64));
    LOOP_ROW(sd_event_now(e, CLOCK_MONOTONIC, NULL));
    LOOP_ROW(sd_event_now(e, CLOCK_TAI, &u64));
    LOOP_ROW(sd_event_now(e, -1, NULL));
    LOOP_ROW(sd_event_set_watchdog(e, true));
    LOOP_ROW(sd_event_get_watchdog(e));
    LOOP_ROW(sd_event_set_signal_exit(e, true));
    LOOP_ROW(sd_event_set_signal_exit(e, false));
    LOOP_ROW(sd_event_set_exit_on_idle(e, true));
    LOOP_ROW(sd_event_get_exit_on_idle(e));
}

SCENARIO(adding_in_every_situation) {
    pid_t child = spawn_sleeper();
    int fd = socket_pair().near, pidfd = open_pidfd(child), folder = MUST(open(".", O_PATH));
    offer_pressure_fifo();
    start_loop_table();
    LOOP_ROW(sd_event_add_io(e, &made, fd, EPOLLIN, NULL, NULL));
    LOOP_ROW(sd_event_add_io(e, &made, -1, EPOLLIN, NULL, NULL));
    LOOP_ROW(sd_event_add_io(e, &made, fd, EPOLLONESHOT, NULL, NULL));
    LOOP_ROW(sd_event_add_io(e, &made, -1, EPOLLONESHOT, NULL, NULL));
    LOOP_ROW(sd_event_add_time(e, &made, CLOCK_REALTIME, 0, 0, NULL, NULL));
    LOOP_ROW(sd_event_add_time(e, &made, CLOCK_REALTIME, 0, NEVER, NULL, NULL));
    LOOP_ROW(sd_event_add_time(e, &made, CLOCK_MONOTONIC_RAW, 0, 0, NULL, NULL));
    LOOP_ROW(sd_event_add_time(e, &made, -1, 0, NEVER, NULL, NULL));
    LOOP_ROW(sd_event_add_time_relative(e, &made, CLOCK_REALTIME, 0, 0, NULL, NULL));
    LOOP_ROW(sd_event_add_time_relative(e, &made, CLOCK_REALTIME, 0, NEVER, NULL, NULL));
    LOOP_ROW(sd_event_add_time_relative(e, &made, CLOCK_REALTIME, NEVER, NEVER, NULL, NULL));
    LOOP_ROW(sd_event_add_time_relative(e, &made, CLOCK_TAI, NEVER, NEVER, NULL, NULL));
    LOOP_ROW(sd_event_add_signal(e, &made, SIGUSR1, NULL, NULL));
    LOOP_ROW(sd_event_add_signal(e, &made, 64 | SD_EVENT_SIGNAL_PROCMASK, NULL, NULL));
    LOOP_ROW(sd_event_add_signal(e, &made, 65 | SD_EVENT_SIGNAL_PROCMASK, NULL, NULL));
    LOOP_ROW(sd_event_add_signal(e, &made, SIGKILL | SD_EVENT_SIGNAL_PROCMASK, NULL, NULL));
    LOOP_ROW(sd_event_add_signal(e, &made, 0, NULL, NULL));
    LOOP_ROW(sd_event_add_signal(e, &made, -1, NULL, NULL));
    LOOP_ROW(sd_event_add_child(e, &made, child, WEXITED, NULL, NULL));
    LOOP_ROW(sd_event_add_child(e, &made, 1, WEXITED, NULL, NULL));
    LOOP_ROW(sd_event_add_child(e, &made, -1, WEXITED, NULL, NULL));
    LOOP_ROW(sd_event_add_child(e, &made, child, 0, NULL, NULL));
    LOOP_ROW(sd_event_add_child(e, &made, child, WNOWAIT, NULL, NULL));
    LOOP_ROW(sd_event_add_child(e, &made, child, WEXITED | WNOHANG, NULL, NULL));
    LOOP_ROW(sd_event_add_child(e, &made, child, WSTOPPED, NULL, NULL));
    LOOP_ROW(sd_event_add_child_pidfd(e, &made, pidfd, WEXITED, NULL, NULL));
    LOOP_ROW(sd_event_add_child_pidfd(e, &made, pidfd, 0, NULL, NULL));
    LOOP_ROW(sd_event_add_child_pidfd(e, &made, -1, 0, NULL, NULL));
    LOOP_ROW(sd_event_add_child_pidfd(e, &made, fd, WSTOPPED, NULL, NULL));
    LOOP_ROW(sd_event_add_defer(e, &made, NULL, NULL));
    LOOP_ROW(sd_event_add_post(e, &made, NULL, NULL));
    LOOP_ROW(sd_event_add_exit(e, &made, on_plain, NULL));
    LOOP_ROW(sd_event_add_exit(e, &made, NULL, NULL));
    LOOP_ROW(sd_event_add_inotify(e, &made, ".", IN_CREATE, NULL, NULL));
    LOOP_ROW(sd_event_add_inotify(e, &made, ".", IN_CREATE | IN_MASK_ADD, NULL, NULL));
    LOOP_ROW(sd_event_add_inotify(e, &made, NULL, IN_CREATE, NULL, NULL));
    LOOP_ROW(sd_event_add_inotify_fd(e, &made, folder, IN_CREATE, NULL, NULL));
    LOOP_ROW(sd_event_add_inotify_fd(e, &made, folder, IN_CREATE | IN_MASK_ADD, NULL, NULL));
    LOOP_ROW(sd_event_add_inotify_fd(e, &made, -1, IN_MASK_ADD, NULL, NULL));
    LOOP_ROW(sd_event_add_inotify_fd(e, &made, 999, IN_CREATE, NULL, NULL));
    LOOP_ROW(sd_event_add_memory_pressure(e, &made, NULL, NULL));
    LOOP_ROW(sd_event_add_cpu_pressure(e, &made, NULL, NULL));
    LOOP_ROW(sd_event_add_io_pressure(e, &made, NULL, NULL));
}
