/* Leaks loops on purpose, to show that LeakSanitizer sees the library's allocations. */

#include <systemd/sd-event.h>

int main(void) {
    sd_event *loop;
    /* Several, since a stale copy of the last pointer may linger on the stack. */
    for (int i = 0; i < 4; i++)
        sd_event_new(&loop);
    return 0;
}
