/* The cases for timer_multi.h. With a name it runs that case, and with none it lists them.
 *
 * The machine may be busy, so a case claims that something took at least some time, never at most. */

#undef NDEBUG
#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <timer_multi.h>
#include <unistd.h>

#define HOUR 3600000
#define FAILS_WITH(error, call) (errno = 0, (call) == -1 && errno == (error))

/* Made before each case and destroyed after it. */
static timer_multi_t *tm;
static sem_t called, gate;
static atomic_int calls;

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static int entries_in(const char *path) {
    DIR *folder = opendir(path);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void post(void *semaphore) {
    sem_post(semaphore);
}

static void count(void *counter) {
    ++*(atomic_int *) counter;
}

static void wait_at_gate(void *counter) {
    sem_post(&called);
    sem_wait(&gate);
    count(counter);
}

/* Returns once every timer that is due within the delay has had its turn. */
static void run_past(timer_multi_t *instance, uint32_t delay_ms) {
    sem_t fired;
    sem_init(&fired, 0, 0);
    assert(timer_multi_start(instance, delay_ms, 0, post, &fired) > 0);
    sem_wait(&fired);
}

static void expect_success_of(pid_t child) {
    int status;
    assert(waitpid(child, &status, 0) == child && status == 0);
}

static void bad_arguments_are_refused(void) {
    assert(FAILS_WITH(EINVAL, timer_multi_start(NULL, 1, 0, count, &calls)));
    assert(FAILS_WITH(EINVAL, timer_multi_start(tm, 1, 0, NULL, NULL)));
    assert(FAILS_WITH(EINVAL, timer_multi_start(tm, 0, 0, count, &calls)));
    assert(FAILS_WITH(EINVAL, timer_multi_start(tm, 0, 1, count, &calls)));
    int id = timer_multi_start(tm, UINT32_MAX, 0, count, &calls);
    assert(FAILS_WITH(EINVAL, timer_multi_stop(NULL, id)));
    int unknown[] = {0, -1, -id, id + 1, INT32_MIN + id, INT32_MAX};
    for (size_t i = 0; i < sizeof unknown / sizeof *unknown; i++)
        assert(FAILS_WITH(ENOENT, timer_multi_stop(tm, unknown[i])));
    assert(timer_multi_pending_count(tm) == 1 && timer_multi_pending_count(NULL) == 0);
    timer_multi_destroy(NULL);
}

static void a_one_shot_fires_once_and_not_early(void) {
    double start = now_ms();
    int id = timer_multi_start(tm, 5, 0, post, &called);
    sem_wait(&called);
    assert(now_ms() - start >= 5 && timer_multi_pending_count(tm) == 0);
    run_past(tm, 15);
    assert(sem_trywait(&called) == -1 && timer_multi_stop(tm, id) == -1);
}

static void check_rest_and_dawdle(void *data) {
    double *returned = data;
    assert(now_ms() - *returned >= 3);
    usleep(5000);
    sem_post(&called);
    *returned = now_ms();
}

static void a_periodic_timer_waits_its_delay_after_each_return(void) {
    static double returned;
    returned = now_ms();
    timer_multi_start(tm, 3, 7, check_rest_and_dawdle, &returned);
    for (int i = 0; i < 5; i++)
        sem_wait(&called);
    assert(timer_multi_pending_count(tm) == 1);
}

static void there_is_no_cap_and_no_id_comes_twice(void) {
    enum { MANY = 100000 };
    static int ids[MANY];
    int last = 0;
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < MANY; i++) {
            ids[i] = timer_multi_start(tm, HOUR, i % 2, count, &calls);
            assert(ids[i] > last);
            last = ids[i];
        }
        assert(timer_multi_pending_count(tm) == MANY);
        for (int i = 0; i < MANY; i++)
            assert(timer_multi_stop(tm, ids[i]) == 0 && timer_multi_stop(tm, ids[i]) == -1);
    }
}

static void stop_succeeds_while_the_callback_runs_and_ends_the_timer(void) {
    for (int periodic = 0; periodic < 2; periodic++) {
        int id = timer_multi_start(tm, 1, periodic, wait_at_gate, &calls);
        sem_wait(&called);
        assert(timer_multi_stop(tm, id) == 0 && timer_multi_pending_count(tm) == 0);
        sem_post(&gate);
        run_past(tm, 10);
        assert(calls == 1 + periodic && timer_multi_stop(tm, id) == -1);
    }
}

static void a_stuck_callback_does_not_delay_another_instance(void) {
    timer_multi_start(tm, 1, 0, wait_at_gate, &calls);
    sem_wait(&called);
    timer_multi_t *other = timer_multi_create();
    run_past(other, 1);
    timer_multi_destroy(other);
    sem_post(&gate);
}

static void use_instance_until_refused(void *instance) {
    sem_post(&called);
    while (timer_multi_start(instance, 1, 1, count, &calls) > 0)
        usleep(1000);
    assert(errno == ESTALE);
    usleep(20000);
    assert(timer_multi_pending_count(instance) == 0);
    calls = -1;
}

static void destroy_waits_for_a_callback_that_still_uses_the_instance(void) {
    timer_multi_t *doomed = timer_multi_create();
    timer_multi_start(doomed, 1, 0, use_instance_until_refused, doomed);
    sem_wait(&called);
    timer_multi_destroy(doomed);
    assert(calls == -1);
}

static void destroy_own(void *instance) {
    timer_multi_start(instance, 1, 1, count, &calls);
    timer_multi_destroy(instance);
    sem_post(&called);
}

static void no_way_of_destroying_leaves_a_thread_or_descriptor(void) {
    int threads = entries_in("/proc/self/task"), descriptors = entries_in("/proc/self/fd");
    for (int i = 0; i < 100; i++)
        timer_multi_destroy(timer_multi_create());
    assert(entries_in("/proc/self/fd") == descriptors);
    for (int i = 0; i < 50; i++) {
        timer_multi_t *doomed = timer_multi_create();
        timer_multi_start(doomed, 1, i % 2, destroy_own, doomed);
        sem_wait(&called);
    }
    while (entries_in("/proc/self/task") > threads)
        usleep(1000);
    assert(entries_in("/proc/self/fd") == descriptors && calls == 0);
}

static void creation_fails_cleanly_at_each_missing_descriptor(void) {
    int descriptors = entries_in("/proc/self/fd"), lowest_free = dup(0), failures = 0;
    close(lowest_free);
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    for (;; failures++) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit) {lowest_free + failures, usual.rlim_max});
        timer_multi_t *made = timer_multi_create();
        assert(made || errno == EMFILE);
        if (made)
            run_past(made, 1);
        timer_multi_destroy(made);
        setrlimit(RLIMIT_NOFILE, &usual);
        assert(entries_in("/proc/self/fd") == descriptors);
        if (made)
            break;
    }
    assert(failures == 3);
}

static void read_mask(void *mask) {
    pthread_sigmask(SIG_BLOCK, NULL, mask);
    sem_post(&called);
}

static void the_thread_blocks_signals_and_the_callers_mask_is_kept(void) {
    sigset_t own, its;
    sigemptyset(&own);
    sigaddset(&own, SIGUSR2);
    pthread_sigmask(SIG_SETMASK, &own, NULL);
    timer_multi_t *made = timer_multi_create();
    timer_multi_start(made, 1, 0, read_mask, &its);
    sem_wait(&called);
    timer_multi_destroy(made);

    pthread_sigmask(SIG_BLOCK, NULL, &own);
    for (int number = 1; number <= SIGRTMAX; number++)
        assert((sigismember(&own, number) == 1) == (number == SIGUSR2));
    int blocked[] = {SIGHUP, SIGINT, SIGTERM, SIGCHLD, SIGPIPE, SIGALRM, SIGUSR1, SIGRTMIN, SIGRTMAX};
    for (size_t i = 0; i < sizeof blocked / sizeof *blocked; i++)
        assert(sigismember(&its, blocked[i]));
    assert(!sigismember(&its, SIGSEGV));
}

static void *start_and_stop_until_gate_opens(void *counter) {
    while (sem_trywait(&gate) != 0)
        timer_multi_stop(tm, timer_multi_start(tm, HOUR, 0, count, counter));
    return NULL;
}

static void a_forked_child_neither_hangs_on_the_instance_nor_disturbs_it(void) {
    int id = timer_multi_start(tm, HOUR, 0, count, &calls);
    /* It makes many of the forks happen while the instance is locked. */
    pthread_t locker;
    pthread_create(&locker, NULL, start_and_stop_until_gate_opens, &calls);
    for (int i = 0; i < 50; i++) {
        pid_t child = fork();
        if (child == 0) {
            assert(FAILS_WITH(ECHILD, timer_multi_start(tm, 1, 0, count, &calls)));
            assert(timer_multi_stop(tm, id) == -1 && timer_multi_pending_count(tm) == 0);
            timer_multi_destroy(tm);
            _exit(0);
        }
        expect_success_of(child);
    }
    sem_post(&gate);
    pthread_join(locker, NULL);
    run_past(tm, 1);
    assert(timer_multi_stop(tm, id) == 0);
}

static void a_forked_child_can_make_its_own_instance(void) {
    /* Settled first, since a sanitizer's allocator may not survive a fork while another thread is in it. */
    run_past(tm, 1);
    usleep(100000);
    pid_t child = fork();
    if (child == 0) {
        timer_multi_t *own = timer_multi_create();
        run_past(own, 1);
        timer_multi_destroy(own);
        timer_multi_destroy(tm);
        _exit(0);
    }
    expect_success_of(child);
}

static void exit_successfully(void *unused) {
    (void) unused;
    _exit(0);
}

static void fork_and_return(void *child) {
    pid_t pid = fork();
    if (pid > 0) {
        *(pid_t *) child = pid;
        sem_post(&called);
    } else {
        /* Exits as the thread ends, before a leak check that would miss the parent's threads. */
        static pthread_key_t key;
        pthread_key_create(&key, exit_successfully);
        pthread_setspecific(key, child);
    }
}

static void a_child_that_returns_from_the_callback_it_was_forked_in_ends(void) {
    pid_t child;
    timer_multi_start(tm, 1, 0, fork_and_return, &child);
    sem_wait(&called);
    expect_success_of(child);
    run_past(tm, 1);
}

enum { RACERS = 4, LAPS = 3000 };

static void *race(void *data) {
    atomic_int *fired = data;
    int ids[LAPS], stopped[LAPS] = {0};
    for (int i = 0; i < LAPS; i++) {
        ids[i] = timer_multi_start(tm, 1, 0, count, &fired[i]);
        if (i % 16 == 0)
            usleep(500);
        int old = i - 24;
        if (old >= 0 && old % 2)
            stopped[old] = timer_multi_stop(tm, ids[old]) == 0;
    }
    run_past(tm, 1);
    for (int i = 0; i < LAPS; i++)
        assert(fired[i] == 1 || (fired[i] == 0 && stopped[i]));
    return NULL;
}

static void among_racing_threads_each_timer_fires_once_or_is_stopped(void) {
    static atomic_int fired[RACERS][LAPS];
    pthread_t racers[RACERS];
    for (int i = 0; i < RACERS; i++)
        pthread_create(&racers[i], NULL, race, fired[i]);
    for (int i = 0; i < RACERS; i++)
        pthread_join(racers[i], NULL);
}

#define CASE(name) {#name, name}

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(bad_arguments_are_refused),
    CASE(a_one_shot_fires_once_and_not_early),
    CASE(a_periodic_timer_waits_its_delay_after_each_return),
    CASE(there_is_no_cap_and_no_id_comes_twice),
    CASE(stop_succeeds_while_the_callback_runs_and_ends_the_timer),
    CASE(a_stuck_callback_does_not_delay_another_instance),
    CASE(destroy_waits_for_a_callback_that_still_uses_the_instance),
    CASE(no_way_of_destroying_leaves_a_thread_or_descriptor),
    CASE(creation_fails_cleanly_at_each_missing_descriptor),
    CASE(the_thread_blocks_signals_and_the_callers_mask_is_kept),
    CASE(a_forked_child_neither_hangs_on_the_instance_nor_disturbs_it),
    CASE(a_forked_child_can_make_its_own_instance),
    CASE(a_child_that_returns_from_the_callback_it_was_forked_in_ends),
    CASE(among_racing_threads_each_timer_fires_once_or_is_stopped),
};

int main(int argc, char **argv) {
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (argc == 1) {
            puts(cases[i].name);
        } else if (strcmp(argv[1], cases[i].name) == 0) {
            sem_init(&called, 0, 0);
            sem_init(&gate, 0, 0);
            tm = timer_multi_create();
            assert(tm);
            cases[i].run();
            timer_multi_destroy(tm);
            return EXIT_SUCCESS;
        }
    }
    return argc == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
