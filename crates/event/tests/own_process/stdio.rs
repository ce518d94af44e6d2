//! Standard input, output and error, which other processes share and may not serve.

use std::fs::File;
use std::io::{Read, Seek, Write, stderr, stdin};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixDatagram, UnixStream};

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::stdio::{dup2_stderr, dup2_stdin};
use sdevent::{EventLoop, Events, Exit, Outcome};

use crate::descriptors::exhaust;
use crate::isolation::*;
use crate::support::*;

/// Its master, and then the terminal itself.
fn terminal() -> Outcome<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
    let master = openpt(flags)?;
    unlockpt(&master)?;
    let terminal = ioctl_tiocgptpeer(&master, flags)?;
    Ok((master, terminal))
}

/// Reports far more failures than `writer` holds, and one more when `reader` has caught up.
fn flood(reader: impl Into<OwnedFd>, writer: impl AsFd, without_descriptors: bool) -> Outcome {
    const REPORTS: usize = 5000;
    let (ev, mut reader) = (Loop::new()?, File::from(reader.into()));
    rustix::io::ioctl_fionbio(&reader, true)?;
    let mut read_all = || {
        let mut bytes = Vec::new();
        // A terminal passes bytes on a little later.
        while is_readable(&reader, SECOND / 4) {
            let buffer = &mut [0; 4096];
            let count = reader.read(buffer).unwrap();
            bytes.extend(&buffer[..count]);
        }
        String::from_utf8(bytes).unwrap()
    };
    let fail = |text: String| {
        ev.defer().once(|_, _, _| Err(text.into())).unwrap();
        drain(&ev);
    };

    let real_stderr = stderr().as_fd().try_clone_to_owned()?;
    let _hoard = without_descriptors.then(exhaust).transpose()?;
    dup2_stderr(&writer)?;
    (0..REPORTS).for_each(|number| fail("x".repeat(number * 97 % 1500) + "."));
    let (dropped, printed) = (ev.dropped_reports() as usize, read_all());
    fail("last".into());
    dup2_stderr(real_stderr)?;

    // A terminal may take a line and have no room for its end.
    let whole = printed.replace('\r', "").matches(".\n").count();
    assert!(whole > 0 && dropped > 0 && is_blocking(&writer));
    assert_eq!(whole + dropped, REPORTS);
    let last = read_all();
    let is_told = last.contains("earlier reports dropped") && last.trim_end().ends_with("last");
    Ok(assert!(is_told, "{last}"))
}

#[test]
fn reports_to_an_unread_pipe_are_dropped_and_counted() {
    isolated(|| {
        let (reader, writer) = std::io::pipe()?;
        flood(reader, writer, true)
    });
}

#[test]
fn reports_to_an_unread_socket_are_dropped_and_counted() {
    isolated(|| {
        let (reader, writer) = UnixStream::pair()?;
        flood(reader, writer, false)?;
        let (reader, writer) = UnixDatagram::pair()?;
        flood(reader, writer, true)
    });
}

#[test]
fn reports_to_an_unread_terminal_are_dropped_and_counted() {
    isolated(|| {
        for without_descriptors in [false, true] {
            let (master, terminal) = terminal()?;
            flood(master, terminal, without_descriptors)?;
        }
        Ok(())
    });
}

#[test]
fn a_report_does_not_wait_for_a_thread_that_holds_stderrs_lock() {
    let output = isolated_with(&[], || {
        let _lock = stderr().lock();
        let reporter = std::thread::spawn(|| {
            let ev = Loop::new().unwrap();
            ev.defer().once(|_, _, _| Err("heard".into())).unwrap();
            drain(&ev);
        });
        Ok(reporter.join().unwrap())
    });
    assert!(output.is_none_or(|output| output.stderr.ends_with(b"heard\n")));
}

#[test]
fn standard_input_and_its_duplicates_stay_blocking() {
    isolated(|| {
        let (ev, (reader, _writer)) = (Loop::new()?, std::io::pipe()?);
        dup2_stdin(&reader)?;
        let _input = ev.io(stdin(), Events::IN).attach(|_, _, _| Ok(()))?;
        let _duplicate = ev.io(reader, Events::IN).attach(|_, _, _| Ok(()))?;
        Ok(assert!(is_blocking(stdin())))
    });
}

#[test]
fn standard_input_can_be_a_file_or_the_null_device() {
    isolated(|| {
        let (text, mut file) = ("line\n".repeat(10_000), tempfile::tempfile()?);
        file.write_all(text.as_bytes())?;
        file.rewind()?;
        for (input, expected) in [(file, &*text), (File::open("/dev/null")?, "")] {
            dup2_stdin(input)?;
            let (ev, mut seen) = (EventLoop::<Vec<u8>>::new()?, Vec::new());
            let _input = ev.io(stdin(), Events::IN).attach(|seen, cx, (input, _)| {
                let buffer = &mut [0; 8192];
                match input.read(buffer)? {
                    0 => Ok(cx.exit(0)?),
                    count => Ok(seen.extend(&buffer[..count])),
                }
            })?;
            assert_eq!((ev.run(&mut seen)?, &*seen), (Exit(0), expected.as_bytes()));
        }
        Ok(())
    });
}
