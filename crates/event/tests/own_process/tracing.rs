//! The `tracing` feature.

use std::fmt::{Debug, Write};
use std::sync::mpsc::{Sender, channel};

use sdevent::Outcome;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::isolation::isolated;
use crate::support::*;

struct Lines(LevelFilter, Sender<String>);

impl Subscriber for Lines {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        *metadata.level() <= self.0
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.0)
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = event.metadata().level().to_string();
        event.record(&mut |_: &Field, value: &dyn Debug| write!(line, ", {value:?}").unwrap());
        self.1.send(line).unwrap();
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// What a handler that takes a second and fails emits.
fn events(ev: &Loop, level: LevelFilter) -> Outcome<Vec<String>> {
    let (sender, lines) = channel();
    tracing::subscriber::set_global_default(Lines(level, sender))?;
    ev.set_error_hook(|_| {});
    ev.defer().description("job").once(|_, cx, _| {
        cx.elapse(SECOND)?;
        Err("broken".into())
    })?;
    drain(ev);
    Ok(lines.try_iter().collect())
}

const FAILED: &str = r#"ERROR, source failed, defer source "job", broken, Continue"#;

#[test]
fn the_trace_level_has_every_run_without_statistics() {
    isolated(|| {
        let events = events(&Loop::simulated()?, LevelFilter::TRACE)?;
        Ok(assert_eq!(
            events,
            [r#"TRACE, handler ran, defer source "job", 1s"#, FAILED]
        ))
    });
}

#[test]
fn a_slow_handler_is_a_warning() {
    isolated(|| {
        let ev = Loop::simulated()?;
        ev.on_slow_handler(SECOND, |_| ());
        let events = events(&ev, LevelFilter::WARN)?;
        Ok(assert_eq!(
            events,
            [r#"WARN, slow handler, defer source "job", 1s"#, FAILED]
        ))
    });
}
