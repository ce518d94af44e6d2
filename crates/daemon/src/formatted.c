/* The notifications that take a format. Stable Rust cannot define a function with variable arguments. */

#define _GNU_SOURCE 1
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

static int notify(pid_t pid, int unset, const int *fds, size_t count, const char *format, va_list arguments) {
    char *state = NULL;
    if (format && vasprintf(&state, format, arguments) < 0) {
        if (unset)
            unsetenv("NOTIFY_SOCKET");
        return -ENOMEM;
    }
    int result = sd_pid_notify_with_fds(pid, unset, state, fds, count < UINT_MAX ? count : UINT_MAX);
    free(state);
    return result;
}

#define RETURN_NOTIFY(pid, fds, count)                                                                        \
    va_list arguments;                                                                                        \
    va_start(arguments, format);                                                                              \
    int result = notify(pid, unset, fds, count, format, arguments);                                           \
    va_end(arguments);                                                                                        \
    return result

int sd_notifyf(int unset, const char *format, ...) {
    RETURN_NOTIFY(0, NULL, 0);
}

int sd_pid_notifyf(pid_t pid, int unset, const char *format, ...) {
    RETURN_NOTIFY(pid, NULL, 0);
}

int sd_pid_notifyf_with_fds(pid_t pid, int unset, const int *fds, size_t count, const char *format, ...) {
    RETURN_NOTIFY(pid, fds, count);
}
