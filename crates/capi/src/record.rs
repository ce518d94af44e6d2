//! What C keeps for a source, stored in the source's own node.
//!
//! For most that is a handler and its userdata. The rest is allocated when C first needs it.
//!
//! C's references together own one handle. A source is cleaned up when they are gone *and* the
//! loop has dropped its handler. The loop holds that back while a callback runs, which gives
//! upstream's rule that a source outlives its own callback.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_int, c_void};
use std::os::fd::RawFd;
use std::ptr::{NonNull, null, without_provenance_mut};

use sdevent::{Handle, Resource, Uncancellable};

pub(crate) type Destructor = unsafe extern "C-unwind" fn(*mut c_void);

/// The address of a C handler of any kind. It is cast back to its own type before it is called.
pub(crate) type AnyHandler = NonNull<()>;

/// In place of the handler, which is never called again: C has dropped its reference.
const RELEASED: AnyHandler = NonNull::new(without_provenance_mut(1)).unwrap();
/// The same: the loop has dropped the source, while C still has its reference.
const DETACHED: AnyHandler = NonNull::new(without_provenance_mut(2)).unwrap();

#[derive(Clone, Copy)]
enum Form {
    /// It has one reference, and does not float.
    Plain {
        handler: AnyHandler,
        userdata: *mut c_void,
    },
    /// They come from a box, and stay until the record is dropped.
    Detailed(*const Details),
}

pub(crate) struct Record(Cell<Form>);

// With the node's header, a timer then fills one cache line.
const _: () = assert!(size_of::<Record>() == 2 * size_of::<usize>());

#[derive(Default)]
pub(crate) struct Details {
    handler: Option<AnyHandler>,
    userdata: Cell<*mut c_void>,
    /// C's, plus the loop's if it floats.
    pub(crate) references: Cell<u32>,
    /// What they own.
    handle: Cell<Option<Handle>>,
    pub(crate) is_floating: Cell<bool>,
    /// The loop has dropped the handler.
    pub(crate) is_detached: Cell<bool>,
    /// A reference to the loop, if its sources hold any.
    pub(crate) held_loop: RefCell<Option<Box<dyn Any>>>,
    pub(crate) destructor: Cell<Option<Destructor>>,
    pub(crate) description: RefCell<Option<CString>>,
    /// The last inotify path that C was given.
    pub(crate) path: RefCell<Option<CString>>,
    /// The descriptor to close when the source is freed.
    pub(crate) owned_fd: Cell<Option<RawFd>>,
    /// The pidfd of the process to kill then.
    pub(crate) owned_process: Cell<Option<RawFd>>,
    /// A pressure source's.
    pub(crate) resource: Cell<Option<Resource>>,
}

impl Record {
    #[inline]
    pub(crate) fn new(handler: Option<AnyHandler>, userdata: *mut c_void) -> Self {
        Self(Cell::new(match handler {
            Some(handler) => Form::Plain { handler, userdata },
            None => Self::detailed(Details {
                userdata: Cell::new(userdata),
                ..Details::default()
            }),
        }))
    }

    fn detailed(details: Details) -> Form {
        Form::Detailed(Box::into_raw(Box::new(details)))
    }

    /// Gives C its first reference to a source that has been added.
    #[inline]
    pub(crate) fn adopt(&self, source: Handle) {
        match self.details_if_any() {
            Some(details) => details.retain(&source),
            None => std::mem::forget(source),
        }
    }

    #[inline]
    pub(crate) fn details_if_any(&self) -> Option<&Details> {
        match self.0.get() {
            Form::Plain { .. } => None,
            // SAFETY: they live as long as the record.
            Form::Detailed(details) => Some(unsafe { &*details }),
        }
    }

    /// The details of `source`, whose record this is, made if need be.
    pub(crate) fn details(&self, source: &Handle) -> &Details {
        if let Form::Plain { handler, userdata } = self.0.get() {
            let is_referenced = handler != RELEASED;
            self.0.set(Self::detailed(Details {
                handler: Some(handler),
                userdata: Cell::new(userdata),
                references: Cell::new(is_referenced.into()),
                // SAFETY: this takes over the handle that `adopt` forgot.
                handle: Cell::new(is_referenced.then(|| unsafe { std::ptr::read(source) })),
                is_detached: Cell::new(handler == DETACHED),
                ..Details::default()
            }));
        }
        self.details_if_any().expect("they have just been made")
    }

    pub(crate) fn is_floating(&self) -> bool {
        self.details_if_any()
            .is_some_and(|details| details.is_floating.get())
    }

    /// What to call while the source is in its loop.
    #[inline(always)]
    pub(crate) fn call(&self) -> (Option<AnyHandler>, *mut c_void) {
        match self.0.get() {
            Form::Plain { handler, userdata } => (Some(handler), userdata),
            // SAFETY: they live as long as the record.
            Form::Detailed(details) => unsafe { ((*details).handler, (*details).userdata.get()) },
        }
    }

    pub(crate) fn userdata(&self) -> *mut c_void {
        self.call().1
    }

    pub(crate) fn set_userdata(&self, userdata: *mut c_void) {
        match self.0.get() {
            Form::Plain { handler, .. } => self.0.set(Form::Plain { handler, userdata }),
            Form::Detailed(_) => {
                _ = self
                    .details_if_any()
                    .inspect(|details| details.userdata.set(userdata))
            }
        }
    }

    /// Drops one of C's references to `source`. With the last, it returns their handle.
    #[inline]
    pub(crate) fn release(&self, source: &Handle) -> Option<Handle> {
        let Form::Plain { handler, userdata } = self.0.get() else {
            return self.details_if_any()?.release();
        };
        self.0.set(Form::Plain {
            handler: RELEASED,
            userdata,
        });
        // SAFETY: this takes over the handle that `adopt` forgot, once.
        (handler != RELEASED).then(|| unsafe { std::ptr::read(source) })
    }

    /// The loop has dropped the handler.
    #[inline]
    pub(crate) fn detach(&self, source: &Handle) {
        match self.0.get() {
            Form::Plain { handler, .. } if handler == RELEASED => {}
            Form::Plain { userdata, .. } => self.0.set(Form::Plain {
                handler: DETACHED,
                userdata,
            }),
            Form::Detailed(_) => self.details(source).detach(source),
        }
    }
}

impl Drop for Record {
    #[inline]
    fn drop(&mut self) {
        if let Form::Detailed(details) = self.0.get() {
            // SAFETY: they came from a box, and only this record points to them.
            drop(unsafe { Box::from_raw(details.cast_mut()) });
        }
    }
}

impl Details {
    pub(crate) fn retain(&self, source: &Handle) {
        if self.references.replace(self.references.get() + 1) == 0 {
            self.handle.set(Some(source.clone()));
        }
    }

    fn release(&self) -> Option<Handle> {
        self.references.set(self.references.get().checked_sub(1)?);
        (self.references.get() == 0).then(|| self.handle.take())?
    }

    #[inline(never)]
    fn detach(&self, source: &Handle) {
        self.is_detached.set(true);
        let _loops_reference = self.is_floating.get().then(|| self.release());
        self.clean_up_if_unused(source);
    }

    /// Each step happens once, even if the destroy callback takes and drops a reference.
    pub(crate) fn clean_up_if_unused(&self, source: &Handle) {
        if self.references.get() > 0 || !self.is_detached.get() {
            return;
        }
        drop(self.held_loop.take());
        if let Some(pidfd) = self
            .owned_process
            .take()
            .filter(|_| !source.event_loop().is_forked())
        {
            kill_and_reap(pidfd);
        }
        if let Some(fd) = self.owned_fd.take() {
            let _uncancellable = Uncancellable::begin();
            // SAFETY: C handed the descriptor over. Unlike `OwnedFd`, this tolerates its being closed already.
            unsafe { libc::close(fd) };
        }
        if let Some(destructor) = self.destructor.take() {
            // SAFETY: C gave us this function for this userdata.
            unsafe { destructor(self.userdata.get()) };
        }
    }
}

/// As upstream, and unlike the Rust API, it blocks until the process is gone.
fn kill_and_reap(pidfd: c_int) {
    let _uncancellable = Uncancellable::begin();
    // SAFETY: the kernel checks the descriptor, and writes only to the two records.
    unsafe {
        // Waiting for a process that could not be killed would hang.
        let is_dying = libc::syscall(
            libc::SYS_pidfd_send_signal,
            pidfd,
            libc::SIGKILL,
            null::<()>(),
            0,
        ) == 0;
        let options = libc::WEXITED | libc::__WALL | if is_dying { 0 } else { libc::WNOHANG };
        let mut info = std::mem::zeroed();
        // With a non-blocking pidfd, `waitid` does not wait.
        while libc::waitid(libc::P_PIDFD, pidfd as libc::id_t, &mut info, options) < 0
            && is_dying
            && matches!(*libc::__errno_location(), libc::EINTR | libc::EAGAIN)
        {
            libc::poll(
                &mut libc::pollfd {
                    fd: pidfd,
                    events: libc::POLLIN,
                    revents: 0,
                },
                1,
                -1,
            );
        }
    }
}
