/* An ordinary daemon's calls, with a socket of its own as the service manager. */

#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-event.h>

int main(void) {
    /* Binding to no name makes the kernel pick an unused abstract one. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    if (bind(manager, (struct sockaddr *) &address, sizeof(sa_family_t)) < 0 ||
        getsockname(manager, (struct sockaddr *) &address, &(socklen_t) {sizeof address}) < 0)
        return EXIT_FAILURE;
    address.sun_path[0] = '@';
    setenv("NOTIFY_SOCKET", address.sun_path, 1);
    setenv("WATCHDOG_USEC", "30000000", 1);

    __attribute__((cleanup(sd_event_unrefp))) sd_event *loop = NULL;
    if (sd_listen_fds(1) != 0 || sd_event_default(&loop) < 0 || sd_notifyf(0, "READY=%d", 1) <= 0 ||
        sd_event_set_watchdog(loop, 1) <= 0)
        return EXIT_FAILURE;

    char message[64];
    for (int length; (length = recv(manager, message, sizeof message, 0)) > 0;)
        printf("%.*s\n", length, message);
    return EXIT_SUCCESS;
}
