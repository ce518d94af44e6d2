/* Pressure sources, on FIFOs and sockets that stand in for the kernel's files. */

#include <sys/ioctl.h>

#include "harness.h"

static const struct {
    const char *name, *watch, *write;
    int (*add)(sd_event *event, Source **ret, sd_event_handler_t handler, void *userdata);
    int (*set_type)(Source *source, const char *type);
    int (*set_period)(Source *source, uint64_t threshold, uint64_t window);
} resources[] = {
    {"memory", "MEMORY_PRESSURE_WATCH", "MEMORY_PRESSURE_WRITE", sd_event_add_memory_pressure,
     sd_event_source_set_memory_pressure_type, sd_event_source_set_memory_pressure_period},
    {"cpu", "CPU_PRESSURE_WATCH", "CPU_PRESSURE_WRITE", sd_event_add_cpu_pressure,
     sd_event_source_set_cpu_pressure_type, sd_event_source_set_cpu_pressure_period},
    {"io", "IO_PRESSURE_WATCH", "IO_PRESSURE_WRITE", sd_event_add_io_pressure,
     sd_event_source_set_io_pressure_type, sd_event_source_set_io_pressure_period},
};

#define FOR_EACH(item) for (__auto_type item = resources; item < resources + LENGTH(resources); item++)

static int open_fifo(const char *path) {
    MUST(mkfifo(path, 0600));
    return MUST(open(path, O_RDWR | O_NONBLOCK));
}

static int try_watching(const char *path) {
    setenv("MEMORY_PRESSURE_WATCH", path, true);
    return sd_event_add_memory_pressure(loop, NULL, on_plain, NULL);
}

SCENARIO(the_watched_path_must_be_absolute_and_of_a_usable_type) {
    touch("file");
    open_fifo("fifo");
    close(bound_socket("deserted", SOCK_STREAM));
    SHOW(try_watching(""));
    SHOW(try_watching("/dev/null"));
    SHOW(try_watching("fifo"));
    SHOW(try_watching(absolute("../fifo")));
    SHOW(try_watching(absolute("./fifo")));
    SHOW(try_watching(absolute("/fifo")));
    SHOW(try_watching(absolute("missing")));
    SHOW(try_watching(absolute("")));
    SHOW(try_watching(absolute("file")));
    SHOW(try_watching(absolute("deserted")));
}

static const char *bytes_sent_for(const char *base64) {
    int listener = bound_socket("socket", SOCK_STREAM);
    Source *source;
    setenv("MEMORY_PRESSURE_WATCH", absolute("socket"), true);
    setenv("MEMORY_PRESSURE_WRITE", base64, true);
    int result = sd_event_add_memory_pressure(loop, &source, on_plain, NULL);
    MUST(unlink("socket"));
    if (result < 0)
        return result_text(result);
    step(1);
    sd_event_source_unref(source);
    return take(MUST(accept(listener, NULL, NULL)));
}

SCENARIO(the_bytes_to_send_are_base64) {
    SHOW_TEXT(bytes_sent_for("aGkAdGhlcmU="));
    SHOW_TEXT(bytes_sent_for(" aGVs\nbG8h "));
    SHOW_TEXT(bytes_sent_for(""));
    SHOW_TEXT(bytes_sent_for("aGl="));
    SHOW_TEXT(bytes_sent_for("!!!!"));
}

SCENARIO(each_resource_has_its_own_variables) {
    FOR_EACH(resource) {
        int listener = bound_socket(resource->name, SOCK_STREAM);
        Probe *self = new_probe(resource->name);
        setenv(resource->watch, absolute(resource->name), true);
        setenv(resource->write, "aGk=", true);
        SHOW(resource->add(loop, &self->source, on_plain, self));
        int peer = MUST(accept(listener, NULL, NULL));
        SHOW_TEXT(take(peer));
        drain();
        SHOW_TEXT(take(peer));
        put(peer, "pressure");
        drain();
    }
}

SCENARIO(the_bytes_are_sent_even_if_the_source_is_off) {
    int fifo = open_fifo("fifo");
    setenv("MEMORY_PRESSURE_WATCH", absolute("fifo"), true);
    setenv("MEMORY_PRESSURE_WRITE", "aGk=", true);
    turn(add_memory_pressure("off", 0), SD_EVENT_OFF);
    MUST(sd_event_prepare(loop));
    SHOW_TEXT(take(fifo));
}

SCENARIO(a_fifo_hears_its_own_write) {
    open_fifo("fifo");
    setenv("MEMORY_PRESSURE_WATCH", absolute("fifo"), true);
    setenv("MEMORY_PRESSURE_WRITE", "aGk=", true);
    add_memory_pressure("pressure", 0);
    drain();
}

SCENARIO(a_read_only_fifo_serves_if_there_is_nothing_to_send) {
    int fifo = open_fifo("fifo");
    MUST(chmod("fifo", 0400));
    drop_capabilities();
    setenv("MEMORY_PRESSURE_WATCH", absolute("fifo"), true);
    add_memory_pressure("pressure", 0);
    drain();
    put(fifo, "x");
    drain();
    setenv("MEMORY_PRESSURE_WRITE", "aGk=", true);
    SHOW(try_watching(absolute("fifo")));
}

SCENARIO(a_failed_write_silently_turns_the_source_off) {
    int listener = bound_socket("socket", SOCK_STREAM);
    setenv("MEMORY_PRESSURE_WATCH", absolute("socket"), true);
    setenv("MEMORY_PRESSURE_WRITE", "aGk=", true);
    signal(SIGPIPE, SIG_IGN);
    Source *source = add_memory_pressure("pressure", 0);
    MUST(sd_event_source_set_exit_on_failure(source, true));
    MUST(shutdown(MUST(accept(listener, NULL, NULL)), SHUT_RD));
    drain();
    show_source(source);
}

SCENARIO(each_run_discards_up_to_4096_bytes) {
    static const char bytes[5000];
    int fifo = open_fifo("fifo"), left;
    setenv("MEMORY_PRESSURE_WATCH", absolute("fifo"), true);
    add_memory_pressure("pressure", 0);
    MUST(write(fifo, bytes, sizeof bytes));
    step(1);
    MUST(ioctl(fifo, FIONREAD, &left));
    SHOW(left);
    drain();
}

SCENARIO(pressure_follows_modes_and_rate_limits) {
    int fifo = open_fifo("fifo");
    setenv("MEMORY_PRESSURE_WATCH", absolute("fifo"), true);
    Source *source = turn(add_memory_pressure("pressure", 0), SD_EVENT_OFF);
    put(fifo, "x");
    drain();
    turn(turn(source, SD_EVENT_ONESHOT), SD_EVENT_ON);
    MUST(sd_event_source_set_ratelimit(source, HOUR, 2));
    for (int i = 0; i < 3; i++) {
        put(fifo, "x");
        drain();
    }
    show_source(source);
}

/* Takes the place of the C library's. */
int malloc_trim(size_t pad) {
    say("malloc_trim(%zu)", pad);
    return 1;
}

SCENARIO(a_null_handler_trims_on_memory_pressure_and_otherwise_does_nothing) {
#ifndef __GLIBC__
    needs(false, "malloc_trim");
#endif
    FOR_EACH(resource) {
        int fifo = open_fifo(resource->name);
        setenv(resource->watch, absolute(resource->name), true);
        SHOW(resource->add(loop, NULL, NULL, (void *) 5));
        put(fifo, "x");
        SHOW(sd_event_run(loop, 0));
        SHOW(sd_event_get_exit_code(loop, NULL));
    }
    SHOW(sd_event_trim_memory());
}

/* Replaces the machine's pressure files with ordinary ones, and its cgroups with an empty folder. */
static void simulate_the_kernel(void) {
    enter_sandbox();
    hide("/sys/fs/cgroup");
    hide("/proc/pressure");
    MUST(chdir("/proc/pressure"));
    FOR_EACH(resource)
        write_file(resource->name, "some avg10=0.00 avg60=0.00 avg300=0.00 total=0\n");
    MUST(chdir("/sys/fs/cgroup"));
}

static int open_cgroup_fifo(const char *resource) {
    char path[32];
    sprintf(path, "%s.pressure", resource);
    return open_fifo(path);
}

SCENARIO(by_default_the_own_cgroup_gets_the_default_trigger) {
    simulate_the_kernel();
    FOR_EACH(resource) {
        int fifo = open_cgroup_fifo(resource->name);
        SHOW(resource->add(loop, NULL, NULL, NULL));
        MUST(sd_event_prepare(loop));
        SHOW_TEXT(take(fifo));
        MUST(sd_event_wait(loop, 0));
    }
}

SCENARIO(the_trigger_can_be_changed_until_it_is_sent) {
    simulate_the_kernel();
    FOR_EACH(resource) {
        int fifo = open_cgroup_fifo(resource->name);
        MUST(resource->add(loop, &new_probe(resource->name)->source, NULL, NULL));
        Source *source = named(resource->name);
        SHOW(resource->set_type(source, "some"));
        SHOW(resource->set_type(source, "full"));
        SHOW(resource->set_period(source, 200 * MSEC, 2 * SEC));
        SHOW(resource->set_period(source, 4 * SEC, 4 * SEC));
        MUST(sd_event_prepare(loop));
        SHOW_TEXT(take(fifo));
        SHOW(resource->set_type(source, "full"));
        SHOW(resource->set_period(source, SEC, 2 * SEC));
        MUST(sd_event_wait(loop, 0));
    }
}

/* The stand-in is refused for not being the kernel's, which shows that it was the one tried. */
SCENARIO(without_a_cgroup_file_the_system_wide_one_is_tried) {
    simulate_the_kernel();
    FOR_EACH(resource)
        SHOW(resource->add(loop, NULL, NULL, NULL));
}

SCENARIO(a_kernel_without_pressure_files_is_unsupported) {
    simulate_the_kernel();
    hide("/proc/pressure");
    FOR_EACH(resource)
        SHOW(resource->add(loop, NULL, NULL, NULL));
}

SCENARIO(a_privileged_program_ignores_the_variables) {
    if (!has_restarted()) {
        /* Its own sandbox, so that the kernel's files are out of reach in the privileged copy too. */
        enter_sandbox();
        hide("/sys/fs/cgroup");
        hide("/proc/pressure");
    }
    become_privileged();
    FOR_EACH(resource) {
        int fifo = open_fifo(resource->name);
        setenv(resource->watch, absolute(resource->name), true);
        setenv(resource->write, "aGk=", true);
        SHOW(resource->add(loop, NULL, NULL, NULL));
        MUST(sd_event_prepare(loop));
        SHOW_TEXT(take(fifo));
        MUST(sd_event_wait(loop, 0));
    }
}
