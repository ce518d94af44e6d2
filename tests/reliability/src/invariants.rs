//! The loop's check of itself, which only a build with `--cfg sdevent_invariants` has.

pub(crate) fn check_invariants(_ev: &sdevent::EventLoop) {
    #[cfg(sdevent_invariants)]
    _ev.check_invariants();
}
