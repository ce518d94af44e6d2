/* A library that was built against libsystemd, and hides sd-event from its users. */

#include <systemd/sd-event.h>
#include <unistd.h>

/* Only libsdevent makes its loop's descriptor on request. */
const char *name_the_loop(void) {
    sd_event *loop;
    if (sd_event_new(&loop) < 0)
        return "nothing";
    int next = dup(0);
    return sd_event_get_fd(loop) > next ? "libsdevent" : "libsystemd";
}
