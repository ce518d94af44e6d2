/* sd_notify() and its relatives, with a socket of the scenario's own as the service manager. */

#include <pthread.h>
#include <stddef.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "harness.h"

static int manager;

/* What came with the last message. */
static struct ucred sender;
static int passed[4], passed_count;

static void listen_as_manager(void) {
    setenv("NOTIFY_SOCKET", absolute("notify"), true);
    manager = bound_socket("notify", SOCK_DGRAM);
    MUST(setsockopt(manager, SOL_SOCKET, SO_PASSCRED, &(int) {1}, sizeof(int)));
}

static const char *heard(void) {
    static char text[1 << 16];
    _Alignas(struct cmsghdr) char control[256];
    struct iovec buffer = {text, sizeof text - 1};
    struct msghdr message = {
        .msg_iov = &buffer, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control,
    };
    if (!is_readable(manager))
        return "(nothing)";
    text[MUST(recvmsg(manager, &message, 0))] = '\0';
    passed_count = 0;
    for (size_t at = 0; at < message.msg_controllen;) {
        struct cmsghdr *part = (struct cmsghdr *) (control + at);
        size_t size = part->cmsg_len - CMSG_LEN(0);
        memcpy(part->cmsg_type == SCM_RIGHTS ? (void *) passed : &sender, CMSG_DATA(part), size);
        if (part->cmsg_type == SCM_RIGHTS)
            passed_count = size / sizeof(int);
        at += CMSG_SPACE(size);
    }
    return text;
}

static int notify_at(const char *address) {
    setenv("NOTIFY_SOCKET", address, true);
    return sd_notify(false, "READY=1");
}

SCENARIO(without_a_manager_nothing_is_sent) {
    SHOW(sd_notify(false, "READY=1"));
    SHOW(sd_notifyf(true, "ERRNO=%d", 2));
    SHOW(sd_notify_barrier(false, NEVER));
    SHOW(sd_notify(false, NULL));
    SHOW(sd_pid_notify_with_fds(0, false, "FDSTORE=1", NULL, 1));
}

SCENARIO(a_notification_is_one_datagram) {
    listen_as_manager();
    SHOW(sd_notify(false, "READY=1\nSTATUS=up"));
    SHOW_TEXT(heard());
    SHOW(sender.pid == getpid() && sender.uid == getuid());
    SHOW(sd_notify(false, ""));
    SHOW_TEXT(heard());
    SHOW(count_fds("socket:"));
}

SCENARIO(a_notification_can_be_formatted) {
    listen_as_manager();
    SHOW(sd_notifyf(false, "STATUS=%s %d %.1f %lld", "at", 7, 0.5, 1LL << 40));
    SHOW_TEXT(heard());
    SHOW(sd_pid_notifyf(0, false, "ERRNO=%d", 2));
    SHOW_TEXT(heard());
    SHOW(sd_notifyf(false, "%50000d", 1));
    SHOW(strlen(heard()));
    int (*unchecked)(int, const char *, ...) = sd_notifyf;
    SHOW(unchecked(true, NULL));
    SHOW(getenv("NOTIFY_SOCKET") != NULL);
}

SCENARIO(the_address_is_unset_on_request_whatever_the_outcome) {
    listen_as_manager();
    SHOW(sd_notify(true, "READY=1"));
    SHOW(sd_notify(false, "READY=1"));
    setenv("NOTIFY_SOCKET", "junk", true);
    SHOW(sd_notify(true, "READY=1"));
    SHOW(getenv("NOTIFY_SOCKET") != NULL);
    setenv("NOTIFY_SOCKET", "junk", true);
    SHOW(sd_notify(true, NULL));
    SHOW(getenv("NOTIFY_SOCKET") != NULL);
    setenv("NOTIFY_SOCKET", "junk", true);
    SHOW(sd_notify_barrier(true, 0));
    SHOW(getenv("NOTIFY_SOCKET") != NULL);
}

static const char *of_length(char first, size_t length) {
    static char address[256];
    memset(address, 'x', length);
    address[0] = first, address[length] = '\0';
    return address;
}

SCENARIO(the_address_must_be_absolute_or_abstract) {
    listen_as_manager();
    close(bound_socket("deserted", SOCK_DGRAM));
    bound_socket("stream", SOCK_STREAM);
    mock_the_hypervisor();
    SHOW(notify_at(""));
    SHOW(notify_at("notify"));
    SHOW(notify_at("/"));
    SHOW(notify_at("@"));
    SHOW(notify_at(absolute("missing")));
    SHOW(notify_at(absolute("deserted")));
    SHOW(notify_at(absolute("stream")));
    SHOW(notify_at(of_length('/', 107)));
    SHOW(notify_at(of_length('/', 108)));
    SHOW(notify_at(of_length('@', 107)));
    SHOW(notify_at(of_length('@', 108)));
    SHOW_TEXT(heard());
}

SCENARIO(a_notification_reaches_an_abstract_address) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t length = sizeof address;
    manager = MUST(socket(AF_UNIX, SOCK_DGRAM, 0));
    MUST(bind(manager, (struct sockaddr *) &address, offsetof(struct sockaddr_un, sun_path)));
    MUST(getsockname(manager, (struct sockaddr *) &address, &length));
    address.sun_path[0] = '@';
    SHOW(notify_at(address.sun_path));
    SHOW_TEXT(heard());
}

SCENARIO(descriptors_go_along) {
    Pair pair = socket_pair();
    int many[254];
    listen_as_manager();
    SHOW(sd_pid_notify_with_fds(0, false, "FDSTORE=1", (int[]) {pair.near, pair.far}, 2));
    SHOW_TEXT(heard());
    SHOW(passed_count);
    put(passed[0], "through");
    SHOW_TEXT(take(pair.far));
    SHOW(sd_pid_notifyf_with_fds(0, false, &pair.near, 1, "FDNAME=%s", "near"));
    SHOW_TEXT(heard());
    SHOW(passed_count);
    SHOW(sd_pid_notify_with_fds(0, false, "FDSTORE=1", NULL, 0));
    SHOW(sd_pid_notify_with_fds(0, false, "FDSTORE=1", &(int) {-1}, 1));
    SHOW(sd_pid_notify_with_fds(0, false, "FDSTORE=1", &(int) {999}, 1));
    for (size_t i = 0; i < LENGTH(many); i++)
        many[i] = pair.near;
    SHOW(sd_pid_notify_with_fds(0, false, "FDSTORE=1", many, 253));
    SHOW(sd_pid_notify_with_fds(0, false, "FDSTORE=1", many, 254));
}

SCENARIO(another_sender_is_named_if_the_caller_may) {
    enter_sandbox();
    needs(unshare(CLONE_NEWPID) == 0, "PID namespaces");
    if (MUST(fork()) > 0) {
        int status;
        MUST(wait(&status));
        _exit(status != 0);
    }
    pid_t other = spawn_sleeper();
    listen_as_manager();
    SHOW(sd_pid_notify(other, false, "READY=1"));
    SHOW_TEXT(heard());
    SHOW(sender.pid == other);
    SHOW(sd_pid_notify(9999, false, "READY=2"));
    SHOW_TEXT(heard());
    SHOW(sender.pid == getpid());
    SHOW(sd_pid_notify(-1, false, "READY=3"));
    SHOW_TEXT(heard());
    drop_capabilities();
    SHOW(sd_pid_notify_with_fds(other, false, "READY=4", &manager, 1));
    SHOW_TEXT(heard());
    SHOW(sender.pid == getpid() && passed_count == 1);
    _exit(EXIT_SUCCESS);
}

static void *answer_barrier(void *unused) {
    MUST(poll(&(struct pollfd) {.fd = manager, .events = POLLIN}, 1, -1));
    SHOW_TEXT(heard());
    SHOW(passed_count);
    close(passed[0]);
    return unused;
}

SCENARIO(a_barrier_waits_until_the_manager_closes_its_descriptor) {
    pthread_t thread;
    listen_as_manager();
    EXPECT(pthread_create(&thread, NULL, answer_barrier, NULL), 0);
    SHOW(sd_notify_barrier(false, NEVER));
    EXPECT(pthread_join(thread, NULL), 0);
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    SHOW(sd_pid_notify_barrier(0, false, 20 * MSEC));
    SHOW(clock_now(CLOCK_MONOTONIC) - start >= 20 * MSEC);
    SHOW(sd_notify_barrier(false, 0));
    SHOW(count_fds("pipe:"));
}

static void show_vsock(const char *address) {
    int result = notify_at(address);
    say("%s: %s, \"%s\"", address, result_text(result), hypervisor_heard());
}

SCENARIO(a_vsock_address_has_a_type_a_cid_and_a_port) {
    static const char *const addresses[] = {
        "vsock:7:1234",  "vsock-dgram:7:1", "vsock-stream:7:1",   "vsock-seqpacket:7:1", "vsock-other:7:1",
        "vsock:",        "vsock:7",         "vsock:7:",           "vsock::1",            "vsock:7:1:2",
        "vsock:x:1",     "vsock:7:x",       "vsock:-1:1",         "vsock:7:-1",          "vsock:0x10:010",
        "vsock:host:1",  "vsock:local:1",   "vsock:hypervisor:1", "vsock:any:1",         "vsock:4294967295:1",
        "vsock:7:0",     "vsock:4294967296:1", "vsock:7:4294967295", "vsock:7:4294967296",
    };
    mock_the_hypervisor();
    for (size_t i = 0; i < LENGTH(addresses); i++)
        show_vsock(addresses[i]);
}

SCENARIO(a_vsock_without_a_type_takes_the_first_that_the_hypervisor_has) {
    static const int errors[] = {ENODEV, ESOCKTNOSUPPORT, EPROTONOSUPPORT, EAFNOSUPPORT, EOPNOTSUPP, EMFILE};
    mock_the_hypervisor();
    for (size_t i = 0; i < LENGTH(errors); i++) {
        say("with %s", result_text(-errors[i]));
        hypervisor = (Hypervisor) {.refusals[SOCK_DGRAM] = errors[i]};
        show_vsock("vsock:7:1");
        show_vsock("vsock-dgram:7:1");
        hypervisor.refusals[SOCK_SEQPACKET] = errors[i];
        show_vsock("vsock:7:1");
        hypervisor.refusals[SOCK_STREAM] = errors[i];
        show_vsock("vsock:7:1");
    }
}

SCENARIO(a_vsock_sends_from_a_privileged_port_if_it_can) {
    mock_the_hypervisor();
    hypervisor = (Hypervisor) {.busy_port = 1023};
    show_vsock("vsock-stream:7:1");
    hypervisor = (Hypervisor) {.bind_error = EACCES};
    show_vsock("vsock-stream:7:1");
    hypervisor = (Hypervisor) {.bind_error = EIO};
    show_vsock("vsock-stream:7:1");
    hypervisor = (Hypervisor) {.connect_error = ECONNREFUSED};
    show_vsock("vsock-stream:7:1");
}

SCENARIO(a_vsock_carries_no_sender_and_no_descriptor) {
    mock_the_hypervisor();
    setenv("NOTIFY_SOCKET", "vsock-stream:7:1", true);
    SHOW(sd_pid_notify(getppid(), false, "READY=1"));
    SHOW_TEXT(hypervisor_heard());
    SHOW(sd_pid_notify_with_fds(0, false, "FDSTORE=1", &(int) {0}, 1));
    SHOW_TEXT(hypervisor_heard());
    SHOW(sd_notify_barrier(false, 0));
    SHOW_TEXT(hypervisor_heard());
}

SCENARIO(a_privileged_program_still_notifies) {
    become_privileged();
    listen_as_manager();
    SHOW(sd_notify(false, "READY=1"));
    SHOW_TEXT(heard());
}
