/* A first program for the installed library, in the subset that C99 and C++ share. */

#include <stdio.h>
#include <systemd/sd-event.h>

/* Strict C99 hides CLOCK_MONOTONIC. */
enum { MONOTONIC = 1 };

static int on_time(sd_event_source *source, uint64_t usec, void *userdata) {
    (void) source;
    (void) usec;
    return puts((const char *) userdata);
}

/* A program's own type, with a clean-up function made as libsystemd's headers make theirs. */
typedef struct Greeting Greeting;
static void greeting_free(Greeting *greeting) {
    (void) greeting;
    puts("a null pointer was freed");
}
_SD_DEFINE_POINTER_CLEANUP_FUNC(Greeting, greeting_free);

int main(void) {
    __attribute__((cleanup(greeting_freep))) Greeting *none = NULL;
    static char greeting[] = "the timer fired";
    sd_event *loop = NULL;
    int result = sd_event_default(&loop);
    if (result >= 0)
        result = sd_event_add_time_relative(loop, NULL, MONOTONIC, 1000, 1, on_time, greeting);
    /* Older headers lack this function, so using one of them by mistake does not compile. */
    if (result >= 0)
        result = sd_event_set_exit_on_idle(loop, 1);
    if (result >= 0)
        result = sd_event_loop(loop);
    sd_event_unrefp(&loop);
    return result != 0;
}
