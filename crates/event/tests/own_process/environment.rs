//! What the service manager passes in the environment, and the default report on stderr.

use std::io::{Read, Write};
use std::os::unix::net::{UnixDatagram, UnixListener};

use sdevent::{Enabled, Error, Resource, Stall};

use crate::isolation::*;
use crate::support::*;

#[test]
fn a_failure_is_one_line_on_stderr_by_default() {
    let output = isolated_with(&[], || {
        let ev = Loop::new()?;
        ev.defer()
            .description("flush")
            .once(|_, _, _| Err("disk full".into()))?;
        Ok(drop(drain(&ev)))
    });
    let expected = "sdevent: defer source \"flush\" failed: disk full\n";
    assert!(output.is_none_or(|output| output.stderr == expected.as_bytes()));
}

#[test]
fn the_watchdog_is_fed_only_if_this_process_is_asked_for_it() {
    isolated(|| {
        let (ev, folder, buffer) = (Loop::new()?, tempfile::tempdir()?, &mut [0; 10]);
        let manager = UnixDatagram::bind(folder.path().join("notify"))?;
        manager.set_nonblocking(true)?;
        set_variable("NOTIFY_SOCKET", folder.path().join("notify"));
        set_variable("WATCHDOG_USEC", "soon");
        assert!(
            ev.set_watchdog(true)
                .unwrap_err()
                .to_string()
                .contains("WATCHDOG_USEC")
        );
        set_variable("WATCHDOG_USEC", "10000");
        set_variable("WATCHDOG_PID", (std::process::id() + 1).to_string());
        assert!(!ev.set_watchdog(true)? && manager.recv(buffer).is_err());
        set_variable("WATCHDOG_PID", std::process::id().to_string());
        assert!(ev.set_watchdog(true)?);
        for _ in 0..3 {
            run_until(&ev, &mut String::new(), |_| manager.recv(&mut [0]).is_ok());
        }
        Ok(())
    });
}

#[test]
fn pressure_comes_from_the_managers_socket_until_that_closes() {
    isolated(|| {
        let (ev, folder) = (Loop::new()?, tempfile::tempdir()?);
        let (heard, listener) = (
            failures(&ev),
            UnixListener::bind(folder.path().join("pressure"))?,
        );
        set_variable("MEMORY_PRESSURE_WATCH", folder.path().join("pressure"));
        set_variable("MEMORY_PRESSURE_WRITE", "aGVsbG8=");
        let source = ev.pressure(Resource::Memory).attach(say('p'))?;
        assert_eq!(source.set_stall(Stall::Full), Err(Error::PressureFixed));
        let (mut manager, mut trigger) = (listener.accept()?.0, [0; 5]);
        assert_eq!(drain(&ev), "");
        manager.read_exact(&mut trigger)?;
        manager.write_all(b"now")?;
        assert_eq!((&trigger, drain(&ev)), (b"hello", "p".into()));
        drop(manager);
        assert_eq!((drain(&ev), source.enabled()?), ("".into(), Enabled::Off));
        Ok(assert_eq!(heard.borrow().len(), 1))
    });
}

#[test]
fn an_unusable_pressure_setting_is_refused_by_name() {
    isolated(|| {
        let ev = Loop::new()?;
        for (value, errno, cause) in [
            (
                "/dev/null",
                libc::EHOSTDOWN,
                "cpu pressure handling is turned off",
            ),
            ("relative", libc::EBADMSG, "$CPU_PRESSURE_WATCH"),
            ("/no/such/file", libc::ENOENT, "$CPU_PRESSURE_WATCH"),
        ] {
            set_variable("CPU_PRESSURE_WATCH", value);
            let error = ev.pressure(Resource::Cpu).attach(say('x')).unwrap_err();
            assert!(
                error.errno() == errno && error.to_string().contains(cause),
                "{error}"
            );
        }
        Ok(())
    });
}
