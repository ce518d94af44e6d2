/* A program that links libsdevent.a and another Rust library. */

#include <stdbool.h>
#include <systemd/sd-event.h>

bool catches_a_panic(void);

static int on_defer(sd_event_source *source, void *userdata) {
    (void) userdata;
    return sd_event_exit(sd_event_source_get_event(source), !catches_a_panic());
}

int main(void) {
    sd_event *loop;
    return sd_event_new(&loop) < 0 || sd_event_add_defer(loop, NULL, on_defer, NULL) < 0 || sd_event_loop(loop);
}
