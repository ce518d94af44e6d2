/* sd-varlink on the loop. Debian's libsystemd is too old to have it, or its header. */

#include <pthread.h>

#include "harness.h"

typedef struct Link Link;
typedef struct Server Server;
typedef int Method(Link *link, void *parameters, uint64_t flags, void *userdata);
typedef int Reply(Link *link, void *parameters, const char *error, uint64_t flags, void *userdata);

#define OPTIONAL __attribute__((weak))
OPTIONAL int sd_varlink_connect_address(Link **ret, const char *address);
OPTIONAL int sd_varlink_bind_reply(Link *link, Reply *reply);
OPTIONAL int sd_varlink_invoke(Link *link, const char *method, void *parameters);
OPTIONAL int sd_varlink_reply(Link *link, void *parameters);
OPTIONAL int sd_varlink_is_connected(Link *link);
OPTIONAL int sd_varlink_attach_event(Link *link, sd_event *event, int64_t priority);
OPTIONAL sd_event *sd_varlink_get_event(Link *link);
OPTIONAL Link *sd_varlink_ref(Link *link);
OPTIONAL Link *sd_varlink_unref(Link *link);
OPTIONAL Link *sd_varlink_close_unref(Link *link);
OPTIONAL int sd_varlink_server_new(Server **ret, uint64_t flags);
OPTIONAL int sd_varlink_server_bind_method(Server *server, const char *name, Method *method);
OPTIONAL int sd_varlink_server_listen_address(Server *server, const char *address, mode_t mode);
OPTIONAL int sd_varlink_server_set_exit_on_idle(Server *server, int enable);
OPTIONAL int sd_varlink_server_attach_event(Server *server, sd_event *event, int64_t priority);
OPTIONAL sd_event *sd_varlink_server_get_event(Server *server);
OPTIONAL int sd_varlink_server_loop_auto(Server *server);
OPTIONAL Server *sd_varlink_server_unref(Server *server);

static int replies;

static int reply_now(Source *source, uint64_t usec, void *link) {
    (void) source, (void) usec;
    MUST(sd_varlink_reply(link, NULL));
    sd_varlink_unref(link);
    return 0;
}

/* The connection is one that libsystemd has attached by itself. */
static int reply_later(Link *link, void *parameters, uint64_t flags, void *userdata) {
    (void) parameters, (void) flags, (void) userdata;
    sd_event *event = sd_varlink_get_event(link);
    return MUST(sd_event_add_time_relative(event, NULL, CLOCK_MONOTONIC, MSEC, 1, reply_now, sd_varlink_ref(link)));
}

static int on_reply(Link *link, void *parameters, const char *error, uint64_t flags, void *userdata) {
    (void) link, (void) parameters, (void) flags, (void) userdata;
    replies += !error;
    return 0;
}

static Server *new_server(void) {
    Server *server;
    needs(sd_varlink_server_new, "sd-varlink");
    MUST(sd_varlink_server_new(&server, 0));
    MUST(sd_varlink_server_bind_method(server, "test.Peer.Greet", reply_later));
    return server;
}

static Link *greet(int priority) {
    Link *link;
    MUST(sd_varlink_connect_address(&link, absolute("socket")));
    MUST(sd_varlink_attach_event(link, loop, priority));
    MUST(sd_varlink_bind_reply(link, on_reply));
    MUST(sd_varlink_invoke(link, "test.Peer.Greet", NULL));
    while (replies == 0)
        MUST(sd_event_run(loop, NEVER));
    return link;
}

static Server *serve(void) {
    Server *server = new_server();
    MUST(sd_varlink_server_listen_address(server, absolute("socket"), 0600));
    MUST(sd_varlink_server_attach_event(server, loop, 0));
    EXPECT(sd_varlink_server_get_event(server) == loop, true);
    return server;
}

SCENARIO(a_varlink_server_answers_and_ends_the_loop_when_idle) {
    Server *server = serve();
    Link *link = greet(0);
    MUST(sd_varlink_server_set_exit_on_idle(server, true));
    EXPECT(sd_varlink_get_event(link) == loop, true);
    EXPECT(sleeps(), true);
    sd_varlink_close_unref(link);
    EXPECT(sd_event_loop(loop), 0);
    sd_varlink_server_unref(server);
    loop = sd_event_unref(loop);
    EXPECT(count_fds("anon_inode"), 0);
}

static Link *watched;

static void expect_connected(Source *source) {
    EXPECT(sd_varlink_is_connected(watched), strcmp(probe(source)->name, "before") == 0);
}

SCENARIO(a_varlink_connection_is_closed_among_the_exit_handlers) {
    Server *server = serve();
    watched = greet(-10);
    with_action(add_exit("before", -11), expect_connected);
    with_action(add_exit("after", -9), expect_connected);
    MUST(sd_event_exit(loop, 0));
    MUST(sd_event_loop(loop));
    EXPECT_TEXT(ran(), "beforeafter");
    sd_varlink_unref(watched);
    sd_varlink_server_unref(server);
}

static void *greet_and_leave(void *unused) {
    sd_varlink_close_unref(greet(0));
    return unused;
}

SCENARIO(a_varlink_server_can_make_its_own_loop) {
    char pid[16];
    pthread_t thread;
    Server *server = new_server();
    loop = sd_event_unref(loop);
    EXPECT(bound_socket("socket", SOCK_STREAM), 3);
    sprintf(pid, "%d", (int) getpid());
    setenv("LISTEN_PID", pid, true);
    setenv("LISTEN_FDS", "1", true);
    setenv("LISTEN_FDNAMES", "varlink", true);
    MUST(sd_event_new(&loop));
    EXPECT(pthread_create(&thread, NULL, greet_and_leave, NULL), 0);
    EXPECT(sd_varlink_server_loop_auto(server), 0);
    EXPECT(pthread_join(thread, NULL), 0);
    sd_varlink_server_unref(server);
}
