/* sd-bus on the loop: two peers, joined by a socket pair. */

#include <systemd/sd-bus.h>

#include "harness.h"

static sd_bus *server, *client;
static int replies, reply_error;

static int on_call(sd_bus_message *call, void *userdata, sd_bus_error *error) {
    (void) userdata, (void) error;
    if (sd_bus_message_is_method_call(call, NULL, "Greet"))
        MUST(sd_bus_reply_method_return(call, NULL));
    return 1;
}

static int on_reply(sd_bus_message *reply, void *action, sd_bus_error *error) {
    (void) error;
    replies++;
    reply_error = sd_bus_message_get_errno(reply);
    if (action)
        ((void (*)(void)) action)();
    return 0;
}

static void call(const char *method, uint64_t timeout, void (*action)(void)) {
    sd_bus_message *message;
    MUST(sd_bus_message_new_method_call(client, &message, NULL, "/peer", "test.Peer", method));
    MUST(sd_bus_call_async(client, NULL, message, on_reply, action, timeout));
    sd_bus_message_unref(message);
}

static void await_replies(int count) {
    while (replies < count)
        MUST(sd_event_run(loop, NEVER));
}

static sd_bus *open_peer(int fd, bool is_server, sd_event *event, int priority) {
    sd_bus *bus;
    MUST(sd_bus_new(&bus));
    MUST(sd_bus_set_fd(bus, fd, fd));
    MUST(sd_bus_set_server(bus, is_server, (sd_id128_t) {.qwords = {is_server, 0}}));
    MUST(sd_bus_set_anonymous(bus, true));
    MUST(sd_bus_attach_event(bus, event, priority));
    MUST(sd_bus_start(bus));
    return bus;
}

static void connect_peers(int priority) {
    Pair pair = socket_pair();
    server = open_peer(pair.near, true, loop, priority);
    client = open_peer(pair.far, false, loop, priority);
    MUST(sd_bus_add_object(server, NULL, "/peer", on_call, NULL));
    call("Greet", NEVER, NULL);
    await_replies(1);
    drain();
}

static void free_peers(void) {
    client = sd_bus_close_unref(client);
    server = sd_bus_close_unref(server);
}

static void greet(Source *source) {
    (void) source;
    call("Greet", NEVER, NULL);
}

SCENARIO(calls_from_other_handlers_are_answered_or_time_out) {
    connect_peers(0);
    EXPECT(sd_bus_get_event(client) == loop, true);
    EXPECT(sleeps(), true);
    with_action(add_timer("timer", 0, clock_now(CLOCK_MONOTONIC) + 5 * MSEC), greet);
    await_replies(2);
    EXPECT(reply_error, 0);
    call("Ignore", 5 * MSEC, NULL);
    await_replies(3);
    EXPECT(reply_error, ETIMEDOUT);
    for (int i = 0; i < 1000; i++)
        greet(NULL);
    await_replies(1003);
    free_peers();
}

SCENARIO(a_bus_runs_at_its_priority) {
    connect_peers(10);
    Source *busy = quietly(add_busy_socket("busy", 9));
    greet(NULL);
    step(50);
    EXPECT(replies, 1);
    MUST(sd_event_source_set_priority(busy, 11));
    step(50);
    EXPECT(replies, 2);
    free_peers();
}

static void expect_open(Source *source) {
    EXPECT(sd_bus_is_open(client), strcmp(probe(source)->name, "before") == 0);
}

SCENARIO(a_bus_is_closed_among_the_exit_handlers) {
    connect_peers(10);
    with_action(add_exit("before", -1), expect_open);
    with_action(add_exit("after", 1), expect_open);
    MUST(sd_event_exit(loop, 7));
    EXPECT(sd_event_loop(loop), 7);
    EXPECT_TEXT(ran(), "beforeafter");
    EXPECT(sd_bus_get_event(client) == NULL, true);
    free_peers();
}

SCENARIO(a_bus_can_end_the_loop_when_its_peer_goes) {
    connect_peers(0);
    add_exit("exit", 0);
    MUST(sd_bus_set_exit_on_disconnect(client, true));
    sd_bus_close(server);
    /* The code depends on the version of libsystemd. */
    int code = sd_event_loop(loop);
    EXPECT(code == EXIT_FAILURE || code == -ECONNRESET, true);
    EXPECT_TEXT(ran(), "exit");
    free_peers();
}

SCENARIO(a_bus_can_be_freed_by_its_own_handler_and_leaves_nothing_behind) {
    int sets = count_fds("[eventpoll]");
    connect_peers(0);
    call("Greet", NEVER, free_peers);
    await_replies(2);
    drain();
    EXPECT(count_fds("[eventpoll]"), sets);
    loop = sd_event_unref(loop);
    EXPECT(count_fds("anon_inode"), 0);
}

SCENARIO(a_bus_keeps_the_default_loop_alive) {
    client = open_peer(socket_pair().near, false, NULL, 0);
    EXPECT(sd_event_default(NULL), 1);
    MUST(sd_event_get_state(sd_bus_get_event(client)));
    EXPECT(sd_bus_attach_event(client, loop, 0), -EBUSY);
    free_peers();
    EXPECT(sd_event_default(NULL), 0);
}

SCENARIO(a_bus_can_move_to_another_loop) {
    connect_peers(0);
    EXPECT(sd_bus_detach_event(client), 1);
    EXPECT(sd_bus_detach_event(server), 1);
    EXPECT(sd_bus_get_event(client) == NULL, true);
    sd_event_unref(loop);
    MUST(sd_event_new(&loop));
    MUST(sd_bus_attach_event(client, loop, 1));
    MUST(sd_bus_attach_event(server, loop, 2));
    greet(NULL);
    await_replies(2);
    free_peers();
}

static void talk_on_a_new_loop(void) {
    MUST(sd_event_new(&loop));
    connect_peers(0);
}

SCENARIO(the_first_bus_may_come_after_the_default_loop_is_of_no_more_use) {
    sd_event *ended;
    MUST(sd_event_default(&ended));
    EXPECT(in_fork(talk_on_a_new_loop), 0);
    MUST(sd_event_exit(ended, 0));
    MUST(sd_event_loop(ended));
    connect_peers(0);
    free_peers();
    sd_event_unref(ended);
}
