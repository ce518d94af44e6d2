/* Ways to run the loop. */

#include "harness.h"

/* A run also returns 0 after an internal wake-up, so it takes a few to be sure that nothing is left. */
enum { SETTLING_RUNS = 4 };

void show_state(void) {
    static const char *const names[] = {
        "INITIAL", "ARMED", "PENDING", "RUNNING", "EXITING", "FINISHED", "PREPARING",
    };
    say("the loop is %s", names[MUST(sd_event_get_state(loop))]);
}

void poll_loop(void) {
    if (MUST(sd_event_prepare(loop)) == 0)
        EXPECT(sd_event_wait(loop, 0), 1);
}

void step(unsigned count) {
    while (count-- > 0)
        MUST(sd_event_run(loop, 0));
}

void drain(void) {
    for (int runs = 0, idle = 0; idle < SETTLING_RUNS; runs++) {
        EXPECT(runs < 100, true);
        idle = MUST(sd_event_run(loop, 0)) == 0 ? idle + 1 : 0;
    }
    say("idle");
}

void await(Source *source) {
    Probe *awaited = probe(source);
    for (unsigned before = awaited->runs; awaited->runs == before;)
        MUST(sd_event_run(loop, NEVER));
}

void exhaust(Source *source, uint64_t interval) {
    bool was_quiet = probe(source)->quiet;
    MUST(sd_event_source_set_ratelimit(source, interval, 1));
    /* A stall between two runs can outlast a short interval, so their number is not fixed. */
    probe(source)->quiet = true;
    while (MUST(sd_event_source_is_ratelimited(source)) == 0)
        step(1);
    probe(source)->quiet = was_quiet;
}

bool sleeps(void) {
    for (int i = 0; i < SETTLING_RUNS; i++) {
        uint64_t start = clock_now(CLOCK_MONOTONIC);
        if (MUST(sd_event_run(loop, 50 * MSEC)) == 0 && clock_now(CLOCK_MONOTONIC) - start >= 50 * MSEC)
            return true;
    }
    return false;
}
