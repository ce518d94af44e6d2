//! The C functions, linked from `sdevent-capi`.

use sdevent_capi::SharedLoop;
use sdevent_test_support::c_api::{Api, Loop};

// SAFETY: the scenarios and the random programs use a loop or source only while it is referenced.
pub(crate) static C: Api = unsafe { Api::linked() };

pub(crate) fn pointer_to(shared: &SharedLoop) -> Loop {
    Loop(shared.as_ptr().expose_provenance())
}
