/* A host without an event loop, whose plugins each own a timer service.
 *
 * Unloading a plugin cancels its timers and nobody else's. plugins.rs is the same in Rust.
 *
 *     cc plugins.c $(pkg-config --cflags --libs sdevent) */

#include <err.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <timer_multi.h>

enum { BEAT_MS = 20, GIVE_UP_MS = 60000 };

typedef struct {
    timer_multi_t *timers;
    int count;
    int timeout;
} Plugin;

static sem_t beats, uplink_done;

static Plugin *load(void) {
    Plugin *plugin = calloc(1, sizeof *plugin);
    if (!plugin || !(plugin->timers = timer_multi_create()))
        err(EXIT_FAILURE, "cannot load a plugin");
    return plugin;
}

static void unload(Plugin *plugin) {
    /* It waits for a running callback, so the plugin's data can go right after. */
    timer_multi_destroy(plugin->timers);
    free(plugin);
}

static void beat(void *data) {
    Plugin *heartbeat = data;
    printf("heartbeat: beat %d\n", ++heartbeat->count);
    sem_post(&beats);
}

/* Stands for a peer that is slow to come up. */
static bool connect_to_peer(int attempt) {
    return attempt == 3;
}

static void give_up(void *data) {
    (void) data;
    puts("uplink: giving up");
    sem_post(&uplink_done);
}

/* Retries with growing pauses until it is connected. */
static void attempt(void *data) {
    Plugin *uplink = data;
    if (!connect_to_peer(++uplink->count)) {
        printf("uplink: attempt %d failed\n", uplink->count);
        timer_multi_start(uplink->timers, BEAT_MS << uplink->count, false, attempt, uplink);
        return;
    }
    if (timer_multi_stop(uplink->timers, uplink->timeout) == 0)
        puts("uplink: connected in time");
    sem_post(&uplink_done);
}

int main(void) {
    sem_init(&beats, 0, 0);
    sem_init(&uplink_done, 0, 0);
    Plugin *heartbeat = load(), *uplink = load();
    timer_multi_start(heartbeat->timers, BEAT_MS, true, beat, heartbeat);
    uplink->timeout = timer_multi_start(uplink->timers, GIVE_UP_MS, false, give_up, NULL);
    timer_multi_start(uplink->timers, BEAT_MS, false, attempt, uplink);

    for (int i = 0; i < 3; i++)
        sem_wait(&beats);
    unload(heartbeat);
    puts("host: heartbeat unloaded");

    sem_wait(&uplink_done);
    printf("host: uplink has %d timers left\n", timer_multi_pending_count(uplink->timers));
    unload(uplink);
    return EXIT_SUCCESS;
}
