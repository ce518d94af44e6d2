/* Linked to an old libsystemd first, this hands that one's objects to functions that only libsdevent has. */

#include <errno.h>
#include <systemd/sd-event.h>

int main(void) {
    sd_event *loop;
    sd_event_source *source;
    if (sd_event_new(&loop) < 0 || sd_event_add_defer(loop, &source, NULL, (void *) 7) < 0)
        return 1;
    if (sd_event_set_exit_on_idle(loop, 1) != -EINVAL || sd_event_source_leave_ratelimit(source) != -EINVAL ||
        sd_event_add_cpu_pressure(loop, NULL, NULL, NULL) != -EINVAL)
        return 2;
    return sd_event_loop(loop) != 7;
}
