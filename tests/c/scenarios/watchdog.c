/* The service watchdog, with a socket of the scenario's own as the service manager. */

#include <stddef.h>
#include <sys/un.h>

#include "harness.h"

static int listen_as_manager(const char *period) {
    setenv("WATCHDOG_USEC", period, true);
    setenv("NOTIFY_SOCKET", absolute("notify"), true);
    return bound_socket("notify", SOCK_DGRAM);
}

static int try_period(const char *period) {
    MUST(sd_event_set_watchdog(loop, false));
    setenv("WATCHDOG_USEC", period, true);
    return sd_event_set_watchdog(loop, true);
}

static int try_pid(const char *pid) {
    setenv("WATCHDOG_PID", pid, true);
    return try_period("1000000");
}

SCENARIO(the_watchdog_stays_off_unless_the_environment_asks) {
    SHOW(sd_event_set_watchdog(loop, true));
    SHOW(sd_event_get_watchdog(loop));
}

SCENARIO(the_period_must_be_a_positive_number) {
    SHOW(try_period("0"));
    SHOW(try_period(""));
    SHOW(try_period("junk"));
    SHOW(try_period("5s"));
    SHOW(try_period("-5"));
    SHOW(try_period("18446744073709551615"));
    SHOW(try_period("18446744073709551616"));
    SHOW(try_period("18446744073709551614"));
    SHOW(try_period("1"));
}

SCENARIO(the_watchdog_is_only_for_the_named_process) {
    char own[16], foreign[16];
    sprintf(own, "%d", (int) getpid());
    sprintf(foreign, "%d", (int) getpid() + 1);
    SHOW(try_pid(own));
    SHOW(try_pid(foreign));
    SHOW(try_pid("junk"));
    SHOW(try_pid("0"));
}

SCENARIO(enabling_pings_at_once_and_returns_the_new_state) {
    int manager = listen_as_manager("3600000000");
    SHOW(sd_event_set_watchdog(loop, 2));
    SHOW_TEXT(take(manager));
    SHOW(sd_event_set_watchdog(loop, true));
    SHOW(sd_event_get_watchdog(loop));
    drain();
    SHOW_TEXT(take(manager));
    SHOW(sd_event_set_watchdog(loop, false));
    SHOW(sd_event_get_watchdog(loop));
    SHOW(getenv("WATCHDOG_USEC") && getenv("NOTIFY_SOCKET"));
}

SCENARIO(a_failed_ping_is_ignored) {
    close(listen_as_manager("1000"));
    SHOW(sd_event_set_watchdog(loop, true));
    sleep_for(MSEC);
    SHOW(sd_event_run(loop, 0));
}

SCENARIO(the_manager_may_have_an_abstract_address) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t length = sizeof address;
    int manager = MUST(socket(AF_UNIX, SOCK_DGRAM, 0));
    /* Binding to no name makes the kernel pick an unused abstract one. */
    MUST(bind(manager, (struct sockaddr *) &address, offsetof(struct sockaddr_un, sun_path)));
    MUST(getsockname(manager, (struct sockaddr *) &address, &length));
    address.sun_path[0] = '@';
    setenv("NOTIFY_SOCKET", address.sun_path, true);
    SHOW(try_period("3600000000"));
    SHOW_TEXT(take(manager));
}

SCENARIO(the_manager_may_be_behind_a_vsock) {
    mock_the_hypervisor();
    setenv("NOTIFY_SOCKET", "vsock:7:1234", true);
    SHOW(try_period("40000"));
    SHOW_TEXT(hypervisor_heard());
    hypervisor.refusals[SOCK_DGRAM] = ENODEV;
    SHOW(sd_event_run(loop, NEVER));
    SHOW_TEXT(hypervisor_heard());
    setenv("NOTIFY_SOCKET", "vsock-stream:7:1234", true);
    SHOW(sd_event_run(loop, NEVER));
    SHOW_TEXT(hypervisor_heard());
}

static int enable_with_period_of_40_ms(void) {
    int manager = listen_as_manager("40000");
    MUST(sd_event_set_watchdog(loop, true));
    take(manager);
    return manager;
}

SCENARIO(a_sleeping_loop_wakes_to_ping_after_half_the_period) {
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    int manager = enable_with_period_of_40_ms();
    SHOW(sd_event_run(loop, NEVER));
    SHOW(clock_now(CLOCK_MONOTONIC) - start >= 20 * MSEC);
    SHOW_TEXT(take(manager));
    SHOW(sd_event_run(loop, NEVER));
    SHOW_TEXT(take(manager));
}

SCENARIO(a_busy_loop_pings_after_a_quarter_of_the_period) {
    int manager = enable_with_period_of_40_ms();
    for (int i = 0; i < 3; i++)
        add_defer("equal", 0);
    for (int i = 0; i < 3; i++) {
        sleep_for(10 * MSEC);
        step(1);
        SHOW_TEXT(take(manager));
    }
}

SCENARIO(a_disabled_watchdog_neither_pings_nor_wakes) {
    int manager = enable_with_period_of_40_ms();
    MUST(sd_event_set_watchdog(loop, false));
    SHOW(sleeps());
    SHOW_TEXT(take(manager));
}

SCENARIO(an_exiting_loop_no_longer_pings) {
    int manager = enable_with_period_of_40_ms();
    add_exit("exit", 0);
    MUST(sd_event_exit(loop, 0));
    sleep_for(40 * MSEC);
    SHOW(sd_event_loop(loop));
    SHOW_TEXT(take(manager));
}

/* A service with file capabilities would be killed if it did not. The caller chooses no byte of the message. */
SCENARIO(a_privileged_program_still_pings) {
    become_privileged();
    int manager = listen_as_manager("3600000000");
    SHOW(sd_event_set_watchdog(loop, true));
    SHOW_TEXT(take(manager));
}
