/* Leaks a loop on purpose, to show that LeakSanitizer sees the library's allocations. */

#include <pthread.h>
#include <systemd/sd-event.h>

/* A thread's stack goes with it, and so does any stale copy of the pointer. */
static void *leak(void *unused) {
    sd_event *loop;
    sd_event_new(&loop);
    return unused;
}

int main(void) {
    pthread_t thread;
    return pthread_create(&thread, NULL, leak, NULL) || pthread_join(thread, NULL);
}
