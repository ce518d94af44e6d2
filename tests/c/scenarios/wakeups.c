/* When the loop asks to be woken, as its timerfds show. All times lie far ahead, so nothing waits. */

#include "harness.h"

#define MINUTE (60 * SEC)
#define BOOT_ID "/proc/sys/kernel/random/boot_id"

/* The offset that an id gives every wake-up on a machine, so that they coincide. */
static uint64_t offset_from(const char *path) {
    union {
        unsigned char bytes[16];
        uint64_t halves[2];
    } id;
    FILE *file = fopen(path, "r");
    needs(file, path);
    for (size_t i = 0; i < sizeof id.bytes; i++) {
        EXPECT(fscanf(file, "%2hhx", &id.bytes[i]), 1);
        MUST(fscanf(file, "%*[-]"));
    }
    fclose(file);
    return (id.halves[0] ^ id.halves[1]) % MINUTE;
}

/* The last moment before `latest` on the coarsest grid that has one in the window. */
static uint64_t sleep_between(uint64_t earliest, uint64_t latest, uint64_t offset) {
    const uint64_t grids[] = {MINUTE, 10 * SEC, SEC, 250 * MSEC};
    if (latest - earliest <= 1)
        return earliest;
    for (size_t i = 0; i < LENGTH(grids); i++) {
        uint64_t moment = latest - 1 - (latest - 1 - offset) % grids[i];
        if (moment >= earliest)
            return moment;
    }
    return latest;
}

/* Arms the loop as a host would and compares its wake-up. */
static bool wakes_at(clockid_t clock, uint64_t time) {
    MUST(sd_event_get_fd(loop));
    EXPECT(sd_event_prepare(loop), 0);
    bool found = wakes_between(clock, time, time);
    EXPECT(sd_event_wait(loop, 0), 0);
    return found;
}

/* A moment, an hour or so from now, that lies on every grid. */
static uint64_t grid_point(clockid_t clock, uint64_t offset) {
    return clock_now(clock) / MINUTE * MINUTE + HOUR + offset;
}

static Source *set_window(Source *timer, uint64_t earliest, uint64_t latest) {
    MUST(sd_event_source_set_time(timer, earliest));
    MUST(sd_event_source_set_time_accuracy(timer, latest - earliest));
    return timer;
}

SCENARIO(a_wakeup_falls_on_the_coarsest_grid_in_its_window) {
    const struct {
        int64_t earliest, latest, wakeup;
    } cases[] = {
        {7, 8, 7},
        {7, 9, 9},
        {7, 250 * MSEC, 250 * MSEC},
        {7, 600 * MSEC, 500 * MSEC},
        {7, 2600 * MSEC, 2 * SEC},
        {7, 25 * SEC, 20 * SEC},
        {7, 135 * SEC, 120 * SEC},
        {0, 59 * SEC, 0},
        {1, 60 * SEC, 50 * SEC},
        {1, 60 * SEC + 1, 60 * SEC},
    };
    uint64_t base = grid_point(CLOCK_MONOTONIC, offset_from(BOOT_ID));
    Source *timer = add_timer("timer", 0, NEVER);
    for (size_t i = 0; i < LENGTH(cases); i++) {
        set_window(timer, base + cases[i].earliest, base + cases[i].latest);
        say("from %" PRId64 " to %" PRId64 ", wakes at %" PRId64 ": %d", cases[i].earliest, cases[i].latest,
            cases[i].wakeup, wakes_at(CLOCK_MONOTONIC, base + cases[i].wakeup));
    }
    SHOW(wakes_at(CLOCK_MONOTONIC, base + 61 * SEC));
}

/* Spread over every order of magnitude from a microsecond to a few minutes. */
static uint64_t random_span(unsigned short seed[3]) {
    int bits = nrand48(seed) % 29;
    return 1 + nrand48(seed) % (1L << bits);
}

static void compare_random_wakeups(clockid_t clock) {
    enum { ROUNDS = 300, TIMERS = 6 };
    unsigned short seed[3] = {1, 2, clock};
    uint64_t offset = offset_from(BOOT_ID), base = clock_now(clock) + HOUR;
    uint64_t times[TIMERS], limits[TIMERS];
    Source *timers[TIMERS];
    int agreed = 0;

    for (int i = 0; i < TIMERS; i++) {
        times[i] = limits[i] = NEVER;
        MUST(sd_event_add_time(loop, &new_probe("timer")->source, clock, NEVER, 0, on_time, NULL));
        timers[i] = named("timer");
    }
    for (int round = 0; round < ROUNDS; round++) {
        int moved = nrand48(seed) % TIMERS, silenced = nrand48(seed) % TIMERS;
        turn(timers[silenced], SD_EVENT_OFF);
        times[silenced] = limits[silenced] = NEVER;
        times[moved] = base + random_span(seed);
        limits[moved] = times[moved] + random_span(seed);
        turn(set_window(timers[moved], times[moved], limits[moved]), SD_EVENT_ONESHOT);

        uint64_t earliest = NEVER, latest = NEVER;
        for (int i = 0; i < TIMERS; i++) {
            earliest = times[i] < earliest ? times[i] : earliest;
            latest = limits[i] < latest ? limits[i] : latest;
        }
        agreed += wakes_at(clock, sleep_between(earliest, latest, offset));
    }
    say("clock %d: %d of %d wake-ups agree", (int) clock, agreed, ROUNDS);
}

SCENARIO(each_clock_wakes_between_its_earliest_time_and_its_earliest_limit) {
    compare_random_wakeups(CLOCK_REALTIME);
    compare_random_wakeups(CLOCK_MONOTONIC);
    compare_random_wakeups(CLOCK_BOOTTIME);
}

SCENARIO(a_loop_without_live_timers_asks_for_no_wakeup) {
    uint64_t later = clock_now(CLOCK_MONOTONIC) + HOUR;
    Source *timer = add_timer("timer", 0, later);
    SHOW(wakes_at(CLOCK_MONOTONIC, later));
    turn(timer, SD_EVENT_OFF);
    MUST(sd_event_prepare(loop));
    SHOW(wakes_between(CLOCK_MONOTONIC, 0, NEVER));
}

SCENARIO(the_machine_id_stands_in_for_a_missing_boot_id) {
    enter_sandbox();
    hide("/proc/sys/kernel/random");
    hide("/etc");
    write_file("/etc/machine-id", "00112233445566778899aabbccddeef0\n");
    uint64_t base = grid_point(CLOCK_MONOTONIC, offset_from("/etc/machine-id"));
    set_window(add_timer("timer", 0, NEVER), base - 30 * SEC, base + 30 * SEC);
    SHOW(wakes_at(CLOCK_MONOTONIC, base));
}

SCENARIO(without_any_id_the_grids_start_at_0) {
    enter_sandbox();
    hide("/proc/sys/kernel/random");
    hide("/etc");
    uint64_t base = grid_point(CLOCK_MONOTONIC, 0);
    set_window(add_timer("timer", 0, NEVER), base - 30 * SEC, base + 30 * SEC);
    SHOW(wakes_at(CLOCK_MONOTONIC, base));
}

SCENARIO(a_rate_limit_ends_exactly_on_the_boot_clock) {
    MUST(sd_event_get_fd(loop));
    uint64_t before = clock_now(CLOCK_BOOTTIME);
    exhaust(add_busy_socket("io", 0), HOUR);
    uint64_t after = clock_now(CLOCK_BOOTTIME);
    MUST(sd_event_prepare(loop));
    SHOW(wakes_between(CLOCK_BOOTTIME, before + HOUR, after + HOUR));
}

SCENARIO(a_limited_source_that_is_off_asks_for_no_wakeup) {
    Source *io = add_busy_socket("io", 0);
    exhaust(io, HOUR);
    step(1);
    turn(io, SD_EVENT_OFF);
    MUST(sd_event_prepare(loop));
    SHOW(wakes_between(CLOCK_BOOTTIME, 0, NEVER));
}

SCENARIO(the_watchdog_wakes_between_half_and_three_quarters_of_its_period) {
    uint64_t offset = offset_from(BOOT_ID), before = clock_now(CLOCK_MONOTONIC);
    setenv("WATCHDOG_USEC", "3600000000", true);
    MUST(sd_event_get_fd(loop));
    MUST(sd_event_set_watchdog(loop, true));
    uint64_t after = clock_now(CLOCK_MONOTONIC);
    MUST(sd_event_prepare(loop));
    SHOW(wakes_between(CLOCK_MONOTONIC, sleep_between(before + HOUR / 2, before + HOUR * 3 / 4, offset),
                       sleep_between(after + HOUR / 2, after + HOUR * 3 / 4, offset)));
}
