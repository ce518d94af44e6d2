/* Signal sources. */

#include "harness.h"

static void send_signal(int number, int value) {
    MUST(sigqueue(getpid(), number, (union sigval) {.sival_int = value}));
}

static Source *add_masking(const char *name, int number) {
    Probe *self = new_probe(name);
    MUST(sd_event_add_signal(loop, &self->source, number | SD_EVENT_SIGNAL_PROCMASK, on_signal, self));
    return self->source;
}

SCENARIO(a_signal_must_be_blocked_and_not_taken) {
    SHOW(sd_event_add_signal(loop, NULL, SIGUSR1, on_signal, NULL));
    Source *source = turn(add_signal("signal", 0, SIGUSR1), SD_EVENT_OFF);
    SHOW(sd_event_source_get_signal(source) == SIGUSR1);
    SHOW(sd_event_add_signal(loop, NULL, SIGUSR1, on_signal, NULL));
    drop(source);
    SHOW(sd_event_add_signal(loop, NULL, SIGUSR1, on_signal, NULL));
}

SCENARIO(every_signal_is_described_by_its_name) {
    for (int number = 1; number <= SIGRTMAX; number++) {
        bool reserved = number > SIGSYS && number < SIGRTMIN;
        if (reserved || number == SIGKILL || number == SIGSTOP || number > SIGRTMIN + 3)
            continue;
        SHOW_OUT_TEXT(sd_event_source_get_description(add_masking("signal", number), &out));
    }
}

SCENARIO(procmask_blocks_until_the_source_is_freed) {
    Source *source = add_masking("signal", SIGUSR1);
    SHOW(is_blocked(SIGUSR1));
    SHOW(sd_event_source_get_signal(source) == SIGUSR1);
    turn(source, SD_EVENT_OFF);
    SHOW(is_blocked(SIGUSR1));
    drop(source);
    SHOW(is_blocked(SIGUSR1));
}

SCENARIO(procmask_leaves_an_earlier_block_in_place) {
    block(SIGUSR1);
    drop(add_masking("signal", SIGUSR1));
    SHOW(is_blocked(SIGUSR1));
}

static void free_with_a_signal_queued(void) {
    MUST(sd_event_new(&loop));
    Source *source = add_masking("signal", SIGUSR1);
    send_signal(SIGUSR1, 0);
    drop(source);
}

SCENARIO(a_queued_signal_strikes_when_procmask_unblocks) {
    SHOW(in_fork(free_with_a_signal_queued) == SIGUSR1);
}

static int show_sender(Source *source, const struct signalfd_siginfo *info, void *userdata) {
    SHOW(info->ssi_pid == (uint32_t) getpid() && info->ssi_uid == getuid());
    SHOW(info->ssi_ptr == (uintptr_t) &loop);
    return on_signal(source, info, userdata);
}

SCENARIO(the_handler_learns_who_sent_the_signal) {
    Probe *self = new_probe("signal");
    self->quiet = true;
    MUST(sd_event_add_signal(loop, &self->source, SIGUSR1 | SD_EVENT_SIGNAL_PROCMASK, show_sender, self));
    MUST(sigqueue(getpid(), SIGUSR1, (union sigval) {.sival_ptr = &loop}));
    drain();
}

SCENARIO(realtime_signals_queue_and_standard_ones_merge) {
    add_signal("standard", 1, SIGUSR1);
    add_signal("realtime", 2, SIGRTMIN);
    for (int value = 1; value <= 3; value++) {
        send_signal(SIGUSR1, value);
        send_signal(SIGRTMIN, value);
    }
    drain();
}

SCENARIO(signals_of_one_priority_are_taken_singly_in_kernel_order) {
    Source *sources[] = {
        add_signal("RTMIN", 0, SIGRTMIN), add_signal("TERM", 0, SIGTERM), add_signal("HUP", 0, SIGHUP),
    };
    for (size_t i = 0; i < LENGTH(sources); i++)
        send_signal(sd_event_source_get_signal(sources[i]), 0);
    poll_loop();
    for (size_t i = 0; i < LENGTH(sources); i++)
        show_source(sources[i]);
    MUST(sd_event_dispatch(loop));
    drain();
}

SCENARIO(each_priority_has_one_signalfd) {
    add_signal("HUP", 1, SIGHUP);
    add_signal("TERM", 1, SIGTERM);
    SHOW(count_fds("[signalfd]"));
    add_signal("INT", 2, SIGINT);
    SHOW(count_fds("[signalfd]"));
}

SCENARIO(priority_outranks_kernel_order) {
    add_signal("HUP", 2, SIGHUP);
    add_signal("TERM", 1, SIGTERM);
    send_signal(SIGHUP, 0);
    send_signal(SIGTERM, 0);
    drain();
}

SCENARIO(a_signal_sent_while_off_waits_in_the_kernel) {
    Source *source = turn(add_signal("signal", 0, SIGUSR1), SD_EVENT_OFF);
    send_signal(SIGUSR1, 1);
    SHOW(sleeps());
    turn(source, SD_EVENT_ON);
    drain();
}

SCENARIO(turning_off_loses_only_the_signal_already_taken) {
    Source *source = add_signal("signal", 0, SIGRTMIN);
    send_signal(SIGRTMIN, 1);
    send_signal(SIGRTMIN, 2);
    poll_loop();
    turn(turn(source, SD_EVENT_OFF), SD_EVENT_ON);
    MUST(sd_event_dispatch(loop));
    drain();
}

SCENARIO(signal_exit_blocks_and_unblocks_both_signals) {
    SHOW(sd_event_set_signal_exit(loop, false));
    SHOW(sd_event_set_signal_exit(loop, true));
    SHOW(sd_event_set_signal_exit(loop, true));
    SHOW(is_blocked(SIGINT) && is_blocked(SIGTERM));
    SHOW(sd_event_add_signal(loop, NULL, SIGINT, on_signal, NULL));
    SHOW(sd_event_set_signal_exit(loop, false));
    SHOW(is_blocked(SIGINT) || is_blocked(SIGTERM));
}

static void exit_on(int number) {
    MUST(sd_event_set_signal_exit(loop, true));
    send_signal(number, 0);
    SHOW(sd_event_loop(loop));
    loop = sd_event_unref(loop);
    SHOW(is_blocked(number));
}

SCENARIO(signal_exit_ends_the_loop_with_0_and_dies_with_it) {
    exit_on(SIGINT);
    MUST(sd_event_new(&loop));
    exit_on(SIGTERM);
}

SCENARIO(signal_exit_is_undone_if_either_signal_is_taken) {
    Source *term = add_masking("TERM", SIGTERM);
    SHOW(sd_event_set_signal_exit(loop, true));
    SHOW(is_blocked(SIGINT));
    drop(term);
    add_masking("INT", SIGINT);
    SHOW(sd_event_set_signal_exit(loop, true));
    SHOW(is_blocked(SIGTERM));
    SHOW(sd_event_set_signal_exit(loop, false));
}
