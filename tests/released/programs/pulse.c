/* Counts the heartbeats that arrive on a datagram socket, and raises the alarm when they stop:
 * `pulse SOCKET MILLISECONDS`. docs/porting.md turns it into pulse.rs. */

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-event.h>
#include <unistd.h>

#define TRY(call) do { int r = (call); if (r < 0) return r; } while (0)

typedef struct {
    const char *path;
    uint64_t patience;
    unsigned beats;
    sd_event_source *alarm;
} Pulse;

static int on_silence(sd_event_source *source, uint64_t time, void *userdata) {
    Pulse *pulse = userdata;
    printf("silent after %u beats\n", pulse->beats);
    return 0;
}

static int on_beat(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Pulse *pulse = userdata;
    if (recv(fd, NULL, 0, 0) < 0)
        return -errno;
    pulse->beats++;
    TRY(sd_event_source_set_time_relative(pulse->alarm, pulse->patience));
    return sd_event_source_set_enabled(pulse->alarm, SD_EVENT_ONESHOT);
}

static int on_query(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    Pulse *pulse = userdata;
    printf("%u beats\n", pulse->beats);
    return 0;
}

static int on_stop(sd_event_source *source, void *userdata) {
    Pulse *pulse = userdata;
    return unlink(pulse->path) < 0 ? -errno : 0;
}

static int open_socket(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return -ENAMETOOLONG;
    strcpy(address.sun_path, path);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *) &address, sizeof address) < 0)
        return -errno;
    return fd;
}

static int run(sd_event *loop, Pulse *pulse) {
    sd_event_source *source;
    int fd;

    TRY(sd_event_set_signal_exit(loop, 1));

    TRY(sd_event_add_time_relative(loop, &pulse->alarm, CLOCK_MONOTONIC, pulse->patience, 1000, on_silence, pulse));

    TRY(fd = open_socket(pulse->path));
    TRY(sd_event_add_io(loop, &source, fd, EPOLLIN, on_beat, pulse));
    TRY(sd_event_source_set_io_fd_own(source, 1));
    TRY(sd_event_source_set_exit_on_failure(source, 1));
    TRY(sd_event_source_set_floating(source, 1));
    sd_event_source_unref(source);

    TRY(sd_event_add_signal(loop, NULL, SIGUSR1 | SD_EVENT_SIGNAL_PROCMASK, on_query, pulse));
    TRY(sd_event_add_exit(loop, NULL, on_stop, pulse));

    puts("ready");
    return sd_event_loop(loop);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: pulse SOCKET MILLISECONDS\n", stderr);
        return EXIT_FAILURE;
    }
    setlinebuf(stdout);
    Pulse pulse = {.path = argv[1], .patience = strtoull(argv[2], NULL, 10) * 1000};

    sd_event *loop = NULL;
    int r = sd_event_default(&loop);
    if (r >= 0)
        r = run(loop, &pulse);
    sd_event_source_unref(pulse.alarm);
    sd_event_unref(loop);
    if (r < 0)
        fprintf(stderr, "pulse: %s\n", strerror(-r));
    return r < 0 ? EXIT_FAILURE : r;
}
