/* A pressure source copes with whatever its peer does. */

#include "harness.h"

/* Adds the source "p" and returns the other end of its socket. */
static int add_connected(const char *base64_to_send) {
    int listener = bound_socket("socket", SOCK_STREAM);
    setenv("MEMORY_PRESSURE_WATCH", absolute("socket"), true);
    setenv("MEMORY_PRESSURE_WRITE", base64_to_send, true);
    add_memory_pressure("p", 0);
    return MUST(accept(listener, NULL, NULL));
}

SCENARIO(a_closed_peer_turns_a_pressure_source_off) {
    close(add_connected(""));
    drain();
    EXPECT(mode_of(named("p")), SD_EVENT_OFF);
    EXPECT_TEXT(ran(), "");
    EXPECT(sleeps(), true);
}

SCENARIO(a_closed_peer_counts_as_a_handler_failing_with_eio) {
    close(add_connected(""));
    MUST(sd_event_source_set_exit_on_failure(named("p"), true));
    step(2);
    EXPECT(sd_event_get_state(loop), SD_EVENT_FINISHED);
    int code;
    MUST(sd_event_get_exit_code(loop, &code));
    EXPECT(code, -EIO);
}

SCENARIO(a_peer_that_closes_before_the_write_raises_no_sigpipe) {
    close(add_connected("aGk="));
    drain();
    EXPECT(mode_of(named("p")), SD_EVENT_OFF);
}

SCENARIO(a_pressure_source_turned_off_before_its_write_does_not_spin) {
    int peer = add_connected("aGk=");
    turn(named("p"), SD_EVENT_OFF);
    step(1);
    put(peer, "x");
    EXPECT(sleeps(), true);
    turn(named("p"), SD_EVENT_ON);
    drain();
    EXPECT_TEXT(ran(), "p");
}
