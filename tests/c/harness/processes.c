/* Children, forked copies and threads. */

#include <pthread.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "harness.h"

static int peek(pid_t pid, int options) {
    siginfo_t info = {0};
    return waitid(P_PID, pid, &info, options | WNOWAIT) < 0 ? -errno : info.si_pid == pid;
}

pid_t spawn_sleeper(void) {
    pid_t pid = MUST(fork());
    while (pid == 0)
        pause();
    return pid;
}

pid_t spawn_zombie(int status) {
    pid_t pid = MUST(fork());
    if (pid == 0)
        _exit(status);
    MUST(peek(pid, WEXITED));
    return pid;
}

void signal_child(pid_t pid, int number) {
    MUST(kill(pid, number));
    MUST(peek(pid, number == SIGSTOP ? WSTOPPED : number == SIGCONT ? WCONTINUED : WEXITED));
}

bool is_zombie(pid_t pid) {
    return peek(pid, WEXITED | WNOHANG) > 0;
}

bool is_reaped(pid_t pid) {
    return peek(pid, WEXITED | WNOHANG) == -ECHILD;
}

int open_pidfd(pid_t pid) {
    return MUST(syscall(SYS_pidfd_open, pid, 0));
}

int in_fork(void (*body)(void)) {
    int status;
    pid_t pid = MUST(fork());
    if (pid == 0) {
        body();
        _exit(EXIT_SUCCESS);
    }
    MUST(waitpid(pid, &status, 0));
    if (WIFSIGNALED(status))
        return WTERMSIG(status);
    EXPECT(WEXITSTATUS(status), EXIT_SUCCESS);
    return 0;
}

static void *call(void *body) {
    ((void (*)(void)) body)();
    return NULL;
}

void in_thread(void (*body)(void)) {
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, call, body), 0);
    EXPECT(pthread_join(thread, NULL), 0);
}

void cancel_during(void (*body)(void)) {
    pthread_t thread;
    void *result;
    EXPECT(pthread_create(&thread, NULL, call, body), 0);
    sleep_for(20 * MSEC);
    pthread_cancel(thread);
    EXPECT(pthread_join(thread, &result), 0);
    EXPECT(result == PTHREAD_CANCELED, true);
    say("cancelled");
    drop_all();
    loop = sd_event_unref(loop);
#ifdef __GLIBC__
    /* libsystemd leaks the loop. So does any library on musl, which does not unwind. */
    if (is_sdevent())
        EXPECT(count_fds("anon_inode"), 0);
#endif
}

/* Each single step passes control to the tracer and back, which costs far more between two CPUs. */
static void stay_on_this_cpu(void) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(MUST(sched_getcpu()), &cpus);
    MUST(sched_setaffinity(0, sizeof cpus, &cpus));
}

unsigned long count_instructions(void (*set_up)(void), void (*work)(void), unsigned long limit) {
    unsigned long count = 0;
    int status;
    stay_on_this_cpu();
    pid_t pid = MUST(fork());
    if (pid == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0) {
            set_up();
            raise(SIGSTOP);
            work();
            raise(SIGSTOP);
        }
        _exit(EXIT_SUCCESS);
    }

    MUST(waitpid(pid, &status, 0));
    needs(status != 0, "ptrace");
    EXPECT(WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP, true);
    do {
        needs(ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL) == 0, "single-stepping");
        MUST(waitpid(pid, &status, 0));
        EXPECT(WIFSTOPPED(status), true);
    } while (WSTOPSIG(status) == SIGTRAP && ++count < limit);
    EXPECT(count == limit || WSTOPSIG(status) == SIGSTOP, true);

    MUST(kill(pid, SIGKILL));
    MUST(waitpid(pid, NULL, 0));
    return count;
}
