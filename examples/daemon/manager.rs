//! Telling the service manager how the daemon is. Without one, all of it does nothing.

use std::time::Duration;

use sd_notify::NotifyState;
use sdevent::{Accuracy, EventLoop, OnError, Outcome, Priority};

use crate::server::Server;

const STATUS_PERIOD: Duration = Duration::from_secs(10);

/// Reports readiness when the loop starts, status and watchdog pings while it runs, and its end.
pub(crate) fn report_to(ev: &EventLoop<Server>) -> Outcome {
    ev.set_watchdog(true)?;
    ev.defer()
        .priority(Priority::IMPORTANT)
        .on_error(OnError::Exit)
        .once(|server, _, _| ready(server))?;
    ev.every(STATUS_PERIOD, Accuracy::within(STATUS_PERIOD / 2))
        .description("status")
        .attach(|server, _, _| notify(&[NotifyState::Status(&server.to_string())]))?
        .float();
    ev.on_exit()
        .once(|_, _, _| notify(&[NotifyState::Stopping]))?;
    Ok(())
}

pub(crate) fn ready(server: &Server) -> Outcome {
    notify(&[NotifyState::Ready, NotifyState::Status(&server.to_string())])
}

pub(crate) fn reloading() -> Outcome {
    notify(&[NotifyState::Reloading, NotifyState::monotonic_usec_now()?])
}

fn notify(states: &[NotifyState]) -> Outcome {
    sd_notify::notify(states).map_err(|error| format!("$NOTIFY_SOCKET: {error}").into())
}
