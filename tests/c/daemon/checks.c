/* The sd_is_*() functions. */

#include <arpa/inet.h>
#include <mqueue.h>
#include <sched.h>
#include <stddef.h>
#include <sys/mount.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "harness.h"

static void show_checks(const char *name, int fd) {
    struct sockaddr_in any = {.sin_family = AF_INET};
    printf("%s:", name);
#define CHECK(label, call) printf(" %s %s", label, result_text(call))
    CHECK("fifo", sd_is_fifo(fd, NULL));
    CHECK("special", sd_is_special(fd, NULL));
    CHECK("mq", sd_is_mq(fd, NULL));
    CHECK("socket", sd_is_socket(fd, AF_UNSPEC, 0, -1));
    CHECK("inet", sd_is_socket_inet(fd, AF_UNSPEC, 0, -1, 0));
    CHECK("sockaddr", sd_is_socket_sockaddr(fd, 0, (struct sockaddr *) &any, sizeof any, -1));
    CHECK("unix", sd_is_socket_unix(fd, 0, -1, NULL, 0));
    putchar('\n');
}

SCENARIO(each_check_knows_its_own_kind_of_descriptor) {
    int ends[2];
    MUST(pipe(ends));
    show_checks("negative", -1);
    show_checks("closed", 999);
    show_checks("pipe", ends[0]);
    show_checks("file", MUST(open("file", O_RDWR | O_CREAT, 0600)));
    show_checks("folder", MUST(open(".", O_RDONLY)));
    show_checks("device", MUST(open("/dev/null", O_RDONLY)));
    show_checks("proc", MUST(open("/proc/version", O_RDONLY)));
    show_checks("unix", socket_pair().near);
    show_checks("inet", MUST(socket(AF_INET, SOCK_DGRAM, 0)));
}

SCENARIO(a_fifo_or_special_file_is_matched_with_its_path) {
    MUST(mkfifo("fifo", 0600));
    MUST(mkfifo("other", 0600));
    MUST(symlink("fifo", "link"));
    MUST(symlink("circle", "circle"));
    int fifo = MUST(open("fifo", O_RDWR)), null = MUST(open("/dev/null", O_RDONLY));
    int version = MUST(open("/proc/version", O_RDONLY));
    SHOW(sd_is_fifo(fifo, "fifo"));
    SHOW(sd_is_fifo(fifo, "link"));
    SHOW(sd_is_fifo(fifo, "other"));
    SHOW(sd_is_fifo(fifo, "missing"));
    SHOW(sd_is_fifo(fifo, "fifo/below"));
    SHOW(sd_is_fifo(fifo, "circle"));
    SHOW(sd_is_fifo(null, "circle"));
    SHOW(sd_is_special(null, "/dev/null"));
    SHOW(sd_is_special(null, "/dev/zero"));
    SHOW(sd_is_special(null, "/proc/version"));
    SHOW(sd_is_special(null, "missing"));
    SHOW(sd_is_special(null, "circle"));
    SHOW(sd_is_special(version, "/proc/version"));
    SHOW(sd_is_special(version, "/proc/uptime"));
}

SCENARIO(a_message_queue_is_matched_with_its_name) {
    enter_sandbox();
    needs(unshare(CLONE_NEWIPC) == 0, "IPC namespaces");
    hide("/dev");
    MUST(mkdir("/dev/mqueue", 0700));
    needs(mount("mqueue", "/dev/mqueue", "mqueue", 0, NULL) == 0, "message queues");
    int queue = MUST(mq_open("/queue", O_RDWR | O_CREAT, 0600, NULL));
    MUST(mq_open("/other", O_RDWR | O_CREAT, 0600, NULL));
    show_checks("queue", queue);
    SHOW(sd_is_mq(queue, "/queue"));
    SHOW(sd_is_mq(queue, "/other"));
    SHOW(sd_is_mq(queue, "/missing"));
    SHOW(sd_is_mq(queue, "queue"));
    SHOW(sd_is_mq(STDIN_FILENO, "queue"));
}

SCENARIO(a_socket_is_matched_by_family_type_and_listening) {
    int listener = bound_socket("listener", SOCK_STREAM), datagram = bound_socket("datagram", SOCK_DGRAM);
    SHOW(sd_is_socket(listener, AF_UNIX, SOCK_STREAM, 2));
    SHOW(sd_is_socket(listener, AF_UNIX, SOCK_STREAM, 0));
    SHOW(sd_is_socket(listener, AF_UNIX, SOCK_DGRAM, -1));
    SHOW(sd_is_socket(listener, AF_INET, 0, -1));
    SHOW(sd_is_socket(datagram, AF_UNSPEC, SOCK_DGRAM, 0));
    SHOW(sd_is_socket(datagram, AF_UNSPEC, 0, 1));
    SHOW(sd_is_socket(listener, -1, 0, -1));
    SHOW(sd_is_socket(listener, AF_UNSPEC, -1, -1));
    SHOW(sd_is_socket(-1, -1, -1, -1));
    SHOW(sd_is_socket(999, -1, 0, -1));
    SHOW(sd_is_socket_unix(listener, -1, -1, NULL, 0));
    SHOW(sd_is_socket_inet(listener, AF_UNIX, 0, -1, 0));
}

SCENARIO(a_unix_socket_is_matched_with_its_address) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address, header = offsetof(struct sockaddr_un, sun_path);
    int named = bound_socket("name", SOCK_STREAM), unnamed = socket_pair().near;
    int abstract = MUST(socket(AF_UNIX, SOCK_DGRAM, 0));
    MUST(bind(abstract, (struct sockaddr *) &address, header));
    MUST(getsockname(abstract, (struct sockaddr *) &address, &size));
    SHOW(sd_is_socket_unix(named, SOCK_STREAM, 1, "name", 0));
    SHOW(sd_is_socket_unix(named, 0, -1, "name", 4));
    SHOW(sd_is_socket_unix(named, 0, -1, "name", 5));
    SHOW(sd_is_socket_unix(named, 0, -1, "nam", 0));
    SHOW(sd_is_socket_unix(named, 0, -1, "names", 0));
    SHOW(sd_is_socket_unix(named, 0, -1, "", 0));
    SHOW(sd_is_socket_unix(named, SOCK_DGRAM, -1, "name", 0));
    SHOW(sd_is_socket_unix(unnamed, 0, -1, "", 0));
    SHOW(sd_is_socket_unix(unnamed, 0, -1, "name", 0));
    SHOW(sd_is_socket_unix(abstract, 0, -1, address.sun_path, size - header));
    SHOW(sd_is_socket_unix(abstract, 0, -1, address.sun_path, size - header - 1));
    SHOW(sd_is_socket_unix(abstract, 0, -1, address.sun_path, size - header + 1));
    SHOW(sd_is_socket_unix(abstract, 0, -1, address.sun_path, 0));
}

#define IS_AT(fd, address) sd_is_socket_sockaddr(fd, 0, (struct sockaddr *) &address, sizeof address, -1)

static int bound_to(void *address, socklen_t size) {
    int fd = socket(((struct sockaddr *) address)->sa_family, SOCK_STREAM, 0);
    needs(fd >= 0 && bind(fd, address, size) == 0, "IPv4 and IPv6");
    MUST(getsockname(fd, address, &size));
    return fd;
}

SCENARIO(an_ipv4_socket_is_matched_with_its_port_and_address) {
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = bound_to(&own, sizeof own), port = ntohs(own.sin_port);
    struct sockaddr_in any_port = own, other_port = own, other_host = own;
    any_port.sin_port = 0, other_port.sin_port ^= 1, other_host.sin_addr.s_addr = INADDR_ANY;
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6};
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    SHOW(sd_is_socket_inet(fd, AF_INET, SOCK_STREAM, 0, port));
    SHOW(sd_is_socket_inet(fd, AF_UNSPEC, 0, -1, port ^ 1));
    SHOW(sd_is_socket_inet(fd, AF_INET6, 0, -1, 0));
    SHOW(sd_is_socket_inet(fd, AF_INET, 0, 1, 0));
    SHOW(IS_AT(fd, own));
    SHOW(IS_AT(fd, any_port));
    SHOW(IS_AT(fd, other_port));
    SHOW(IS_AT(fd, other_host));
    SHOW(IS_AT(fd, ipv6));
    SHOW(IS_AT(fd, local));
    SHOW(sd_is_socket_sockaddr(fd, SOCK_DGRAM, (struct sockaddr *) &own, sizeof own, -1));
    SHOW(sd_is_socket_sockaddr(fd, 0, (struct sockaddr *) &own, sizeof own - 1, -1));
    SHOW(sd_is_socket_sockaddr(fd, 0, (struct sockaddr *) &ipv6, sizeof own, -1));
    SHOW(sd_is_socket_sockaddr(fd, 0, (struct sockaddr *) &own, 1, -1));
    SHOW(sd_is_socket_sockaddr(fd, 0, NULL, sizeof own, -1));
}

SCENARIO(an_ipv6_socket_is_matched_with_its_flow_and_scope_too) {
    /* In a network of its own, since nothing need be configured to bind to the unspecified address. */
    enter_sandbox();
    needs(unshare(CLONE_NEWNET) == 0, "network namespaces");
    struct sockaddr_in6 own = {.sin6_family = AF_INET6};
    int fd = bound_to(&own, sizeof own);
    struct sockaddr_in6 any_port = own, other_port = own, other_host = own, other_flow = own, other_scope = own;
    any_port.sin6_port = 0, other_port.sin6_port ^= 1, other_host.sin6_addr = in6addr_loopback;
    other_flow.sin6_flowinfo = 1, other_scope.sin6_scope_id = 1;
    SHOW(sd_is_socket_inet(fd, AF_INET6, 0, -1, ntohs(own.sin6_port)));
    SHOW(sd_is_socket_inet(fd, AF_UNSPEC, 0, -1, ntohs(other_port.sin6_port)));
    SHOW(IS_AT(fd, own));
    SHOW(IS_AT(fd, any_port));
    SHOW(IS_AT(fd, other_port));
    SHOW(IS_AT(fd, other_host));
    SHOW(IS_AT(fd, other_flow));
    SHOW(IS_AT(fd, other_scope));
    SHOW(sd_is_socket_sockaddr(fd, 0, (struct sockaddr *) &own, sizeof own - 1, -1));
}
