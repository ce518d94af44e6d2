//! Putting our signal handler in charge, beside those of other libraries, and taking it out again.
//!
//! A handler that is set over ours may call it, so ours cannot be taken out from under it. To get
//! on top again we add a *layer*, which has a function of its own and so knows what it replaced.
//! A signal then goes down through each handler once, and never round in a circle.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use rustix::io::{Errno, Result};

use super::checked;

const LAYERS: usize = 4;

/// What another handler may count on, such as a call that its signal interrupts.
const INHERITED_FLAGS: c_int =
    libc::SA_ONSTACK | libc::SA_RESTART | libc::SA_NOCLDSTOP | libc::SA_NOCLDWAIT;

pub(super) type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

struct Layer {
    /// The disposition that ours replaced. Leaked, as a handler may be reading it.
    replaced: AtomicPtr<libc::sigaction>,
    /// Its handler, as the signal handler needs to know it.
    next: AtomicUsize,
    next_takes_info: AtomicBool,
}

/// Names the handlers by a type, so that an unused chain is all zeros and takes no room in the file.
pub(super) trait Handlers {
    /// One for each layer. They are in one place, since a function may have several addresses.
    const ALL: &'static [Handler; LAYERS];
}

/// Our handlers for one signal. Only one thread at a time may install or restore them.
pub(super) struct Chain<H> {
    handlers: PhantomData<fn() -> H>,
    layers: [Layer; LAYERS],
    /// How many layers a signal may pass through.
    depth: AtomicUsize,
}

fn is_function(disposition: libc::sighandler_t) -> bool {
    disposition != libc::SIG_DFL && disposition != libc::SIG_IGN
}

fn disposition(signal: c_int) -> Result<libc::sigaction> {
    // SAFETY: all zeros is a valid `sigaction`, and a null new action changes nothing.
    unsafe {
        let mut current = zeroed();
        checked(libc::sigaction(signal, null(), &mut current)).map(|_| current)
    }
}

impl<H: Handlers> Chain<H> {
    pub(super) const fn new() -> Self {
        Self {
            handlers: PhantomData,
            layers: [const {
                Layer {
                    replaced: AtomicPtr::new(null_mut()),
                    next: AtomicUsize::new(libc::SIG_DFL),
                    next_takes_info: AtomicBool::new(false),
                }
            }; _],
            depth: AtomicUsize::new(0),
        }
    }

    fn layer_of(&self, action: &libc::sigaction) -> Option<usize> {
        let is_its = |&handler: &Handler| handler as libc::sighandler_t == action.sa_sigaction;
        H::ALL.iter().position(is_its)
    }

    /// The layer that the kernel calls, unless something else is in charge.
    fn layer_in_charge(&self, signal: c_int) -> Option<usize> {
        self.layer_of(&disposition(signal).ok()?)
    }

    /// The handler that `layer` replaced, if there was one.
    pub(super) fn next(&self, layer: usize) -> Option<libc::sighandler_t> {
        Some(self.layers[layer].next.load(SeqCst)).filter(|&next| is_function(next))
    }

    /// Whether no higher layer has heard the signal already.
    pub(super) fn is_first_to_hear(&self, layer: usize, signal: c_int) -> bool {
        layer + 1 >= self.depth.load(SeqCst) || self.layer_in_charge(signal) == Some(layer)
    }

    /// Whether any handler but ours would be called.
    pub(super) fn has_another_handler(&self, signal: c_int) -> bool {
        disposition(signal).is_ok_and(|current| match self.layer_of(&current) {
            Some(layer) => self.next(layer).is_some(),
            None => is_function(current.sa_sigaction),
        })
    }

    /// Puts our handler in charge, unless it is.
    pub(super) fn install(&self, signal: c_int) -> Result<()> {
        let current = disposition(signal)?;
        if let Some(number) = self.layer_of(&current) {
            self.depth.store(number + 1, SeqCst);
            return Ok(());
        }
        // An alternate stack is small, so a handler that we call gets it only if it asked for it.
        let (number, flags) = if is_function(current.sa_sigaction) {
            let depth = self.depth.load(SeqCst);
            let known = (0..depth).find(|&number| self.next(number) == Some(current.sa_sigaction));
            (known.unwrap_or(depth), current.sa_flags & INHERITED_FLAGS)
        } else {
            (0, libc::SA_ONSTACK | libc::SA_RESTART)
        };
        let layer = self.layers.get(number).ok_or(Errno::BUSY)?;
        if layer.replaced.load(SeqCst).is_null() {
            layer
                .replaced
                .store(Box::into_raw(Box::new(current)), SeqCst);
        }
        let takes_info = current.sa_flags & libc::SA_SIGINFO != 0;
        layer.next_takes_info.store(takes_info, SeqCst);
        layer.next.store(current.sa_sigaction, SeqCst);
        let before = self.depth.swap(number + 1, SeqCst);
        // SAFETY: all zeros is a valid `sigaction`. `replaced` is a leaked box that only the C library
        // reads, and it is filled in before the handler, which is async-signal-safe, can run.
        let installed = unsafe {
            let mut action: libc::sigaction = zeroed();
            action.sa_sigaction = H::ALL[number] as libc::sighandler_t;
            action.sa_flags = libc::SA_SIGINFO | flags;
            // Otherwise each pending signal nests a frame, and std's alternate stack holds only two.
            libc::sigfillset(&mut action.sa_mask);
            layer.replaced.load(SeqCst).write(current);
            checked(libc::sigaction(signal, &action, null_mut()))
        };
        installed
            .map(drop)
            .inspect_err(|_| self.depth.store(before, SeqCst))
    }

    /// Undoes [`install`](Self::install), unless the program has set another disposition since.
    /// Returns whether the signal is now without any handler.
    pub(super) fn restore(&self, signal: c_int) -> bool {
        if let Some(number) = self.layer_in_charge(signal) {
            let replaced = self.layers[number].replaced.load(SeqCst);
            // SAFETY: it is an action that the kernel gave us.
            if unsafe { libc::sigaction(signal, replaced, null_mut()) } == 0 {
                self.depth.store(number, SeqCst);
            }
        }
        disposition(signal).is_ok_and(|current| !is_function(current.sa_sigaction))
    }

    /// Calls the handler that `layer` replaced, if there was one.
    pub(super) fn pass_on(
        &self,
        layer: usize,
        signal: c_int,
        info: *mut libc::siginfo_t,
        context: *mut c_void,
    ) {
        let Some(next) = self.next(layer) else { return };
        // SAFETY: the program gave the kernel this address as a handler of that type for this signal.
        unsafe {
            if self.layers[layer].next_takes_info.load(SeqCst) {
                std::mem::transmute::<usize, Handler>(next)(signal, info, context);
            } else {
                std::mem::transmute::<usize, extern "C" fn(c_int)>(next)(signal);
            }
        }
    }
}
