//! One source, and what the model knows of it.

use sdevent::{ClockId, Enabled, Outcome, Source, Waker};

use crate::support::Flag;

#[derive(Debug)]
pub(super) enum Role {
    Level(Flag),
    Edge(Flag),
    Timer(ClockId),
    Signal(i32),
    Woken(Waker),
    Defer,
    Post,
}

#[derive(Debug, Default)]
pub(super) struct Limit {
    pub(super) interval: u64,
    pub(super) burst: u32,
    pub(super) window_end: u64,
    pub(super) count: u32,
    pub(super) tripped: bool,
}

#[derive(Debug)]
pub(super) struct Actor {
    pub(super) source: Source,
    pub(super) role: Role,
    pub(super) born: u64,
    pub(super) priority: i64,
    pub(super) enabled: Enabled,
    pub(super) limit: Option<Limit>,
    /// It has a prepare or expiry callback.
    pub(super) has_hook: bool,
    /// It has an event that it must be called for.
    pub(super) has_event: bool,
    /// Its descriptor is readable.
    pub(super) readable: bool,
    /// Edges that it may yet be called for; they can merge.
    pub(super) edges: u32,
    /// Signals or wake-ups that it has yet to be called for.
    pub(super) unheard: u32,
    pub(super) deadline: u64,
    /// The moment from which its timer has been running.
    pub(super) set_at: u64,
    /// It was ready at this iteration's poll, and has been ever since.
    pub(super) owed: bool,
    /// The moment at which the loop was first seen to have queued it.
    pub(super) queued_at: Option<u64>,
    /// Its timer was queued as a rate limit ended, and another poll may have followed unobserved.
    pub(super) queued_at_release: bool,
    /// The equals that have run while it was ready, once for each run.
    pub(super) passed_by: Vec<u64>,
}

impl Actor {
    pub(super) fn new(source: Source, role: Role, born: u64, priority: i64) -> Outcome<Self> {
        Ok(Self {
            enabled: source.enabled()?,
            has_event: matches!(role, Role::Defer),
            source,
            role,
            born,
            priority,
            limit: None,
            has_hook: false,
            readable: false,
            edges: 0,
            unheard: 0,
            deadline: u64::MAX,
            set_at: 0,
            owed: false,
            queued_at: None,
            queued_at_release: false,
            passed_by: Vec::new(),
        })
    }

    pub(super) fn is_limited(&self) -> bool {
        self.limit.as_ref().is_some_and(|limit| limit.tripped)
    }

    pub(super) fn is_live(&self) -> bool {
        self.enabled != Enabled::Off && !self.is_limited()
    }

    pub(super) fn is_ready(&self) -> bool {
        self.is_live() && self.has_event
    }

    pub(super) fn flag(&self) -> Option<&Flag> {
        match &self.role {
            Role::Level(flag) | Role::Edge(flag) => Some(flag),
            _ => None,
        }
    }

    pub(super) fn is_timer(&self) -> bool {
        matches!(self.role, Role::Timer(_))
    }

    pub(super) fn raise(&mut self) {
        if let Some(flag) = self.flag() {
            flag.raise();
            (self.readable, self.has_event) = (true, true);
            self.edges += 1;
        } else if let Role::Woken(waker) = &self.role {
            waker.wake();
            self.note_sent();
        }
    }

    /// Notes a signal or a wake-up. Only realtime signals queue; the others merge.
    pub(super) fn note_sent(&mut self) {
        let queues = matches!(self.role, Role::Signal(number) if number >= libc::SIGRTMIN());
        self.unheard = if queues { self.unheard + 1 } else { 1 };
        self.has_event = true;
    }

    pub(super) fn lower(&mut self) {
        if let Some(flag) = self.flag() {
            flag.lower();
            (self.readable, self.has_event, self.edges) = (false, false, 0);
        }
    }

    /// A descriptor that enters epoll is reported if it is ready, edge or not.
    pub(super) fn rejoin(&mut self, moment: u64) {
        self.set_at = moment;
        if self.flag().is_some() {
            self.has_event = self.readable;
            self.edges += u32::from(self.readable);
        }
    }

    /// Notes that the loop has queued it, unless that is known.
    pub(super) fn take_place(&mut self, moment: u64, released_at: Option<u64>) {
        if self.queued_at.is_none() {
            self.queued_at = Some(moment);
            self.queued_at_release = released_at.is_some_and(|at| self.set_at >= at);
        }
    }

    pub(super) fn lose_place(&mut self) {
        (self.queued_at, self.queued_at_release) = (None, false);
        self.passed_by.clear();
    }

    pub(super) fn turn_off(&mut self) {
        (self.enabled, self.owed, self.edges) = (Enabled::Off, false, 0);
        self.has_event &= !matches!(self.role, Role::Post);
        self.lose_place();
    }
}
