/* Changing the world for one scenario: system calls, namespaces, privileges and clocks. */

#include <dlfcn.h>
#include <endian.h>
#include <libgen.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "harness.h"

static void filter_system_call(int number, unsigned offset, uint32_t value, int error) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {LENGTH(filter), filter};
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    needs(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0, "seccomp filters");
}

void fail_system_call(int number, int error) {
    filter_system_call(number, offsetof(struct seccomp_data, nr), number, error);
}

void fail_system_call_with(int number, int argument, uint32_t value, int error) {
    unsigned low_half = BYTE_ORDER == BIG_ENDIAN ? 4 : 0;
    filter_system_call(number, offsetof(struct seccomp_data, args) + 8 * argument + low_half, value, error);
}

static bool set_own(const char *file, const char *format, unsigned id) {
    int fd = open(file, O_WRONLY);
    return fd >= 0 && dprintf(fd, format, id) > 0 && close(fd) == 0;
}

void enter_sandbox(void) {
    unsigned user = geteuid(), group = getegid();
    needs(unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWCGROUP) == 0 &&
              set_own("/proc/self/setgroups", "deny", 0) && set_own("/proc/self/uid_map", "0 %u 1", user) &&
              set_own("/proc/self/gid_map", "0 %u 1", group) &&
              mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0,
          "user namespaces");
}

void hide(const char *folder) {
    needs(access(folder, F_OK) == 0, folder);
    MUST(mount("tmpfs", folder, "tmpfs", 0, NULL));
}

/* It needs no root: the capability is granted by the root of one user namespace to a user of another inside it. */
void become_privileged(void) {
    if (has_restarted()) {
        EXPECT(getauxval(AT_SECURE), true);
        return;
    }
    enter_sandbox();
    MUST(mkdir("copy", 0700));
    hide("copy");
    int original = MUST(open("/proc/self/exe", O_RDONLY));
    int copy = MUST(open("copy/program", O_WRONLY | O_CREAT, 0700));
    while (MUST(sendfile(copy, original, NULL, 1 << 20)) > 0)
        continue;
    struct vfs_cap_data grant = {
        .magic_etc = htole32(VFS_CAP_REVISION_2 | VFS_CAP_FLAGS_EFFECTIVE),
        .data[0].permitted = htole32(1 << CAP_NET_BIND_SERVICE),
    };
    needs(fsetxattr(copy, "security.capability", &grant, sizeof grant, 0) == 0, "file capabilities");
    close(copy);
    needs(unshare(CLONE_NEWUSER) == 0 && set_own("/proc/self/uid_map", "1000 %u 1", 0), "nested user namespaces");
    restart("copy/program");
}

void drop_capabilities(void) {
    struct __user_cap_header_struct self = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[2] = {0};
    MUST(syscall(SYS_capset, &self, none));
}

/* Debian keeps it in a folder beside the C library. */
static const char *libfaketime(void) {
    static char path[PATH_MAX];
    Dl_info libc;
    EXPECT(dladdr(dlsym(RTLD_NEXT, "dirname"), &libc) != 0, true);
    snprintf(path, sizeof path / 2, "%s", libc.dli_fname);
    strcat(dirname(path), "/faketime/libfaketime.so.1");
    needs(access(path, R_OK) == 0, "libfaketime");
    return path;
}

void restart_under_libfaketime(int days) {
#ifdef __SANITIZE_ADDRESS__
    needs(false, "a build without AddressSanitizer, which must be the first library");
#endif
    char offset[16];
    sprintf(offset, "%+dd", days);
    /* In both runs: it reads the variable again every few seconds, and main() has cleared it. */
    setenv("FAKETIME", offset, true);
    if (!has_restarted()) {
        setenv("LD_PRELOAD", libfaketime(), true);
        restart(command_line[0]);
    }
    int (*really_read)(clockid_t, struct timespec *) = dlsym(dlopen("libc.so.6", RTLD_NOW), "clock_gettime");
    struct timespec real;
    MUST(really_read(CLOCK_REALTIME, &real));
    int64_t faked = clock_now(CLOCK_REALTIME) / SEC;
    EXPECT(llabs(faked - real.tv_sec - days * 24 * 3600) < 3600, true);
}
