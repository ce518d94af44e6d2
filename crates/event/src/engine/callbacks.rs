//! Calling a source's code, and dealing with its errors and panics.

use std::any::Any;
use std::cell::RefCell;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use super::{Core, Inner};
use crate::error::BoxedError;
use crate::kind::Kind;
use crate::{Context, Enabled, Failure, OnError, Outcome, SourceId};

/// The untyped arguments of any callback.
pub(crate) struct Call<'a> {
    pub(crate) state: &'a mut dyn Any,
    pub(crate) core: &'a Rc<Core>,
    pub(crate) id: SourceId,
    /// A timer's deadline, or a watch's descriptor and events.
    pub(crate) word: u64,
}

impl Call<'_> {
    /// Ends a dispatch that found no event after all. A one-shot source has not had its shot.
    #[cold]
    pub(crate) fn false_alarm(self) -> Outcome {
        let mut inner = self.core.edit()?;
        if inner.table[self.id.index].enabled == Enabled::Off {
            inner.set_enabled(self.id.index, Enabled::Oneshot)?;
        }
        Ok(())
    }
}

/// A prepare or expiry callback. It is shared so that it can replace itself while it runs.
pub(crate) type Hook = Rc<RefCell<dyn FnMut(Call<'_>) -> Outcome>>;

pub(crate) fn hook<S: 'static, K: Kind>(
    mut callback: impl FnMut(&mut S, &Context<S, K>) -> Outcome + 'static,
) -> Hook {
    Rc::new(RefCell::new(move |call: Call<'_>| {
        Context::enter(call, &mut callback)
    }))
}

/// How a callback ended: by returning, or by a panic that must go on unwinding.
pub(super) type Ending = std::thread::Result<Outcome>;

#[inline(always)]
pub(super) fn guarded(callback: impl FnOnce() -> Outcome) -> Ending {
    catch_unwind(AssertUnwindSafe(callback))
}

impl Core {
    pub(super) fn run_hook(self: &Rc<Self>, state: &mut dyn Any, id: SourceId, hook: Hook) {
        self.inner().running = Some(id);
        let ending = guarded(|| {
            hook.borrow_mut()(Call {
                state,
                core: self,
                id,
                word: 0,
            })
        });
        self.inner().running = None;
        self.conclude(id, ending);
    }

    #[inline(always)]
    pub(super) fn conclude(&self, id: SourceId, ending: Ending) {
        match ending {
            Ok(Ok(())) => {}
            Ok(Err(error)) => self.callback_failed(id, error),
            Err(panic) => self.callback_panicked(id, panic),
        }
    }

    #[cold]
    fn callback_panicked(&self, id: SourceId, panic: Box<dyn Any + Send>) -> ! {
        if let Ok(mut inner) = self.edit()
            && inner.table.get(id).is_some()
        {
            inner.turn_off(id.index);
        }
        resume_unwind(panic)
    }

    #[cold]
    fn callback_failed(&self, id: SourceId, error: BoxedError) {
        let Ok(mut inner) = self.edit() else { return };
        if inner.table.get(id).is_some() {
            let action = inner.table[id.index].on_error();
            inner.fail(id.index, error, action);
        } else if let Some((source, action)) = inner.departed.take() {
            inner.record(Failure {
                source,
                error,
                action,
            });
        }
        drop(inner);
        self.report_failures();
    }

    /// Tells the error hook of the failures so far.
    pub(crate) fn report_failures(&self) {
        let failures = std::mem::take(&mut self.inner().failures);
        for failure in failures {
            // Only now, since its destructors need the loop unborrowed.
            if failure.action == OnError::Remove {
                self.remove(failure.source.id);
            }
            #[cfg(feature = "tracing")]
            tracing::error!(source = %failure.source, error = %failure.error, action = ?failure.action, "source failed");
            let hook = self.inner().error_hook.clone();
            match hook {
                Some(hook) => hook(&failure),
                // One write, and no panic if stderr is closed.
                None => _ = std::io::stderr().write_all(format!("sdevent: {failure}\n").as_bytes()),
            }
        }
    }
}

impl Inner {
    /// Turns off a source that the loop cannot serve any longer, as if its handler had failed.
    pub(crate) fn give_up(&mut self, index: u32, error: crate::Error) {
        let action = match self.table[index].on_error() {
            OnError::Continue => OnError::Disable,
            action => action,
        };
        self.fail(index, error.into(), action);
    }

    /// As [`give_up`](Self::give_up), but the loop goes on whatever the source's policy.
    pub(crate) fn let_go(&mut self, index: u32, error: crate::Error) {
        let action = match self.table[index].on_error() {
            OnError::Remove => OnError::Remove,
            _ => OnError::Disable,
        };
        self.fail(index, error.into(), action);
    }

    fn fail(&mut self, index: u32, error: BoxedError, action: OnError) {
        if action != OnError::Continue {
            self.turn_off(index);
        }
        let source = self.name(index);
        self.record(Failure {
            source,
            error,
            action,
        });
    }

    fn record(&mut self, failure: Failure) {
        if failure.action == OnError::Exit {
            self.exit_code = Some(failure.exit_code());
        }
        self.failures.push(failure);
    }
}
