/* Writing the trace, and failing a scenario. */

#include <limits.h>
#include <stdarg.h>

#include "harness.h"

void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

const char *result_text(long long result) {
    static char number[24];
#define NAME(error) case -error: return #error
    switch (result) {
        NAME(EAGAIN); NAME(EBADF); NAME(EBADMSG); NAME(EBUSY); NAME(ECHILD); NAME(ECONNREFUSED); NAME(EDOM);
        NAME(EEXIST); NAME(EHOSTDOWN); NAME(EINVAL); NAME(EIO); NAME(EISDIR); NAME(ELOOP); NAME(EMFILE);
        NAME(ENODATA); NAME(ENOENT); NAME(ENOEXEC); NAME(ENOMEM); NAME(ENOPKG); NAME(ENOTDIR); NAME(ENOTTY);
        NAME(ENXIO); NAME(EOPNOTSUPP); NAME(EOVERFLOW); NAME(EPERM); NAME(EPIPE); NAME(ERANGE);
        NAME(EREMOTEIO); NAME(ESRCH); NAME(ESTALE); NAME(E2BIG); NAME(EACCES); NAME(EAFNOSUPPORT);
        NAME(ENAMETOOLONG); NAME(ENOBUFS); NAME(ENODEV); NAME(EPFNOSUPPORT); NAME(EPROTO); NAME(EPROTONOSUPPORT);
        NAME(EPROTOTYPE); NAME(ESOCKTNOSUPPORT); NAME(ETIMEDOUT);
    }
    snprintf(number, sizeof number, "%lld", result);
    return number;
}

const char *without_folder(const char *path) {
    static char text[PATH_MAX];
    const char *folder = absolute("");
    if (strncmp(path, folder, strlen(folder)) != 0)
        return path;
    snprintf(text, sizeof text, "$PWD/%s", path + strlen(folder));
    return text;
}

int must(long long value, const char *expression, const char *file, int line) {
    if (value >= 0)
        return (int) value;
    fprintf(stderr, "%s:%d: %s gave %s", file, line, expression, value == -1 ? "-1" : result_text(value));
    fprintf(stderr, " (errno: %s)\n", strerror(errno));
    _exit(EXIT_FAILURE);
}

void expect(long long value, long long expected, const char *expression, const char *file, int line) {
    char text[24];
    snprintf(text, sizeof text, "%s", result_text(value));
    expect_text(text, result_text(expected), expression, file, line);
}

void expect_text(const char *value, const char *expected, const char *expression, const char *file, int line) {
    if (strcmp(value, expected) == 0)
        return;
    fprintf(stderr, "%s:%d: %s is \"%s\", expected \"%s\"\n", file, line, expression, value, expected);
    _exit(EXIT_FAILURE);
}
