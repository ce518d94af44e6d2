/* The part of a program that is still in C. It knows nothing of sdevent or of Rust. */

#include <stdio.h>
#include <systemd/sd-event.h>

/* Written in Rust by now. */
int add_progress_report(sd_event *loop);

static int on_uploaded(sd_event_source *source, uint64_t time, void *userdata) {
    (void) time, (void) userdata;
    puts("C: uploaded");
    fflush(stdout);
    return sd_event_exit(sd_event_source_get_event(source), 0);
}

/* Starts work on a loop that the caller runs. */
int start_upload(sd_event *loop) {
    return sd_event_add_time_relative(loop, NULL, CLOCK_MONOTONIC, 20000, 1, on_uploaded, NULL);
}

/* Makes a loop and runs it, as the program's `main` used to. */
int upload_on_own_loop(void) {
    sd_event *loop;
    int r = sd_event_default(&loop);
    if (r < 0)
        return r;
    r = add_progress_report(loop);
    if (r >= 0)
        r = start_upload(loop);
    if (r >= 0)
        r = sd_event_loop(loop);
    sd_event_unref(loop);
    return r;
}
