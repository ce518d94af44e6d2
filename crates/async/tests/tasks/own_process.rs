//! What concerns the whole process: signals, its standard input, and its descriptors running out.

use std::fs::File;
use std::io::Write;

use futures_lite::AsyncReadExt;
use futures_lite::future::poll_once;
use rustix::fs::{OFlags, fcntl_getfl};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sdevent::Signal;
use sdevent_async::{Async, event_loop, sleep};
use sdevent_test_support::process::isolated_test;
use sdevent_test_support::signals::{Set, raise};

use super::*;

#[test]
fn a_signal_that_comes_after_a_dropped_wait_is_kept() {
    isolated_test(Set::of([]), || {
        finish(&Loop::new()?, async {
            let mut signals = event_loop()?.signal(Signal::USR1).stream()?;
            for _ in 0..3 {
                assert!(poll_once(signals.recv()).await.is_none());
                raise(Signal::USR1.as_raw());
                sleep(SECOND / 1000).await?;
                assert_eq!(signals.recv().await?.unwrap().signal(), Signal::USR1);
            }
            Ok(())
        })
    });
}

#[test]
fn standard_input_is_awaited_without_changing_its_flags() {
    isolated_test(Set::of([]), || {
        let (reader, mut writer) = std::io::pipe()?;
        rustix::stdio::dup2_stdin(&reader)?;
        finish(&simulated(), async move {
            let (mut input, mut byte) = (Async::new(std::io::stdin())?, [0]);
            for sent in *b"ab" {
                assert!(poll_once(input.read(&mut byte)).await.is_none());
                writer.write_all(&[sent, b'\n'])?;
                input.read_exact(&mut byte).await?;
                assert_eq!(byte, [sent]);
                // std's buffer would have hidden this one.
                input.read_exact(&mut byte).await?;
            }
            Ok(assert!(!fcntl_getfl(&input)?.contains(OFlags::NONBLOCK)))
        })
    });
}

#[test]
fn a_task_can_back_off_when_descriptors_have_run_out() {
    isolated_test(Set::of([]), || {
        finish(&Loop::new()?, async {
            let limit = Rlimit {
                current: Some(64),
                ..getrlimit(Resource::Nofile)
            };
            setrlimit(Resource::Nofile, limit)?;
            let _all = Vec::from_iter(std::iter::from_fn(|| File::open("/dev/null").ok()));
            Ok(sleep(SECOND / 1000).await?)
        })
    });
}
