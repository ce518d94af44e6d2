/* Clocks, descriptors, files and signal masks. */

#include <limits.h>
#include <sys/timerfd.h>
#include <sys/un.h>

#include "harness.h"

/* No scenario that looks at its descriptors opens this many. */
enum { FD_LIMIT = 64 };

static uint64_t nanoseconds(struct timespec time) {
    return (uint64_t) time.tv_sec * 1000000000 + (uint64_t) time.tv_nsec;
}

static uint64_t clock_nanoseconds(clockid_t clock) {
    struct timespec now;
    MUST(clock_gettime(clock, &now));
    return nanoseconds(now);
}

uint64_t clock_now(clockid_t clock) {
    return clock_nanoseconds(clock) / 1000;
}

void sleep_for(uint64_t usec) {
    MUST(usleep(usec));
}

Pair socket_pair(void) {
    int fds[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds));
    return (Pair) {fds[0], fds[1]};
}

void put(int fd, const char *text) {
    EXPECT(write(fd, text, strlen(text)), strlen(text));
}

bool is_open(int fd) {
    return fcntl(fd, F_GETFD) >= 0;
}

bool is_readable(int fd) {
    return MUST(poll(&(struct pollfd) {.fd = fd, .events = POLLIN}, 1, 0)) > 0;
}

const char *take(int fd) {
    static char text[512];
    char bytes[sizeof text / 2 - 1], *end = text;
    int count = is_readable(fd) ? MUST(read(fd, bytes, sizeof bytes)) : 0;
    *end = '\0';
    for (int i = 0; i < count; i++)
        end += bytes[i] ? sprintf(end, "%c", bytes[i]) : sprintf(end, "\\0");
    return text;
}

void write_file(const char *path, const char *text) {
    int fd = MUST(open(path, O_WRONLY | O_CREAT, 0600));
    put(fd, text);
    close(fd);
}

void touch(const char *path) {
    close(MUST(open(path, O_WRONLY | O_CREAT, 0600)));
}

const char *absolute(const char *name) {
    static char path[PATH_MAX];
    EXPECT(getcwd(path, sizeof path / 2) != NULL, true);
    return strcat(strcat(path, "/"), name);
}

int bound_socket(const char *name, int type) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = MUST(socket(AF_UNIX, type, 0));
    strcpy(address.sun_path, name);
    MUST(bind(fd, (struct sockaddr *) &address, sizeof address));
    if (type == SOCK_STREAM)
        MUST(listen(fd, 8));
    return fd;
}

int count_fds(const char *word) {
    int count = 0;
    for (int fd = 0; fd < FD_LIMIT; fd++) {
        char path[32], target[PATH_MAX] = "";
        sprintf(path, "/proc/self/fd/%d", fd);
        count += readlink(path, target, sizeof target - 1) > 0 && strstr(target, word);
    }
    return count;
}

static const char *fdinfo(int fd) {
    static char text[4096];
    char path[32];
    text[0] = '\0';
    if (is_open(fd)) {
        sprintf(path, "/proc/self/fdinfo/%d", fd);
        int file = MUST(open(path, O_RDONLY));
        text[MUST(read(file, text, sizeof text - 1))] = '\0';
        close(file);
    }
    return text;
}

int count_in_fdinfo(const char *word) {
    int count = 0;
    for (int fd = 0; fd < FD_LIMIT; fd++)
        for (const char *rest = fdinfo(fd); (rest = strstr(rest, word)); rest++)
            count++;
    return count;
}

/* The kernel tells only the time that remains, so two clock readings bracket the setting. The tightest
 * of many brackets is narrower than a microsecond, and load can only widen it. */
static bool is_set_between(int timer, clockid_t clock, uint64_t earliest, uint64_t latest) {
    for (int i = 0; i < 50; i++) {
        struct itimerspec setting;
        uint64_t before = clock_nanoseconds(clock);
        MUST(timerfd_gettime(timer, &setting));
        uint64_t after = clock_nanoseconds(clock), remaining = nanoseconds(setting.it_value);
        if (remaining == 0 || after + remaining < earliest * 1000 || (before + remaining) / 1000 > latest)
            return false;
    }
    return true;
}

bool wakes_between(clockid_t clock, uint64_t earliest, uint64_t latest) {
    char line[32];
    sprintf(line, "clockid: %d\n", (int) clock);
    for (int fd = 0; fd < FD_LIMIT; fd++)
        if (strstr(fdinfo(fd), line) && is_set_between(fd, clock, earliest, latest))
            return true;
    return false;
}

void block(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    MUST(sigprocmask(SIG_BLOCK, &set, NULL));
}

bool is_blocked(int number) {
    sigset_t set;
    MUST(sigprocmask(SIG_BLOCK, NULL, &set));
    return sigismember(&set, number);
}
