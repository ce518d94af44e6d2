/* SPDX-License-Identifier: MIT */

/* The sd-daemon API of systemd v262, as libsdevent-daemon provides it for systems without libsystemd.
 *
 * Every function reports failure as a negated errno value. A non-zero unset_environment removes the variables
 * that the function reads, whether or not it succeeds; no other thread may use the environment meanwhile.
 *
 * Link with: pkg-config --cflags --libs sdevent-daemon */

#ifndef SDEVENT_SD_DAEMON_H
#define SDEVENT_SD_DAEMON_H

#include <inttypes.h>
#include <sys/socket.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Start a line on stderr with one of these to give it a syslog level. */
#define SD_EMERG "<0>"
#define SD_ALERT "<1>"
#define SD_CRIT "<2>"
#define SD_ERR "<3>"
#define SD_WARNING "<4>"
#define SD_NOTICE "<5>"
#define SD_INFO "<6>"
#define SD_DEBUG "<7>"

/* Notification: sends state, such as "READY=1", to $NOTIFY_SOCKET. Returns 1, or 0 if that is not set.
 * A pid other than 0 is named as the sender, if the caller has the privilege. */
int sd_notify(int unset_environment, const char *state);
int sd_pid_notify(pid_t pid, int unset_environment, const char *state);
int sd_pid_notify_with_fds(pid_t pid, int unset_environment, const char *state, const int *fds, unsigned n_fds);

/* The same, with a format as for printf(). */
int sd_notifyf(int unset_environment, const char *format, ...) __attribute__((__format__(__printf__, 2, 3)));
int sd_pid_notifyf(pid_t pid, int unset_environment, const char *format, ...)
    __attribute__((__format__(__printf__, 3, 4)));
int sd_pid_notifyf_with_fds(pid_t pid, int unset_environment, const int *fds, size_t n_fds, const char *format,
                            ...) __attribute__((__format__(__printf__, 5, 6)));

/* Waits until the manager has read all earlier notifications. The timeout is in microseconds; UINT64_MAX is none. */
int sd_notify_barrier(int unset_environment, uint64_t timeout);
int sd_pid_notify_barrier(pid_t pid, int unset_environment, uint64_t timeout);

/* Returns 1, and the timeout in microseconds, if the manager expects "WATCHDOG=1" from this process. */
int sd_watchdog_enabled(int unset_environment, uint64_t *ret_usec);

/* Socket activation: returns how many descriptors were passed, from SD_LISTEN_FDS_START on, and marks them
 * close-on-exec. The caller frees each name, and then the array, which ends in NULL. */
#define SD_LISTEN_FDS_START 3
int sd_listen_fds(int unset_environment);
int sd_listen_fds_with_names(int unset_environment, char ***ret_names);

/* Checks: each returns 1 if the descriptor matches, else 0. Any value matches a NULL path, a family, type or
 * port of 0, and a negative listening. The length is 0 for a path, and an abstract address's own. */
int sd_is_fifo(int fd, const char *path);
int sd_is_special(int fd, const char *path);
int sd_is_mq(int fd, const char *path);
int sd_is_socket(int fd, int family, int type, int listening);
int sd_is_socket_inet(int fd, int family, int type, int listening, uint16_t port);
int sd_is_socket_sockaddr(int fd, int type, const struct sockaddr *addr, unsigned addr_len, int listening);
int sd_is_socket_unix(int fd, int type, int listening, const char *path, size_t length);

/* Returns 1 if systemd is this machine's init, else 0. */
int sd_booted(void);

/* Gives a number for a pidfd's process that no other gets until the next boot. */
int sd_pidfd_get_inode_id(int pidfd, uint64_t *ret);

#ifdef __cplusplus
}
#endif

#endif
