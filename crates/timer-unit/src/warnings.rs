//! Where a scheduler tells of trouble that it works around.

use std::cell::RefCell;
use std::fmt::Arguments;
use std::io::{self, Write};
use std::rc::Rc;

/// It gets what the warning is about, and the warning.
type Hook = Rc<dyn Fn(&str, Arguments<'_>)>;

#[derive(Default)]
pub(crate) struct Warnings(RefCell<Option<Hook>>);

impl Warnings {
    pub(crate) fn set_hook(&self, hook: impl Fn(&str, Arguments<'_>) + 'static) {
        self.0.replace(Some(Rc::new(hook)));
    }

    /// Runs user code, so nothing may be borrowed.
    pub(crate) fn warn(&self, subject: &str, message: Arguments<'_>) {
        let hook = self.0.borrow().clone();
        match hook {
            Some(hook) => hook(subject, message),
            None => drop(writeln!(io::stderr(), "{}", line(subject, message))),
        }
    }
}

pub(crate) fn line(subject: &str, message: Arguments<'_>) -> String {
    format!("{subject}: warning: {message}")
}
