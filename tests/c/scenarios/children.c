/* Child sources. */

#include "harness.h"

static pid_t pid_of(Source *source) {
    pid_t pid;
    MUST(sd_event_source_get_child_pid(source, &pid));
    return pid;
}

static Source *add_by_pidfd(const char *name, int pidfd, int options) {
    Probe *self = new_probe(name);
    MUST(sd_event_add_child_pidfd(loop, &self->source, pidfd, options, on_child, self));
    return self->source;
}

SCENARIO(a_child_must_exist_and_not_be_watched_already) {
    const pid_t beyond_any_pid = 1 << 23;
    pid_t pid = pid_of(turn(add_child("child", 0, spawn_sleeper(), WEXITED), SD_EVENT_OFF));
    SHOW(sd_event_add_child(loop, NULL, pid, WEXITED, on_child, NULL));
    SHOW(sd_event_add_child_pidfd(loop, NULL, open_pidfd(pid), WEXITED, on_child, NULL));
    SHOW(sd_event_add_child(loop, NULL, beyond_any_pid, WEXITED, on_child, NULL));
}

SCENARIO(a_pipe_is_no_pidfd) {
    int ends[2];
    MUST(pipe(ends));
    SHOW(sd_event_add_child_pidfd(loop, NULL, ends[0], WEXITED, on_child, NULL));
    SHOW(sd_event_add_child_pidfd(loop, NULL, 999, WEXITED, on_child, NULL));
}

SCENARIO(sigchld_must_be_blocked_only_for_stops_and_continuations) {
    SHOW(sd_event_add_child(loop, NULL, spawn_sleeper(), WEXITED, on_child, NULL));
    SHOW(sd_event_add_child(loop, NULL, spawn_sleeper(), WEXITED | WSTOPPED, on_child, NULL));
    SHOW(sd_event_add_child(loop, NULL, spawn_sleeper(), WCONTINUED, on_child, NULL));
    block(SIGCHLD);
    SHOW(sd_event_add_child(loop, NULL, spawn_sleeper(), WSTOPPED | WCONTINUED, on_child, NULL));
}

SCENARIO(exits_cannot_be_watched_while_the_kernel_reaps) {
    block(SIGCHLD);
    signal(SIGCHLD, SIG_IGN);
    SHOW(sd_event_add_child(loop, NULL, spawn_sleeper(), WEXITED, on_child, NULL));
    SHOW(sd_event_add_child(loop, NULL, spawn_sleeper(), WSTOPPED, on_child, NULL));
    MUST(sigaction(SIGCHLD, &(struct sigaction) {.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDWAIT}, NULL));
    SHOW(sd_event_add_child_pidfd(loop, NULL, open_pidfd(spawn_sleeper()), WEXITED, on_child, NULL));
}

static void show_zombie(Source *source) {
    SHOW(is_zombie(pid_of(source)));
}

SCENARIO(the_handler_sees_a_zombie_which_is_reaped_on_return) {
    Source *child = with_action(add_child("child", 0, spawn_zombie(7), WEXITED), show_zombie);
    drain();
    SHOW(is_reaped(pid_of(child)));
    show_source(child);
}

SCENARIO(a_child_is_reaped_even_if_the_handler_fails_or_drops_its_source) {
    pid_t failing = spawn_zombie(1), dropping = spawn_zombie(2);
    with_result(add_child("failing", 1, failing, WEXITED), -EIO);
    with_action(add_child("dropping", 2, dropping, WEXITED), drop);
    drain();
    SHOW(is_reaped(failing));
    SHOW(is_reaped(dropping));
}

SCENARIO(a_death_wakes_the_loop_and_other_children_are_left_alone) {
    pid_t pid = spawn_sleeper(), bystander = spawn_zombie(0);
    add_by_pidfd("child", open_pidfd(pid), WEXITED);
    drain();
    MUST(kill(pid, SIGTERM));
    SHOW(sd_event_run(loop, NEVER));
    SHOW(is_zombie(bystander));
}

SCENARIO(wnowait_leaves_the_zombie_to_be_reported_again) {
    Source *child = add_child("child", 0, spawn_zombie(3), WEXITED | WNOWAIT);
    drain();
    show_zombie(child);
    turn(child, SD_EVENT_ONESHOT);
    drain();
    turn(child, SD_EVENT_ON);
    step(2);
}

SCENARIO(an_exit_while_off_is_reported_once_enabled) {
    Source *child = turn(add_child("child", 0, spawn_zombie(3), WEXITED), SD_EVENT_OFF);
    SHOW(sleeps());
    turn(child, SD_EVENT_ONESHOT);
    drain();
}

static void follow_a_childs_life(int options) {
    const int signals[] = {SIGSTOP, SIGCONT, SIGKILL};
    block(SIGCHLD);
    Source *child = add_child("child", 0, spawn_sleeper(), WEXITED | WSTOPPED | WCONTINUED | options);
    for (size_t i = 0; i < LENGTH(signals); i++) {
        turn(child, SD_EVENT_ONESHOT);
        drain();
        signal_child(pid_of(child), signals[i]);
        await(child);
    }
    show_zombie(child);
}

SCENARIO(stops_and_continuations_are_reported_once) {
    follow_a_childs_life(0);
}

SCENARIO(stops_are_consumed_even_with_wnowait) {
    follow_a_childs_life(WNOWAIT);
}

SCENARIO(a_stop_from_before_the_source_is_reported) {
    block(SIGCHLD);
    pid_t pid = spawn_sleeper();
    signal_child(pid, SIGSTOP);
    await(add_child("child", 0, pid, WSTOPPED));
}

SCENARIO(a_sigchld_source_and_a_child_source_both_fire) {
    add_signal("SIGCHLD", 1, SIGCHLD);
    add_child("exit only", 2, spawn_zombie(0), WEXITED);
    drain();
    add_child("stops too", 3, spawn_zombie(0), WEXITED | WSTOPPED);
    drain();
}

SCENARIO(a_second_sigchld_waits_in_the_kernel_until_the_first_has_run) {
    Source *sigchld = add_signal("SIGCHLD", 1, SIGCHLD);
    Source *urgent = turn(add_defer("urgent", 0), SD_EVENT_ON);
    add_child("child", 2, spawn_sleeper(), WSTOPPED | WEXITED);
    for (int i = 0; i < 2; i++) {
        MUST(raise(SIGCHLD));
        step(1);
    }
    drop(urgent);
    step(1);
    show_source(sigchld);
    drain();
}

SCENARIO(enabling_a_source_for_stops_does_not_make_prepare_poll) {
    block(SIGCHLD);
    Source *child = add_child("child", 0, spawn_sleeper(), WSTOPPED | WEXITED);
    drain();
    add_fed_socket("io", 1);
    turn(turn(child, SD_EVENT_OFF), SD_EVENT_ON);
    SHOW(sd_event_prepare(loop));
}

SCENARIO(a_childs_exit_does_not_overtake_its_urgent_output) {
    Source *output = add_socket("output", -1);
    pid_t pid = MUST(fork());
    if (pid == 0) {
        feed(output);
        _exit(0);
    }
    await(add_child("child", 0, pid, WEXITED));
}

SCENARIO(there_is_always_a_pidfd_which_is_owned_if_the_loop_opened_it) {
    setenv("SYSTEMD_PIDFD", "0", true);
    Source *opened = add_child("opened", 0, spawn_sleeper(), WEXITED);
    int own = MUST(sd_event_source_get_child_pidfd(opened)), lent = open_pidfd(spawn_sleeper());
    Source *given = add_by_pidfd("given", lent, WEXITED);
    SHOW(fcntl(own, F_GETFD) == FD_CLOEXEC);
    SHOW(sd_event_source_get_child_pidfd(given) == lent);
    SHOW(sd_event_source_get_child_pidfd_own(opened));
    SHOW(sd_event_source_get_child_pidfd_own(given));
    drop_all();
    SHOW(is_open(own));
    SHOW(is_open(lent));
}

SCENARIO(ownership_of_a_pidfd_can_be_changed) {
    Source *opened = add_child("opened", 0, spawn_sleeper(), WEXITED);
    int released = sd_event_source_get_child_pidfd(opened), adopted = open_pidfd(spawn_sleeper());
    SHOW(sd_event_source_set_child_pidfd_own(opened, false));
    SHOW(sd_event_source_set_child_pidfd_own(add_by_pidfd("given", adopted, WEXITED), true));
    drop_all();
    SHOW(is_open(released));
    SHOW(is_open(adopted));
}

SCENARIO(only_an_owned_process_is_killed_and_reaped_with_its_source) {
    pid_t unowned = spawn_sleeper(), owned = spawn_sleeper(), unwaited = spawn_sleeper();
    SHOW(sd_event_source_get_child_process_own(add_child("unowned", 1, unowned, WEXITED)));
    SHOW(sd_event_source_set_child_process_own(add_child("owned", 2, owned, WEXITED), true));
    SHOW(sd_event_source_get_child_process_own(named("owned")));
    MUST(sd_event_source_set_child_process_own(add_child("unwaited", 3, unwaited, WEXITED | WNOWAIT), true));
    drop_all();
    SHOW(is_reaped(unowned) || is_zombie(unowned));
    SHOW(is_reaped(owned));
    SHOW(is_reaped(unwaited));
}

SCENARIO(an_owned_zombie_left_by_wnowait_is_reaped_with_its_source) {
    pid_t pid = spawn_zombie(0);
    MUST(sd_event_source_set_child_process_own(add_child("child", 0, pid, WEXITED | WNOWAIT), true));
    drain();
    drop_all();
    SHOW(is_reaped(pid));
}

SCENARIO(a_child_can_be_signalled_until_its_exit_is_seen) {
    Source *child = add_child("child", 0, spawn_sleeper(), WEXITED | WNOWAIT);
    SHOW(sd_event_source_send_child_signal(child, SIGTERM, NULL, 0));
    await(child);
    SHOW(sd_event_source_send_child_signal(child, SIGTERM, NULL, 0));
}

SCENARIO(a_signal_to_a_child_carries_its_payload) {
    siginfo_t info = {0};
    sigset_t set;
    block(SIGUSR1);
    pid_t pid = MUST(fork());
    if (pid == 0) {
        sigemptyset(&set);
        sigaddset(&set, SIGUSR1);
        sigwaitinfo(&set, &info);
        _exit(info.si_value.sival_int);
    }
    Source *child = add_child("child", 0, pid, WEXITED);
    info.si_signo = SIGUSR1;
    info.si_code = SI_QUEUE;
    info.si_value.sival_int = 42;
    SHOW(sd_event_source_send_child_signal(child, SIGUSR1, &info, 0));
    await(child);
}

SCENARIO(parenthood_is_not_checked_when_adding) {
    SHOW(sd_event_add_child(loop, NULL, getpid(), WEXITED, on_child, NULL));
    drain();
}

SCENARIO(prepare_polls_for_a_stop_source_even_if_it_has_gone) {
    block(SIGCHLD);
    add_timer("due", 0, 1);
    drop(add_child("child", 1, spawn_sleeper(), WEXITED | WSTOPPED));
    SHOW(sd_event_prepare(loop));
}
