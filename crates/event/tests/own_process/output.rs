//! Running a command for its output.

use std::io::{ErrorKind, PipeReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use rustix::process::{WaitOptions, wait};
use sdevent::kind::CommandOutput;
use sdevent::{Builder, Error, EventLoop, Outcome, OutputError, Source};

use crate::isolation::{forked, isolated};
use crate::support::{FOREVER, SECOND, is_readable, run_until};

type Results = Vec<Result<Output, OutputError>>;
type Loop = EventLoop<Results>;

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

fn record(output: Builder<'_, Results, CommandOutput>) -> Outcome<Source<CommandOutput>> {
    Ok(output.attach(|results, _, result| Ok(results.push(result)))?)
}

fn result_of(
    ev: &Loop,
    output: Builder<'_, Results, CommandOutput>,
) -> Result<Output, OutputError> {
    let (_source, mut results) = (record(output).unwrap(), Vec::new());
    run_until(ev, &mut results, |results| !results.is_empty());
    results.remove(0)
}

/// A command with a child that hangs. The pipe has a byte when that runs, and ends when both are dead.
fn family() -> Outcome<(Command, PipeReader)> {
    let (reader, writer) = std::io::pipe()?;
    let mut command = shell("exec 3>&0; trap '' TERM; echo begun; (echo >&3; sleep 600) & wait");
    command.stdin(writer);
    Ok((command, reader))
}

fn has_ended(mut pipe: &PipeReader) -> bool {
    is_readable(pipe, FOREVER) && pipe.read(&mut [0]).unwrap() == 0
}

fn assert_no_child_is_left() {
    assert_eq!(
        wait(WaitOptions::NOHANG).err(),
        Some(rustix::io::Errno::CHILD)
    );
}

#[test]
fn it_gives_what_std_gives() {
    isolated(|| {
        let ev = Loop::new()?;
        for script in [
            "echo out; echo err >&2; exit 3",
            "kill -TERM $$",
            "head -c 1000000 /dev/zero >&2; head -c 1000000 /dev/zero",
            "exec >&- 2>&-; sleep 0.05; exit 4",
            "(sleep 0.05; echo late) & exit 0",
        ] {
            let output = result_of(&ev, ev.output(&mut shell(script)))?;
            assert!(output == shell(script).output()?, "{script}");
        }
        let killed = result_of(&ev, ev.output(&mut shell("kill -KILL $$")))?;
        assert_eq!(killed.status.signal(), Some(libc::SIGKILL));
        assert_no_child_is_left();
        Ok(())
    });
}

#[test]
fn its_input_is_empty_unless_the_command_sets_one() {
    isolated(|| {
        let (ev, (reader, mut writer)) = (Loop::new()?, std::io::pipe()?);
        // SAFETY: nothing in this process reads its standard input.
        unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&reader), 0) };
        writer.write_all(b"input")?;
        drop(writer);
        let mut unset = shell("cat");
        unset.arg("\n    stdin: Some(");
        assert_eq!(result_of(&ev, ev.output(&mut unset))?.stdout, b"");
        assert_eq!(
            result_of(&ev, ev.output(shell("cat").stdin(Stdio::piped())))?.stdout,
            b""
        );
        assert_eq!(
            result_of(&ev, ev.output(shell("cat").stdin(reader)))?.stdout,
            b"input"
        );
        Ok(())
    });
}

#[test]
fn the_limit_counts_both_streams_and_keeps_what_fits() {
    isolated(|| {
        let (ev, script) = (Loop::new()?, "printf abc; printf de >&2");
        assert!(result_of(&ev, ev.output(&mut shell(script)).limit(5)).is_ok());
        let error = result_of(&ev, ev.output(&mut shell(script)).limit(4)).unwrap_err();
        assert_eq!(error.to_string(), r#""sh" wrote more than 4 bytes"#);
        assert_eq!(error.stdout.len() + error.stderr.len(), 4);
        let error = result_of(&ev, ev.output(&mut Command::new("yes"))).unwrap_err();
        assert_eq!(
            (error.kind(), error.stdout.len()),
            (ErrorKind::FileTooLarge, 16 << 20)
        );
        drop(ev);
        assert_no_child_is_left();
        Ok(())
    });
}

#[test]
fn the_timeout_ends_the_whole_group() {
    isolated(|| {
        let (ev, (mut command, mut pipe)) = (Loop::simulated()?, family()?);
        let _source = record(ev.output(&mut command).timeout(600 * SECOND))?;
        drop(command);
        pipe.read_exact(&mut [0])?;
        let mut results = Vec::new();
        ev.elapse(599 * SECOND)?;
        ev.run_until_idle(&mut results)?;
        assert!(results.is_empty());
        ev.elapse(SECOND)?;
        ev.run_until_idle(&mut results)?;
        let error = results.remove(0).unwrap_err();
        assert_eq!(error.to_string(), r#""sh" did not finish in 600s"#);
        assert_eq!(
            (error.kind(), &error.stdout[..]),
            (ErrorKind::TimedOut, &b"begun\n"[..])
        );
        assert!(has_ended(&pipe));
        drop(ev);
        assert_no_child_is_left();
        Ok(())
    });
}

#[test]
fn dropping_the_source_ends_the_group_but_not_in_a_forked_child() {
    isolated(|| {
        let (ev, (mut command, mut pipe)) = (Loop::new()?, family()?);
        let source = record(ev.output(&mut command))?;
        drop(command);
        pipe.read_exact(&mut [0])?;
        let source = forked(source, |source| Ok(drop(source)));
        assert!(!is_readable(&pipe, Duration::from_millis(50)));
        drop(source);
        assert!(has_ended(&pipe));
        Ok(())
    });
}

#[test]
fn simulated_time_waits_for_a_command_but_no_longer_than_its_timeout() {
    isolated(|| {
        let (ev, mut results) = (Loop::simulated()?, Vec::new());
        let short = Duration::from_millis(20);
        let _slow = record(
            ev.output(&mut shell("sleep 0.1; echo done"))
                .timeout(60 * SECOND),
        )?;
        let _hung = record(ev.output(&mut shell("sleep 600")).timeout(short))?;
        ev.advance(&mut results, 3600 * SECOND)?;
        assert_eq!(results.remove(0)?.stdout, b"done\n");
        assert_eq!(results.remove(0).unwrap_err().kind(), ErrorKind::TimedOut);
        Ok(())
    });
}

#[test]
fn a_missing_program_is_refused_at_once() {
    isolated(|| {
        let ev = Loop::new()?;
        let refusal = ev
            .output(&mut Command::new("/no/such/program"))
            .once(|_, _, _| Ok(()));
        assert!(matches!(
            refusal,
            Err(Error::Spawn {
                errno: libc::ENOENT,
                ..
            })
        ));
        Ok(())
    });
}
