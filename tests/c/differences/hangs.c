/* The loop never sleeps, and prepare never returns 0, while there is something to do. */

#include "harness.h"

#define SHORT (20 * MSEC)

SCENARIO(work_is_not_hidden_by_an_expiry_callback) {
    Source *limited = add_busy_socket("l", 1);
    MUST(sd_event_source_set_ratelimit_expire_callback(limited, on_expiry));
    exhaust(limited, SHORT);
    sleep_for(SHORT);
    add_defer("d", 0);
    EXPECT(sd_event_prepare(loop), 1);
    MUST(sd_event_dispatch(loop));
    step(1);
    EXPECT_TEXT(ran(), "dl");
}

SCENARIO(wait_does_not_sleep_on_a_defer_added_after_prepare) {
    EXPECT(sd_event_prepare(loop), 0);
    add_defer("d", 0);
    EXPECT(sd_event_wait(loop, NEVER), 1);
    MUST(sd_event_dispatch(loop));
    EXPECT_TEXT(ran(), "d");
}

SCENARIO(an_exit_source_left_on_lets_its_equals_run) {
    turn(add_exit("a", 0), SD_EVENT_ON);
    add_exit("b", 0);
    MUST(sd_event_exit(loop, 0));
    step(4);
    EXPECT_TEXT(ran(), "abaa");
}

static int turn_off(Source *source, void *userdata) {
    (void) userdata;
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

SCENARIO(a_loop_made_idle_by_a_prepare_callback_exits) {
    MUST(sd_event_set_exit_on_idle(loop, true));
    MUST(sd_event_source_set_prepare(add_socket("io", 0), turn_off));
    EXPECT(sd_event_prepare(loop), 1);
    EXPECT(sd_event_dispatch(loop), 0);
    EXPECT(sd_event_get_state(loop), SD_EVENT_FINISHED);
}

static int request_exit(Source *source, void *userdata) {
    (void) userdata;
    return sd_event_exit(sd_event_source_get_event(source), 0);
}

SCENARIO(a_host_hears_of_an_exit_requested_by_a_prepare_callback) {
    MUST(sd_event_get_fd(loop));
    MUST(sd_event_source_set_prepare(add_socket("io", 0), request_exit));
    EXPECT(sd_event_prepare(loop), 1);
    EXPECT(sd_event_dispatch(loop), 0);
}

SCENARIO(timers_on_every_clock_fire_under_libfaketime) {
    restart_under_libfaketime(1);
    for (const clockid_t *clock = (clockid_t[]) {CLOCK_MONOTONIC, CLOCK_BOOTTIME, -1}; *clock >= 0; clock++) {
        Probe *self = new_probe("timer");
        MUST(sd_event_add_time(loop, &self->source, *clock, clock_now(*clock) + 10 * MSEC, 1, on_time, self));
        await(self->source);
    }
    /* A busy loop does not sleep, and must see for itself that the time has come. */
    quietly(turn(add_defer("busy", 1), SD_EVENT_ON));
    quietly(turn(add_defer("busy", 1), SD_EVENT_ON));
    await(add_timer("urgent", 0, clock_now(CLOCK_MONOTONIC) + 50 * MSEC));
}

SCENARIO(a_slow_hypervisor_holds_up_only_the_watchdogs_ping) {
    mock_the_hypervisor();
    hypervisor.is_slow = true;
    setenv("WATCHDOG_USEC", "160000", true);
    setenv("NOTIFY_SOCKET", "vsock-seqpacket:7:1", true);
    EXPECT(sd_event_set_watchdog(loop, true), 1);
    EXPECT_TEXT(hypervisor_heard(), "");
    EXPECT(sd_event_run(loop, NEVER), 0);
    EXPECT_TEXT(hypervisor_heard(), "WATCHDOG=1, by seqpacket from port 1023 to 7:1");
}

static void run_for_an_hour(void) {
    while (sd_event_run(loop, HOUR + 1) >= 0)
        continue;
}

SCENARIO(a_thread_that_sleeps_with_a_timeout_can_be_cancelled) {
    cancel_during(run_for_an_hour);
}
