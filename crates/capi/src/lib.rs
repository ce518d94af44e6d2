//! libsdevent: the sd-event C ABI.
