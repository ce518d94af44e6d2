/* Two sd-bus peers on one loop, joined by a socket pair. One call is answered and another times out, so
 * libsystemd's I/O, timer, prepare and exit sources all have to work. */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <systemd/sd-bus.h>
#include <systemd/sd-event.h>

#define MUST(call) must(call, #call)

static void must(int result, const char *call) {
    if (result < 0) {
        fprintf(stderr, "%s: %s\n", call, strerror(-result));
        exit(EXIT_FAILURE);
    }
}

static int on_call(sd_bus_message *call, void *userdata, sd_bus_error *error) {
    (void) userdata, (void) error;
    if (sd_bus_message_is_method_call(call, NULL, "Greet"))
        MUST(sd_bus_reply_method_return(call, "s", "hello"));
    return 1;
}

static void call(sd_bus *bus, const char *method, uint64_t timeout, sd_bus_message_handler_t on_reply) {
    sd_bus_message *message;
    MUST(sd_bus_message_new_method_call(bus, &message, NULL, "/peer", "test.Peer", method));
    MUST(sd_bus_call_async(bus, NULL, message, on_reply, NULL, timeout));
    sd_bus_message_unref(message);
}

static int on_silence(sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    (void) userdata, (void) error;
    puts(sd_bus_message_get_errno(reply) == ETIMEDOUT ? "timed out" : "answered");
    return sd_event_exit(sd_bus_get_event(sd_bus_message_get_bus(reply)), 0);
}

static int on_greeting(sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    const char *greeting;
    (void) userdata, (void) error;
    MUST(sd_bus_message_read(reply, "s", &greeting));
    puts(greeting);
    call(sd_bus_message_get_bus(reply), "Ignore", 1000, on_silence);
    return 0;
}

static sd_bus *open_peer(sd_event *loop, int fd, int is_server) {
    sd_id128_t id = {.qwords = {is_server, 0}};
    sd_bus *bus;
    MUST(sd_bus_new(&bus));
    MUST(sd_bus_set_fd(bus, fd, fd));
    MUST(sd_bus_set_server(bus, is_server, id));
    MUST(sd_bus_set_anonymous(bus, 1));
    MUST(sd_bus_attach_event(bus, loop, SD_EVENT_PRIORITY_NORMAL));
    MUST(sd_bus_start(bus));
    return bus;
}

int main(void) {
    sd_event *loop;
    int fds[2];
    MUST(sd_event_new(&loop));
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) < 0 ? -errno : 0);
    sd_bus *server = open_peer(loop, fds[0], 1), *client = open_peer(loop, fds[1], 0);

    MUST(sd_bus_add_object(server, NULL, "/peer", on_call, NULL));
    call(client, "Greet", UINT64_MAX, on_greeting);
    MUST(sd_event_loop(loop));
    puts(sd_bus_is_open(client) ? "still open" : "closed on exit");

    sd_bus_unref(client);
    sd_bus_unref(server);
    sd_event_unref(loop);
    return EXIT_SUCCESS;
}
