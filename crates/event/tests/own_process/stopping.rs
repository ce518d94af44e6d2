//! Whole daemons, as another process stops them.

use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::time::Duration;

use rustix::process::{Pid, Signal as Sent, WaitOptions, WaitStatus, kill_process, waitpid};
use sdevent::{Accuracy, EventLoop, Outcome, Signal};
use sdevent_test_support::process::exit_after;

use crate::isolation::*;
use crate::support::*;

struct Daemon(Pid, BufReader<PipeReader>);

impl Daemon {
    /// Forks a daemon like the README's, to which `set_up` adds. Its state is its output.
    fn start(set_up: fn(&EventLoop<PipeWriter>) -> Outcome) -> Outcome<Self> {
        let (reader, mut output) = std::io::pipe()?;
        let mut main = move || {
            let ev = EventLoop::new()?;
            ev.set_signal_exit(true)?;
            let ticker = ev.every(Duration::from_millis(100), Accuracy::EXACT);
            let _ticker = ticker.attach(|_, _, _| Ok(()))?;
            set_up(&ev)?;
            writeln!(output, "ready")?;
            Outcome::Ok(ev.run(&mut output)?.0)
        };
        let Some(pid) = fork() else {
            exit_after(|| main().unwrap())
        };
        let mut daemon = Self(pid, BufReader::new(reader));
        daemon.expect("ready");
        Ok(daemon)
    }

    fn expect(&mut self, line: &str) {
        assert_eq!((&mut self.1).lines().next().unwrap().unwrap(), line);
    }

    fn send(&self, signal: Sent) {
        kill_process(self.0, signal).unwrap();
    }

    fn end(self) -> WaitStatus {
        wait(self.0)
    }

    /// Presses Ctrl-C as an impatient user would, until the daemon has gone.
    fn end_by_interrupts(self) -> WaitStatus {
        loop {
            self.send(Sent::INT);
            std::thread::sleep(Duration::from_millis(50));
            if let Some((_, status)) = waitpid(Some(self.0), WaitOptions::NOHANG).unwrap() {
                return status;
            }
        }
    }
}

fn get_stuck(output: &mut PipeWriter) -> Outcome {
    writeln!(output, "stuck")?;
    Ok(std::thread::sleep(FOREVER))
}

fn with_slow_clean_up(ev: &EventLoop<PipeWriter>) -> Outcome {
    Ok(drop(ev.on_exit().once(|output, _, _| get_stuck(output))?))
}

#[test]
fn signals_that_came_while_it_was_stopped_end_it_cleanly() {
    isolated(|| {
        for _ in 0..20 {
            let daemon = Daemon::start(|ev| {
                let reload = ev.signal(Signal::USR1).attach(|_, _, _| Ok(()))?;
                Ok(drop(reload.float()))
            })?;
            daemon.send(Sent::STOP);
            waitpid(Some(daemon.0), WaitOptions::UNTRACED)?;
            for signal in [Sent::USR1, Sent::INT, Sent::TERM, Sent::CONT] {
                daemon.send(signal);
            }
            assert_eq!(daemon.end().exit_status(), Some(0));
        }
        Ok(())
    });
}

fn interrupt_the_clean_up(first: Sent) -> Outcome {
    let mut daemon = Daemon::start(with_slow_clean_up)?;
    daemon.send(first);
    daemon.expect("stuck");
    daemon.send(Sent::INT);
    assert_eq!(daemon.end().terminating_signal(), Some(libc::SIGINT));
    Ok(())
}

#[test]
fn a_second_ctrl_c_ends_a_slow_clean_up() {
    isolated(|| interrupt_the_clean_up(Sent::INT).and(interrupt_the_clean_up(Sent::TERM)));
}

#[test]
fn a_second_ctrl_c_ends_it_even_if_the_launcher_blocked_the_signal() {
    isolated_with(&[Signal::INT, Signal::TERM], || {
        interrupt_the_clean_up(Sent::INT)
    });
}

#[test]
fn a_second_ctrl_c_ends_a_daemon_that_never_got_to_the_first() {
    isolated(|| {
        let stuck_in_a_handler =
            |ev: &EventLoop<_>| Ok(drop(ev.defer().once(|output, _, _| get_stuck(output))?));
        let leaving_by_itself = |ev: &EventLoop<_>| with_slow_clean_up(ev).and(Ok(ev.exit(0)?));
        for set_up in [stuck_in_a_handler, leaving_by_itself] {
            let mut daemon = Daemon::start(set_up)?;
            daemon.expect("stuck");
            let status = daemon.end_by_interrupts();
            assert_eq!(status.terminating_signal(), Some(libc::SIGINT));
        }
        Ok(())
    });
}

#[test]
fn a_second_termination_lets_the_clean_up_finish() {
    isolated(|| {
        let daemon =
            Daemon::start(|ev| Ok(drop(ev.on_exit().once(|_, _, _| Ok(raise(Signal::TERM)))?)))?;
        daemon.send(Sent::TERM);
        Ok(assert_eq!(daemon.end().exit_status(), Some(0)))
    });
}
