/* A child source never fails the loop, loses an exit or makes the loop spin. */

#include "harness.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>

static void expect_off_and_the_loop_alive(Source *child) {
    drain();
    EXPECT(mode_of(child), SD_EVENT_OFF);
    EXPECT(sleeps(), true);
}

SCENARIO(a_child_source_left_on_turns_off_after_the_exit) {
    expect_off_and_the_loop_alive(turn(add_child("c", 0, spawn_zombie(0), WEXITED), SD_EVENT_ON));
    EXPECT_TEXT(ran(), "c");
}

SCENARIO(a_child_source_enabled_after_the_exit_turns_off) {
    Source *child = add_child("c", 0, spawn_zombie(0), WEXITED);
    drain();
    expect_off_and_the_loop_alive(turn(child, SD_EVENT_ONESHOT));
    EXPECT_TEXT(ran(), "c");
}

SCENARIO(the_source_of_a_child_reaped_elsewhere_turns_off) {
    pid_t pid = spawn_zombie(0);
    Source *child = add_child("c", 0, pid, WEXITED);
    MUST(waitpid(pid, NULL, 0));
    expect_off_and_the_loop_alive(child);
    EXPECT_TEXT(ran(), "");
}

SCENARIO(a_source_for_stops_alone_turns_off_when_its_child_dies) {
    block(SIGCHLD);
    pid_t pid = spawn_sleeper();
    Source *child = add_child("c", 0, pid, WSTOPPED);
    signal_child(pid, SIGKILL);
    expect_off_and_the_loop_alive(child);
    EXPECT_TEXT(ran(), "");
}

SCENARIO(an_exit_that_was_pending_when_turned_off_is_reported_once_enabled) {
    block(SIGCHLD);
    pid_t pid = spawn_zombie(0);
    Source *child = add_child("c", 0, pid, WEXITED | WSTOPPED);
    poll_loop();
    turn(child, SD_EVENT_OFF);
    MUST(sd_event_dispatch(loop));
    turn(child, SD_EVENT_ONESHOT);
    drain();
    EXPECT_TEXT(ran(), "c");
    EXPECT(is_reaped(pid), true);
}

SCENARIO(other_childrens_exits_do_not_spin_a_loop_whose_sigchld_source_is_off) {
    Source *sigchld = add_signal("s", 0, SIGCHLD);
    pid_t pid = spawn_sleeper();
    add_child("c", 0, pid, WEXITED | WSTOPPED);
    turn(sigchld, SD_EVENT_OFF);
    for (int i = 0; i < 2; i++) {
        spawn_zombie(0);
        step(1);
    }
    EXPECT(sleeps(), true);
    signal_child(pid, SIGSTOP);
    await(named("c"));
    EXPECT_TEXT(ran(), "c");
}

SCENARIO(a_child_that_ends_without_sigchld_is_reported_and_reaped) {
    pid_t pid = MUST(syscall(SYS_clone, 0, 0, 0, 0, 0));
    if (pid == 0)
        _exit(0);
    await(add_child("c", 0, pid, WEXITED));
    EXPECT_TEXT(ran(), "c");
    EXPECT(waitpid(pid, NULL, __WALL | WNOHANG), -1);
}

SCENARIO(an_exit_that_a_tracer_holds_back_is_awaited_in_sleep) {
    pid_t pid = spawn_sleeper();
    Pair pair = socket_pair();
    pid_t tracer = MUST(fork());
    if (tracer == 0) {
        put(pair.far, ptrace(PTRACE_SEIZE, pid, 0, 0) == 0 ? "yes" : "no");
        pause();
    }
    MUST(poll(&(struct pollfd){.fd = pair.near, .events = POLLIN}, 1, -1));
    bool traces = strcmp(take(pair.near), "yes") == 0;
    Source *child = add_child("c", 0, pid, WEXITED);
    MUST(kill(pid, SIGKILL));
    MUST(poll(&(struct pollfd){.fd = open_pidfd(pid), .events = POLLIN}, 1, -1));
    bool slept = sleeps();
    signal_child(tracer, SIGKILL);
    needs(traces, "ptrace between siblings");
    EXPECT(slept, true);
    drain();
    EXPECT_TEXT(ran(), "c");
    EXPECT(mode_of(child), SD_EVENT_OFF);
}
