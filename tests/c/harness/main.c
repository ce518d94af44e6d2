/* Runs the scenario that the one argument names. */

#include <dlfcn.h>
#include <sys/resource.h>

#include "harness.h"

enum { EXIT_SKIPPED = 77 };

sd_event *loop;
char **command_line;

void needs(bool present, const char *what) {
    if (present)
        return;
    fprintf(stderr, "needs %s", what);
    _exit(EXIT_SKIPPED);
}

bool is_sdevent(void) {
    return dlsym(RTLD_DEFAULT, "sdevent_version");
}

void restart(const char *program) {
    touch("restarted");
    MUST(execv(program, command_line));
}

bool has_restarted(void) {
    return access("restarted", F_OK) == 0;
}

/* Signal state, descriptors and the environment are all inherited, and all steer the library. */
static void forget_the_parent(void) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            signal(number, SIG_DFL);
    }
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    clearenv();
}

int main(int argc, char **argv) {
    char symbol[256];
    snprintf(symbol, sizeof symbol, "scenario_%s", argc == 2 ? argv[1] : "");
    void (*scenario)(void) = dlsym(RTLD_DEFAULT, symbol);
    if (!scenario) {
        fprintf(stderr, "usage: %s SCENARIO\n", argv[0]);
        return EXIT_FAILURE;
    }

    command_line = argv;
    forget_the_parent();
    MUST(setrlimit(RLIMIT_CORE, &(struct rlimit) {0, 0}));
    /* A buffer would be lost in a crash and written twice after a fork. */
    setvbuf(stdout, NULL, _IONBF, 0);

    MUST(sd_event_new(&loop));
    scenario();
    drop_all();
    loop = sd_event_unref(loop);
    return EXIT_SUCCESS;
}
