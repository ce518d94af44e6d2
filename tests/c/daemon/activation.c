/* What the service manager passes in the environment: sockets, and the watchdog's timeout. */

#include <sys/vfs.h>
#include <systemd/sd-daemon.h>

#include "harness.h"

static void set_number(const char *name, unsigned long long number) {
    char text[24];
    sprintf(text, "%llu", number);
    setenv(name, text, true);
}

/* Leaves `count` descriptors open, as a manager would. */
static void pass(int count) {
    loop = sd_event_unref(loop);
    for (int i = 0; i < count; i++)
        MUST(dup2(STDIN_FILENO, SD_LISTEN_FDS_START + i));
    set_number("LISTEN_PID", getpid());
    set_number("LISTEN_FDS", count);
}

static int listen_with(const char *name, const char *value) {
    setenv(name, value, true);
    return sd_listen_fds(false);
}

static int count_variables(void) {
    int count = 0;
    while (environ && environ[count])
        count++;
    return count;
}

SCENARIO(passed_descriptors_are_counted_and_closed_on_exec) {
    SHOW(sd_listen_fds(false));
    pass(3);
    SHOW(listen_with("LISTEN_FDS", "2"));
    for (int fd = 3; fd < 6; fd++)
        SHOW(fcntl(fd, F_GETFD));
    SHOW(count_variables());
    unsetenv("LISTEN_FDS");
    SHOW(sd_listen_fds(false));
}

SCENARIO(the_descriptors_are_only_for_the_named_process) {
    pass(1);
    set_number("LISTEN_PID", getpid() + 1);
    SHOW(sd_listen_fds(false));
    SHOW(listen_with("LISTEN_FDS", "junk"));
    SHOW(listen_with("LISTEN_PID", "junk"));
    SHOW(listen_with("LISTEN_PID", ""));
    SHOW(listen_with("LISTEN_PID", "0"));
    SHOW(listen_with("LISTEN_PID", "-1"));
    SHOW(listen_with("LISTEN_PID", "2147483648"));
    unsetenv("LISTEN_PID");
    SHOW(sd_listen_fds(false));
}

static int own_pidfd(void) {
    enum { PIDFS = 0x50494446 };
    struct statfs system;
    int pidfd = open_pidfd(getpid());
    MUST(fstatfs(pidfd, &system));
    needs(system.f_type == PIDFS, "Linux 6.9");
    return pidfd;
}

SCENARIO(a_process_id_that_was_reused_is_told_by_its_inode) {
    uint64_t id = 0;
    struct stat status;
    pass(1);
    int pidfd = own_pidfd();
    MUST(fstat(pidfd, &status));
    SHOW(sd_pidfd_get_inode_id(pidfd, &id));
    SHOW((uint32_t) id == (uint32_t) status.st_ino);
    SHOW(sd_pidfd_get_inode_id(pidfd, NULL));
    SHOW(sd_pidfd_get_inode_id(-1, &id));
    SHOW(sd_pidfd_get_inode_id(999, &id));
    SHOW(sd_pidfd_get_inode_id(socket_pair().near, &(uint64_t) {0}));
    set_number("LISTEN_PIDFDID", id);
    SHOW(sd_listen_fds(false));
    set_number("LISTEN_PIDFDID", id + 1);
    SHOW(sd_listen_fds(false));
    SHOW(listen_with("LISTEN_PIDFDID", "junk"));
}

SCENARIO(the_count_must_be_a_positive_number_of_open_descriptors) {
    static const char *const counts[] = {
        "0", "-1", "", "junk", "2 ", " 2", "+2", "02", "0x2", "3", "2147483644", "2147483645", "2147483648",
    };
    pass(2);
    for (size_t i = 0; i < LENGTH(counts); i++)
        say("\"%s\": %s", counts[i], result_text(listen_with("LISTEN_FDS", counts[i])));
}

static void show_names(const char *list) {
    char **names = NULL;
    list ? setenv("LISTEN_FDNAMES", list, true) : unsetenv("LISTEN_FDNAMES");
    printf("%s: %s", list ?: "unset", result_text(sd_listen_fds_with_names(false, &names)));
    for (char **name = names; name && *name; name++) {
        printf(" [%s]", *name);
        free(*name);
    }
    say("%s", names ? "" : ", no array");
    free(names);
}

SCENARIO(each_descriptor_has_a_name) {
    show_names(NULL);
    show_names("a");
    pass(2);
    show_names(NULL);
    show_names("http:admin socket");
    show_names(":");
    show_names("a:");
    show_names("");
    show_names("a");
    show_names("a:b:c");
    show_names("a\\:b:\"c\\\\\"");
    show_names("a:b\\");
    SHOW(sd_listen_fds_with_names(false, NULL));
    pass(1);
    show_names("");
}

SCENARIO(the_listening_variables_are_unset_on_request_whatever_the_outcome) {
    char **names;
    for (int variant = 0; variant < 3; variant++) {
        pass(1);
        setenv("LISTEN_FDNAMES", "one:too many", true);
        if (variant == 2)
            setenv("LISTEN_PIDFDID", "junk", true);
        SHOW(variant == 1 ? sd_listen_fds_with_names(true, &names) : sd_listen_fds(true));
        SHOW(count_variables());
    }
}

SCENARIO(the_watchdogs_timeout_is_given_to_the_named_process) {
    SHOW_OUT(uint64_t, sd_watchdog_enabled(false, &out));
    setenv("WATCHDOG_USEC", "30000000000", true);
    SHOW_OUT(uint64_t, sd_watchdog_enabled(false, &out));
    set_number("WATCHDOG_PID", getpid() + 1);
    SHOW_OUT(uint64_t, sd_watchdog_enabled(false, &out));
    set_number("WATCHDOG_PID", getpid());
    SHOW(sd_watchdog_enabled(true, NULL));
    SHOW(count_variables());
    setenv("WATCHDOG_USEC", "1", true);
    setenv("WATCHDOG_PID", "junk", true);
    SHOW(sd_watchdog_enabled(true, NULL));
    SHOW(count_variables());
}

SCENARIO(the_watchdogs_timeout_is_a_number_as_c_writes_it) {
    static const char *const timeouts[] = {
        "0", "", "5s", "-5", "-0", " 5", "5 ", "+5", "010", "08", "0x10", "0X1f", "0x", "0b11", "0o17", "+0x10",
        "0x-1", "++5", "18446744073709551615", "18446744073709551616", "1000000000000000000000000000000000000000",
    };
    for (size_t i = 0; i < LENGTH(timeouts); i++) {
        uint64_t timeout = 0;
        setenv("WATCHDOG_USEC", timeouts[i], true);
        int result = sd_watchdog_enabled(false, &timeout);
        say("\"%s\": %s, %" PRIu64, timeouts[i], result_text(result), timeout);
    }
}

SCENARIO(systemd_has_booted_if_its_folder_exists) {
    enter_sandbox();
    hide("/run");
    SHOW(sd_booted());
    MUST(mkdir("/run/systemd", 0700));
    touch("/run/systemd/system");
    SHOW(sd_booted());
    MUST(unlink("/run/systemd/system"));
    MUST(mkdir("/run/systemd/system", 0700));
    SHOW(sd_booted());
}
