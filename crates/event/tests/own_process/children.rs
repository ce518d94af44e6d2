//! Child processes.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, WaitId, WaitIdOptions, pidfd_open, waitid};
use sdevent::{
    ChildEvents, ChildStatus, Delivery, Enabled, Error, EventLoop, Events, Outcome, Signal,
};

use crate::isolation::*;
use crate::signals::listen;
use crate::support::*;

type Statuses = EventLoop<Vec<ChildStatus>>;

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

/// Runs until its input is closed.
fn cat() -> Command {
    let mut command = Command::new("cat");
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

fn has_children() -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(waitid(WaitId::All, options), Err(Errno::CHILD))
}

fn await_zombie(pid: u32) {
    let pid = WaitId::Pid(Pid::from_raw(pid as i32).unwrap());
    waitid(pid, WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
}

fn next(ev: &Statuses) -> ChildStatus {
    let mut seen = Vec::new();
    run_until(ev, &mut seen, |seen| !seen.is_empty());
    seen[0]
}

#[test]
fn the_handler_sees_a_zombie_which_is_then_reaped() {
    isolated(|| {
        let ev = Statuses::new()?;
        let source = ev.spawn(&mut shell("exit 3")).enabled(Enabled::On);
        let source = source.attach(|seen, cx, info| {
            assert!(has_children() && info.pid() == cx.source().pid()?);
            Ok(seen.push(info.status()))
        })?;
        assert_eq!(next(&ev), ChildStatus::Exited(3));
        assert_eq!(
            source.kill_with(Signal::TERM, None),
            Err(Error::ChildGone(source.pid()?))
        );
        Ok(assert!(
            !has_children() && source.enabled()? == Enabled::Off
        ))
    });
}

#[test]
fn a_child_can_be_talked_to_and_signalled() {
    isolated(|| {
        let ev = Statuses::new()?;
        let (mut output, writer) = std::io::pipe()?;
        let child = ev
            .spawn(cat().stdout(writer))
            .once(|seen, _, info| Ok(seen.push(info.status())))?;
        let (mut input, mut echo) = (child.take_stdin()?.unwrap(), [0; 2]);
        input.write_all(b"hi")?;
        output.read_exact(&mut echo)?;
        child.kill(Signal::TERM)?;
        Ok(assert_eq!(
            (&echo, next(&ev)),
            (b"hi", ChildStatus::Killed(Signal::TERM))
        ))
    });
}

#[test]
fn a_childs_pipes_cannot_stall_the_loop() {
    isolated(|| {
        let ev = Loop::new()?;
        let mut command = shell("exec sleep 600");
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = ev.spawn(&mut command).kill_on_drop(true);
        let child = child.attach(|_, _, _| Ok(()))?;
        let results = [
            child.take_stdin()?.unwrap().write_all(&vec![0; 4 << 20]),
            child.take_stdout()?.unwrap().read_exact(&mut [0]),
            child.take_stderr()?.unwrap().read_exact(&mut [0]),
        ];
        let kinds = results.map(|result| result.unwrap_err().kind());
        Ok(assert_eq!(kinds, [std::io::ErrorKind::WouldBlock; 3]))
    });
}

/// Prints its own signal mask, among other things.
fn status_printer() -> Command {
    let mut command = cat();
    command.arg("/proc/self/status");
    command
}

fn blocked_in(printer: &mut Command) -> Outcome<u64> {
    let ev = Loop::new()?;
    let child = ev.spawn(printer).attach(|_, _, _| Ok(()))?;
    await_zombie(child.pid()?);
    let status = std::io::read_to_string(child.take_stdout()?.unwrap())?;
    Ok(signal_set(&status, "SigBlk"))
}

#[test]
fn a_spawned_child_has_no_signal_blocked_even_if_its_command_took_anothers_place() {
    isolated_with(&[Signal::CHLD, Signal::TERM], || {
        let mut command = status_printer();
        assert_eq!(blocked_in(&mut command)?, 0);
        let mut moved = std::mem::replace(&mut command, status_printer());
        assert_eq!((blocked_in(&mut command)?, blocked_in(&mut moved)?), (0, 0));
        for _ in 0..3 {
            assert_eq!(blocked_in(&mut status_printer())?, 0);
        }
        Ok(())
    });
}

#[test]
fn a_reused_command_gathers_no_further_hooks() {
    isolated_with(&[Signal::TERM], || {
        let mut command = status_printer();
        assert_eq!(blocked_in(&mut command)?, 0);
        // Only a hook that was added after this one could undo it.
        // SAFETY: the hook makes only async-signal-safe calls.
        unsafe { command.pre_exec(|| Ok(reset_signals(&[Signal::HUP]))) };
        Ok(assert_eq!(blocked_in(&mut Box::new(command))?, 1))
    });
}

#[test]
fn a_child_that_outlives_its_source_leaves_no_zombie() {
    isolated(|| {
        let ev = Loop::new()?;
        let child = ev
            .spawn(&mut cat())
            .attach(|_, _, _| panic!("its source is gone"))?;
        let input = child.take_stdin()?;
        drop(child);
        assert!(drain(&ev).is_empty() && has_children());
        drop(input);
        run_until(&ev, &mut String::new(), |_| !has_children());
        Ok(assert!(ev.snapshot()?.sources.is_empty()))
    });
}

#[test]
fn a_child_is_killed_and_reaped_on_request_or_if_no_source_takes_it() {
    isolated(|| {
        let (ev, sleeper) = (Loop::new()?, &mut shell("exec sleep 100"));
        drop(
            ev.spawn(sleeper)
                .kill_on_drop(true)
                .attach(|_, _, _| Ok(()))?,
        );
        drop(ev.spawn(sleeper));
        assert!(
            ev.spawn(sleeper)
                .ratelimit(SECOND, 1)
                .attach(|_, _, _| Ok(()))
                .is_err()
        );
        ev.spawn(sleeper)
            .once(|_, _, _| Ok(()))?
            .set_kill_on_drop(true)?;
        drop(ev);
        Ok(assert!(!has_children()))
    });
}

#[test]
fn a_child_is_reaped_even_if_its_handler_panics() {
    isolated(|| {
        let ev = Loop::new()?;
        let _child = ev
            .spawn(&mut shell(":"))
            .attach(|_, _, _| panic!("handler"))?;
        let run = std::panic::AssertUnwindSafe(|| ev.run(&mut String::new()));
        Ok(assert!(
            std::panic::catch_unwind(run).is_err() && !has_children()
        ))
    });
}

#[test]
fn an_exit_does_not_overtake_more_urgent_output_even_in_a_batch() {
    isolated(|| {
        let ev = Loop::new()?;
        let child = ev
            .spawn(&mut cat())
            .priority(-1)
            .attach(|log, _, _| Ok(log.push('x')))?;
        let output = ev
            .io(child.take_stdout()?.unwrap(), Events::IN)
            .priority(-2);
        let _output = output
            .enabled(Enabled::Oneshot)
            .attach(|log, _, _| Ok(log.push('o')))?;
        let _batch = ['.'; 100].map(|name| defer(&ev, name, 0));
        steps(&ev, 90);
        child.take_stdin()?.unwrap().write_all(b"last words")?;
        await_zombie(child.pid()?);
        Ok(assert_eq!(steps(&ev, 3), "ox."))
    });
}

#[test]
fn a_child_can_be_watched_by_pidfd_and_left_for_its_owner_to_reap() {
    isolated(|| {
        let (ev, mut child) = (Statuses::new()?, shell("exit 7").spawn()?);
        let pidfd = pidfd_open(Pid::from_child(&child), PidfdFlags::empty())?;
        let source = ev
            .child_by_pidfd(pidfd)
            .events(ChildEvents::EXITED | ChildEvents::NO_REAP);
        let source = source.attach(|seen, _, info| Ok(seen.push(info.status())))?;
        assert_eq!(
            (source.pid()?, next(&ev)),
            (child.id(), ChildStatus::Exited(7))
        );
        drop(source);
        Ok(assert_eq!(child.wait()?.code(), Some(7)))
    });
}

#[test]
fn stops_and_continuations_arrive_beside_a_source_for_sigchld() {
    isolated_with(&[Signal::CHLD], || {
        let ev = Loop::new()?;
        let _sigchld = listen(&ev, '!', Signal::CHLD, Delivery::Auto);
        let events = ChildEvents::EXITED | ChildEvents::STOPPED | ChildEvents::CONTINUED;
        let child = ev.spawn(&mut cat()).events(events).enabled(Enabled::On);
        let child = child.attach(|log, _, info| Ok(*log += &info.status().to_string()))?;
        for (signal, expected) in [
            (Signal::STOP, "stopped by SIGSTOP"),
            (Signal::CONT, "continued"),
            (Signal::KILL, "killed by SIGKILL"),
        ] {
            child.kill(signal)?;
            assert_eq!(wait_for(&ev, expected.len() + 1).replace('!', ""), expected);
        }
        Ok(())
    });
}

#[test]
fn a_stop_from_before_the_source_needs_no_further_wake_up() {
    isolated_with(&[Signal::CHLD], || {
        let (ev, mut child) = (Statuses::new()?, shell("kill -STOP $$").spawn()?);
        let pid = WaitId::Pid(Pid::from_child(&child));
        waitid(pid, WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT)?;
        // Discards the SIGCHLD.
        let other = Loop::new()?;
        listen(&other, '!', Signal::CHLD, Delivery::Auto).float();
        assert_eq!(wait_for(&other, 1), "!");
        let source = ev.child(child.id()).events(ChildEvents::STOPPED);
        source.once(|seen, _, info| Ok(seen.push(info.status())))?;
        assert_eq!(next(&ev), ChildStatus::Stopped(Signal::STOP));
        child.kill()?;
        Ok(drop(child.wait()))
    });
}

#[test]
fn a_child_that_something_else_reaped_is_reported_and_the_loop_goes_on() {
    isolated(|| {
        let (ev, mut child) = (Loop::new()?, shell(":").spawn()?);
        let heard = failures(&ev);
        let source = ev
            .child(child.id())
            .attach(|_, _, _| panic!("nothing is known"))?;
        child.wait()?;
        let _defer = defer(&ev, 'd', 1);
        assert_eq!((drain(&ev), source.enabled()?), ("d".into(), Enabled::Off));
        Ok(assert!(heard.borrow()[0].contains("is gone")))
    });
}

#[test]
fn what_cannot_be_watched_is_refused_by_cause() {
    isolated(|| {
        let ev = Loop::new()?;
        let errno = |builder: sdevent::Builder<_, sdevent::kind::Child>| {
            builder.attach(|_, _, _| Ok(())).unwrap_err()
        };
        let watched = ev
            .spawn(&mut cat())
            .kill_on_drop(true)
            .attach(|_, _, _| Ok(()))?;
        let pid = watched.pid()?;
        assert_eq!(errno(ev.child(pid)), Error::ChildTaken(pid));
        assert_eq!(errno(ev.child(1)).errno(), libc::EINVAL);
        assert_eq!(
            errno(ev.spawn(&mut Command::new("/no/such/program"))).errno(),
            libc::ENOENT
        );
        let stops = ev.child(pid).events(ChildEvents::STOPPED);
        assert_eq!(errno(stops), Error::SignalNotBlocked(Signal::CHLD));
        drop(watched);
        run_until(&ev, &mut String::new(), |_| !has_children());
        assert_eq!(errno(ev.child(pid)), Error::ChildGone(pid));
        ignore(Signal::CHLD);
        assert_eq!(errno(ev.spawn(&mut cat())), Error::ChildrenAutoReaped);
        Ok(assert!(ev.snapshot()?.sources.is_empty()))
    });
}

#[test]
fn a_child_behind_a_non_blocking_pidfd_is_reaped_after_it_is_killed() {
    isolated(|| {
        let (ev, child) = (Loop::new()?, cat().spawn()?);
        let pidfd = pidfd_open(Pid::from_child(&child), PidfdFlags::NONBLOCK)?;
        drop(
            ev.child_by_pidfd(pidfd)
                .kill_on_drop(true)
                .attach(|_, _, _| Ok(()))?,
        );
        drop(ev);
        Ok(assert!(!has_children()))
    });
}

#[test]
fn a_command_that_cannot_start_is_named_without_its_arguments() {
    isolated(|| {
        let ev = Loop::new()?;
        let message = |command: &mut Command| {
            let source = ev.spawn(command.arg("secret")).attach(|_, _, _| Ok(()));
            source.unwrap_err().to_string()
        };
        let cause = std::io::Error::from(Errno::NOENT);
        assert_eq!(
            message(&mut Command::new("/no/program")),
            format!(r#"cannot start "/no/program": {cause}"#)
        );
        Ok(assert_eq!(
            message(cat().current_dir("/no/folder")),
            format!(r#"cannot start "cat" in "/no/folder": {cause}"#)
        ))
    });
}

#[test]
fn signalling_a_child_whose_exit_is_waiting_to_be_handled_is_no_error() {
    isolated(|| {
        let ev = Loop::new()?;
        let child = ev
            .spawn(&mut shell(":"))
            .attach(|log, _, _| Ok(log.push('x')))?;
        await_zombie(child.pid()?);
        ev.defer().priority(-1).once(say('d'))?;
        assert_eq!((steps(&ev, 1), child.is_pending()?), ("d".into(), true));
        child.kill(Signal::TERM)?;
        Ok(assert_eq!(drain(&ev), "x"))
    });
}

#[test]
fn a_source_that_asks_for_removal_goes_when_its_child_is_reaped_elsewhere() {
    isolated(|| {
        let (ev, mut child) = (Loop::new()?, shell("exit").spawn()?);
        let source = ev.child(child.id()).on_error(sdevent::OnError::Remove);
        let source = source.attach(|log, _, _| Ok(log.push('c')))?;
        child.wait()?;
        Ok(assert_eq!(
            (drain(&ev), source.exists()),
            ("".into(), false)
        ))
    });
}
