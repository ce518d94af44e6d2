/* Every kind of callback throws, and the program catches around the loop and then frees it. */

#include "harness.h"

static int destroyed;

template <typename... Event> static int throws(Source *, Event...) {
    throw 7;
}

static void count_destruction(void *) {
    destroyed++;
}

static void throw_on_destruction(void *) {
    throw 7;
}

static Source *throwing(Source *source) {
    return with_action(source, [](Source *) { throw 7; });
}

static void expect_to_catch(void (*work)()) {
    try {
        work();
        say("nothing was thrown");
    } catch (int number) {
        say("caught %d", number);
    }
}

/* libsystemd survives this too, but leaks the loop and whatever was running. */
static void free_everything(int destructions) {
    drop_all();
    loop = sd_event_unref(loop);
    say("freed");
    if (is_sdevent()) {
        EXPECT(destroyed, destructions);
        EXPECT(count_fds("anon_inode"), 0);
    }
}

static void run_and_free(Source *source) {
    MUST(sd_event_source_set_destroy_callback(source, count_destruction));
    expect_to_catch([] { sd_event_loop(loop); });
    free_everything(1);
}

SCENARIO(an_io_handler_throws) {
    run_and_free(throwing(add_fed_socket("io", 0)));
}

SCENARIO(a_timer_handler_throws) {
    run_and_free(throwing(add_timer("timer", 0, 0)));
}

SCENARIO(a_signal_handler_throws) {
    Source *source = throwing(add_signal("signal", 0, SIGUSR1));
    MUST(kill(getpid(), SIGUSR1));
    run_and_free(source);
}

SCENARIO(a_child_handler_throws) {
    run_and_free(throwing(add_child("child", 0, spawn_zombie(0), WEXITED)));
}

SCENARIO(an_inotify_handler_throws) {
    Source *source = throwing(add_inotify("inotify", 0, ".", IN_CREATE));
    touch("file");
    run_and_free(source);
}

SCENARIO(a_pressure_handler_throws) {
    MUST(mkfifo("fifo", 0600));
    setenv("MEMORY_PRESSURE_WATCH", absolute("fifo"), true);
    setenv("MEMORY_PRESSURE_WRITE", "aGk=", true);
    run_and_free(throwing(add_memory_pressure("pressure", 0)));
}

SCENARIO(a_defer_handler_throws) {
    run_and_free(throwing(add_defer("defer", 0)));
}

SCENARIO(a_post_handler_throws) {
    add_defer("defer", 0);
    run_and_free(throwing(add_post("post", 0)));
}

SCENARIO(an_exit_handler_throws) {
    MUST(sd_event_exit(loop, 0));
    run_and_free(throwing(add_exit("exit", 0)));
}

SCENARIO(a_prepare_callback_throws) {
    Source *source = add_socket("io", 0);
    MUST(sd_event_source_set_prepare(source, throws));
    run_and_free(source);
}

SCENARIO(an_expiry_callback_throws) {
    Source *source = quietly(add_busy_socket("io", 0));
    MUST(sd_event_source_set_ratelimit(source, 10 * MSEC, 1));
    MUST(sd_event_source_set_ratelimit_expire_callback(source, throws));
    run_and_free(source);
}

SCENARIO(the_loop_goes_on_without_the_source_that_threw) {
    Source *source = throwing(add_busy_socket("io", 0));
    quietly(add_defer("defer", 1));
    expect_to_catch([] { sd_event_loop(loop); });
    /* libsystemd's stays busy for good. */
    if (is_sdevent()) {
        EXPECT(sd_event_run(loop, 0), 1);
        EXPECT(mode_of(source), SD_EVENT_OFF);
        EXPECT(probe(named("defer"))->runs, 1);
    }
}

SCENARIO(a_floating_sources_handler_throws) {
    MUST(sd_event_add_defer(loop, NULL, throws, NULL));
    expect_to_catch([] { sd_event_run(loop, 0); });
    free_everything(0);
}

SCENARIO(a_handler_throws_after_dropping_its_source) {
    run_and_free(with_action(add_fed_socket("io", 0), [](Source *source) {
        drop(source);
        throw 7;
    }));
}

SCENARIO(a_handler_throws_through_the_single_phases) {
    throwing(add_defer("defer", 0));
    poll_loop();
    expect_to_catch([] { sd_event_dispatch(loop); });
    free_everything(0);
}

SCENARIO(a_destroy_callback_throws_from_an_unref) {
    MUST(sd_event_source_set_destroy_callback(add_socket("io", 0), throw_on_destruction));
    MUST(sd_event_source_set_destroy_callback(add_defer("defer", 0), throw_on_destruction));
    expect_to_catch([] { drop(named("io")); });
    expect_to_catch([] {
        Source *source = named("defer");
        probe(source)->source = NULL;
        sd_event_source_disable_unref(source);
    });
    free_everything(0);
}

SCENARIO(a_destroy_callback_throws_after_its_handler) {
    MUST(sd_event_source_set_destroy_callback(with_action(add_defer("defer", 0), drop), throw_on_destruction));
    expect_to_catch([] { sd_event_loop(loop); });
    free_everything(0);
}

static Source *add_floating(sd_event_destroy_t on_destroy) {
    Source *source;
    MUST(sd_event_add_defer(loop, &source, throws, NULL));
    MUST(sd_event_source_set_destroy_callback(source, on_destroy));
    MUST(sd_event_source_set_floating(source, true));
    sd_event_source_unref(source);
    return source;
}

SCENARIO(a_destroy_callback_throws_when_the_loop_is_freed) {
    add_floating(count_destruction);
    add_floating(throw_on_destruction);
    add_floating(count_destruction);
    expect_to_catch([] {
        sd_event *last = loop;
        loop = NULL;
        sd_event_unref(last);
    });
    free_everything(2);
}
