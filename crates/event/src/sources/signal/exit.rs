//! Ending the loop on `SIGINT` and `SIGTERM`.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use super::source::Signals;
use crate::sys::Subscription;
use crate::sys::signal::MaskChange;
use crate::{EventLoop, Handle, Result, Signal, Source};

/// What the two sources' handlers share, and so what exists while they do.
#[derive(Default)]
struct SignalExit {
    /// For `SIGINT`, and for `SIGTERM`.
    sources: OnceCell<[Handle<Signals>; 2]>,
    unblocked: RefCell<Option<MaskChange>>,
}

impl SignalExit {
    /// Clean-up may be slow or stuck, and the user must be able to cut it short. A second
    /// `SIGTERM` does not, since `timeout` and others send it twice.
    fn let_ctrl_c_end_the_process(&self) -> Result<()> {
        if let Some([interrupt, _]) = self.sources.get() {
            interrupt
                .with_kind(|signals, _| signals.with_subscription(Subscription::make_fatal))?;
            self.unblocked.replace(MaskChange::new(Signal::INT, false));
        }
        Ok(())
    }
}

impl<S: 'static> EventLoop<S> {
    /// Makes `SIGINT` and `SIGTERM` exit the loop with 0, or stops that. Returns whether it changed anything.
    ///
    /// Once either has done so, another `SIGINT` (Ctrl-C) ends the process at once. So does one
    /// that finds the last still unhandled after 100 ms, as when a handler is stuck.
    ///
    /// # Errors
    /// [`Error::SignalTaken`](crate::Error::SignalTaken) if either has a source.
    #[doc(alias = "sd_event_set_signal_exit")]
    pub fn set_signal_exit(&self, enable: bool) -> Result<bool> {
        self.core.check_open()?;
        let exit = self.shared(SignalExit::default);
        match exit.sources.get() {
            Some(sources) if !enable => sources.iter().for_each(Handle::remove),
            None if enable => {
                let exit_on = |signal: Signal| {
                    let exit = Rc::clone(&exit);
                    self.signal(signal)
                        .description(signal.to_string())
                        .attach(move |_, cx, _| {
                            cx.exit(0)?;
                            Ok(exit.let_ctrl_c_end_the_process()?)
                        })
                };
                let sources = [exit_on(Signal::INT)?, exit_on(Signal::TERM)?];
                sources[0].with_kind(|signals, _| {
                    signals.with_subscription(Subscription::make_fatal_if_neglected)
                })?;
                exit.sources.get_or_init(|| sources.map(Source::float));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
