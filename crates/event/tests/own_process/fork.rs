//! What a forked child can and cannot do to the loop it inherited.

use std::process::{Command, Stdio};
use std::time::Duration;

use sdevent::{Delivery, Enabled, Error, InotifyMask, Received, Signal};

use crate::isolation::*;
use crate::signals::listen;
use crate::support::*;

#[test]
fn the_child_is_refused_but_can_make_a_loop_of_its_own() {
    isolated(|| {
        let ev = Loop::new()?;
        let source = timer(&ev, 't', 0, Duration::ZERO);
        forked((), |()| {
            let results = [
                ev.run(&mut String::new()).map(drop),
                ev.defer().once(say('x')).map(drop),
                ev.exit(0),
                source.restart(SECOND),
                source.set_enabled(Enabled::Off),
            ];
            assert!(ev.is_forked() && results == [const { Err(Error::Forked) }; 5]);
            let own = Loop::new()?;
            let _timer = timer(&own, 'o', 0, SECOND / 1000);
            assert_eq!(wait_for(&own, 1), "o");
            Ok(forked((), |()| {
                Ok(assert!(own.is_forked() && ev.is_forked()))
            }))
        });
        Ok(assert_eq!(drain(&ev), "t"))
    });
}

#[test]
fn a_child_that_a_handler_forks_does_not_go_on_with_the_batch() {
    isolated(|| {
        let (ev, log) = (Loop::new()?, &mut String::new());
        ev.defer().once(|_, _, _| {
            if let Some(child) = fork() {
                assert_eq!(wait(child).exit_status(), Some(0));
            }
            Ok(())
        })?;
        let _rest = ['b', 'c'].map(|name| defer(&ev, name, 0));
        ev.defer().priority(1).once(|_, cx, _| Ok(cx.exit(0)?))?;
        let result = ev.run(log);
        if ev.is_forked() {
            exit(i32::from(
                result.err() != Some(Error::Forked) || !log.is_empty(),
            ));
        }
        Ok(assert_eq!((result.map(drop), log.as_str()), (Ok(()), "bc")))
    });
}

#[test]
fn dropping_everything_in_the_child_leaves_the_parents_sources_working() {
    isolated(|| {
        let (ev, flag, folder) = (Loop::new()?, Flag::lowered(), tempfile::tempdir()?);
        let (sender, receiver) = sdevent::unbounded_channel()?;
        let child = ev
            .spawn(Command::new("cat").stdin(Stdio::piped()))
            .kill_on_drop(true);
        let child = child
            .once(|log, _, info| Ok(log.push(if info.status().success() { 'c' } else { 'x' })))?;
        let channel = ev
            .channel(receiver)
            .attach(|log, _, received| match received {
                Received::Messages(messages) => Ok(log.extend(messages)),
                Received::Closed => Ok(log.push('x')),
            });
        channel?.float();
        let inotify = ev.inotify(&folder, InotifyMask::CREATE);
        inotify.attach(|log, _, _| Ok(log.push('i')))?.float();
        listen(&ev, 'h', Signal::USR1, Delivery::Auto).float();
        listen(&ev, 's', Signal::USR2, Delivery::Block).float();
        let (owned, late) = (
            reader(&ev, 'r', 0, &flag),
            timer(&ev, 't', 0, 1000 * SECOND),
        );
        assert_eq!(drain(&ev), "");

        let (_owned, late, ev, sender) = forked((owned, late, ev, sender), |all| Ok(drop(all)));
        assert_eq!(drain(&ev), "");
        flag.raise();
        [Signal::USR1, Signal::USR2].into_iter().for_each(raise);
        std::fs::write(folder.path().join("new"), "")?;
        sender.send('m')?;
        drop(child.take_stdin()?);
        late.restart(SECOND / 1000)?;
        let mut log = wait_for(&ev, 7).into_bytes();
        log.sort_unstable();
        Ok(assert_eq!(log, b"chimrst"))
    });
}

#[test]
fn a_signal_in_the_child_acts_as_it_would_without_the_parents_source() {
    isolated(|| {
        let ev = Loop::new()?;
        let _source = listen(&ev, 'x', Signal::TERM, Delivery::Auto);
        let ((), status) = in_child((), |()| Ok(raise(Signal::TERM)));
        Ok(assert_eq!(
            (status.terminating_signal(), drain(&ev)),
            (Some(libc::SIGTERM), "".into())
        ))
    });
}

#[test]
fn a_childs_own_signal_source_does_not_notify_the_parent() {
    isolated(|| {
        let ev = Loop::new()?;
        let inherited = listen(&ev, 'x', Signal::TERM, Delivery::Auto);
        let _inherited = forked(inherited, |inherited| {
            let own = Loop::new()?;
            let _source = listen(&own, 's', Signal::TERM, Delivery::Auto);
            raise(Signal::TERM);
            assert_eq!(drain(&own), "s");
            drop(inherited);
            raise(Signal::TERM);
            Ok(assert_eq!(drain(&own), "s"))
        });
        Ok(assert_eq!(drain(&ev), ""))
    });
}

#[test]
fn a_disposition_that_the_child_sets_outlasts_the_sources_it_inherited_or_adds() {
    isolated(|| {
        let ev = Loop::new()?;
        let inherited = listen(&ev, 'x', Signal::HUP, Delivery::Auto);
        let _inherited = forked(inherited, |inherited| {
            ignore(Signal::HUP);
            drop(listen(&Loop::new()?, 'x', Signal::HUP, Delivery::Auto));
            raise(Signal::HUP);
            ignore(Signal::HUP);
            drop(inherited);
            Ok(raise(Signal::HUP))
        });
        Ok(())
    });
}

#[test]
fn a_child_that_returns_from_the_handler_gets_an_error_and_takes_no_wake_up() {
    isolated(|| {
        let (ev, (sender, receiver)) = (Loop::new()?, sdevent::unbounded_channel()?);
        sender.send('a')?;
        let _rest = (defer(&ev, 'd', 1), defer(&ev, 'd', 1));
        let _source = ev.channel(receiver).attach(move |log, _, received| {
            let Received::Messages(messages) = received else {
                return Ok(());
            };
            log.extend(messages);
            if let Some(pid) = (log == "a").then(fork).flatten() {
                sender.send('b')?;
                assert_eq!(wait(pid).exit_status(), Some(0));
            }
            Ok(())
        })?;
        let mut log = String::new();
        let result = ev.run_until_idle(&mut log);
        if ev.is_forked() {
            exit((result != Err(Error::Forked) || log != "a").into());
        }
        Ok(assert_eq!(log, "abdd"))
    });
}

#[test]
fn a_wake_up_without_a_message_does_not_spend_a_one_shot_channel() {
    isolated(|| {
        let (ev, (sender, receiver)) = (Loop::new()?, sdevent::unbounded_channel()?);
        let source = ev.channel(receiver).enabled(Enabled::Oneshot);
        let source = source.attach(|log, _, _| Ok(log.push('m')))?;
        // A sender that rings late does the same, but only in a race.
        let sender = forked(sender, |sender| Ok(drop(sender)));
        assert_eq!(drain(&ev), "");
        sender.send(())?;
        Ok(assert_eq!(
            (drain(&ev), source.enabled()?),
            ("m".into(), Enabled::Off)
        ))
    });
}

#[test]
fn a_fork_while_another_thread_subscribes_can_still_drop_its_signal_source() {
    isolated(|| {
        let ev = Loop::new()?;
        let mut source = listen(&ev, 'u', Signal::USR1, Delivery::Auto);
        std::thread::spawn(|| {
            let ev = Loop::new().unwrap();
            loop {
                drop(listen(&ev, 'w', Signal::WINCH, Delivery::Auto));
            }
        });
        for _ in 0..200 {
            source = forked(source, |source| {
                // SAFETY: it only sets a timer, which ends the child if it hangs.
                unsafe { libc::alarm(30) };
                Ok(drop(source))
            });
        }
        Ok(())
    });
}

#[test]
fn the_child_leaves_a_channels_queue_to_the_threads_that_it_lacks() {
    isolated(|| {
        let (ev, message) = (Loop::new()?, std::sync::Arc::new(()));
        let (sender, receiver) = sdevent::bounded_channel(4)?;
        let source = ev.channel(receiver).attach(|_, _, _| Ok(()))?;
        sender.send(message.clone())?;
        let copies = || std::sync::Arc::strong_count(&message);
        drop(forked(source, |source| {
            drop(source);
            Ok(assert_eq!(copies(), 2))
        }));
        Ok(assert_eq!(copies(), 1))
    });
}
