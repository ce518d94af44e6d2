/* Sandboxes, emulators and preloaded libraries. */

#include <sys/mman.h>
#include <sys/syscall.h>

#include "harness.h"

static void drop_everything_and_start_anew(void) {
    SHOW(sd_event_run(loop, 0));
    drop_all();
    sd_event_unref(loop);
    SHOW(sd_event_new(&loop));
    add_timer("the child's timer", 0, 0);
    drain();
}

static void fork_where_wiping_gives(int error) {
    if (!has_restarted()) {
        fail_system_call_with(SYS_madvise, 2, MADV_WIPEONFORK, error);
        restart(command_line[0]);
    }
    Source *source = add_socket("the parent's socket", 0);
    step(1);
    SHOW(in_fork(drop_everything_and_start_anew));
    feed(source);
    drain();
}

/* As in gVisor. */
SCENARIO(forks_are_noticed_where_wiping_on_fork_is_refused) {
    fork_where_wiping_gives(EINVAL);
}

/* As in qemu-user 7.2. */
SCENARIO(forks_are_noticed_where_wiping_on_fork_is_ignored) {
    fork_where_wiping_gives(0);
}

static void run_wall_clock_timers(void) {
    Probe *absolute = new_probe("absolute"), *relative = new_probe("relative");
    uint64_t start = clock_now(CLOCK_REALTIME), now;
    MUST(sd_event_now(loop, CLOCK_REALTIME, &now));
    SHOW(start <= now && now < start + HOUR);
    MUST(sd_event_add_time(loop, &absolute->source, CLOCK_REALTIME, start + 100 * MSEC, 1, on_time, absolute));
    await(absolute->source);
    MUST(sd_event_add_time_relative(loop, &relative->source, CLOCK_REALTIME, 10 * MSEC, 1, on_time, relative));
    await(relative->source);
}

SCENARIO(timers_follow_libfaketime_into_the_future) {
    restart_under_libfaketime(1);
    run_wall_clock_timers();
}

SCENARIO(timers_follow_libfaketime_into_the_past) {
    restart_under_libfaketime(-1);
    run_wall_clock_timers();
}
