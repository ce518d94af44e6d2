/* A stand-in for the other end of a vsock. These functions take the place of the C library's, and give the
 * library under test one end of a socket pair. No vsock reaches the kernel. */

#include <dlfcn.h>
#include <sys/syscall.h>

#include "harness.h"

#include <linux/vm_sockets.h>

#define NEXT(function) ((__typeof__(&function)) dlsym(RTLD_NEXT, #function))

#ifdef __GLIBC__
#define ADDRESS(name) __CONST_SOCKADDR_ARG name
#define GENERIC(name) name.__sockaddr__
#else
#define ADDRESS(name) const struct sockaddr *name
#define GENERIC(name) name
#endif

Hypervisor hypervisor;

static struct {
    int fd, peer, type;
    struct sockaddr_vm from, to;
} latest = {.fd = -1, .peer = -1};

void mock_the_hypervisor(void) {
    /* For a library that would go round these functions. */
    fail_system_call_with(SYS_socket, 0, AF_VSOCK, EAFNOSUPPORT);
#ifdef SYS_socketcall
    /* A filter cannot see this call's family. */
    enum { CONNECT = 3 };
    fail_system_call_with(SYS_socketcall, 0, CONNECT, EAFNOSUPPORT);
#endif
}

static int fail(int error) {
    errno = error;
    return -1;
}

static bool note(struct sockaddr_vm *noted, const struct sockaddr *address) {
    bool is_vsock = address && address->sa_family == AF_VSOCK;
    if (is_vsock)
        memcpy(noted, address, sizeof *noted);
    return is_vsock;
}

int socket(int family, int flags, int protocol) {
    if (family != AF_VSOCK)
        return NEXT(socket)(family, flags, protocol);
    int type = flags & ~(SOCK_CLOEXEC | SOCK_NONBLOCK), fds[2];
    if (hypervisor.refusals[type])
        return fail(hypervisor.refusals[type]);
    MUST(socketpair(AF_UNIX, flags, 0, fds));
    /* It takes nothing until it has been read from, like a connection that is still being made. */
    while (hypervisor.is_slow && send(fds[0], "", 1, MSG_DONTWAIT) > 0)
        continue;
    /* A sender may wait for the other end to finish. */
    MUST(shutdown(fds[1], SHUT_WR));
    latest = (__typeof__(latest)) {.fd = fds[0], .peer = fds[1], .type = type, .from.svm_port = VMADDR_PORT_ANY};
    return fds[0];
}

int bind(int fd, ADDRESS(address), socklen_t length) {
    struct sockaddr_vm from;
    if (!note(&from, GENERIC(address)))
        return NEXT(bind)(fd, address, length);
    if (hypervisor.bind_error)
        return fail(hypervisor.bind_error);
    if (from.svm_port == hypervisor.busy_port)
        return fail(EADDRINUSE);
    latest.from = from;
    return 0;
}

int connect(int fd, ADDRESS(address), socklen_t length) {
    if (!note(&latest.to, GENERIC(address)))
        return NEXT(connect)(fd, address, length);
    return hypervisor.connect_error ? fail(hypervisor.connect_error) : 0;
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags) {
    struct msghdr copy = *message;
    if (note(&latest.to, copy.msg_name))
        copy.msg_name = NULL, copy.msg_namelen = 0;
    /* As the kernel does for a vsock. */
    if (fd == latest.fd)
        copy.msg_control = NULL, copy.msg_controllen = 0;
    return NEXT(sendmsg)(fd, &copy, flags);
}

const char *hypervisor_heard(void) {
    static const char *const types[] = {
        [SOCK_STREAM] = "stream", [SOCK_DGRAM] = "dgram", [SOCK_SEQPACKET] = "seqpacket",
    };
    static char text[256];
    char bytes[128] = "";
    while (!bytes[0])
        if (latest.peer < 0 || recv(latest.peer, bytes, sizeof bytes - 1, MSG_DONTWAIT) <= 0)
            return "";
    snprintf(text, sizeof text, "%s, by %s from port %d to %u:%u", bytes, types[latest.type],
             (int) latest.from.svm_port, latest.to.svm_cid, latest.to.svm_port);
    return text;
}
