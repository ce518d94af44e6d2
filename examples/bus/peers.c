/* Two sd-bus peers from libsystemd, on whatever loop they are given. */

#include <systemd/sd-bus.h>
#include <systemd/sd-event.h>

#define TRY(call) do { int r = (call); if (r < 0) return r; } while (0)

/* Written in Rust. */
void greeted(const char *greeting);

static int on_call(sd_bus_message *call, void *userdata, sd_bus_error *error) {
    (void) userdata, (void) error;
    return sd_bus_reply_method_return(call, "s", "hello over D-Bus");
}

static int on_reply(sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    const char *greeting;
    (void) userdata, (void) error;
    int r = sd_bus_message_read(reply, "s", &greeting);
    if (r > 0)
        greeted(greeting);
    return sd_event_exit(sd_bus_get_event(sd_bus_message_get_bus(reply)), r > 0 ? 0 : 1);
}

static int open_peer(sd_bus **bus, sd_event *loop, int fd, int is_server) {
    sd_id128_t id = {.qwords = {is_server, 0}};
    TRY(sd_bus_new(bus));
    TRY(sd_bus_set_fd(*bus, fd, fd));
    TRY(sd_bus_set_server(*bus, is_server, id));
    TRY(sd_bus_set_anonymous(*bus, 1));
    TRY(sd_bus_attach_event(*bus, loop, SD_EVENT_PRIORITY_NORMAL));
    return sd_bus_start(*bus);
}

/* Takes both ends of a socket pair, and makes one call the other. The peers last for the process. */
int start_greeting(sd_event *loop, int server_fd, int client_fd) {
    static sd_bus *server, *client;
    TRY(open_peer(&server, loop, server_fd, 1));
    TRY(open_peer(&client, loop, client_fd, 0));
    TRY(sd_bus_add_object(server, NULL, "/peer", on_call, NULL));
    return sd_bus_call_method_async(client, NULL, NULL, "/peer", "example.Peer", "Greet", on_reply, NULL, "");
}
