//! The C library's symbols, against those of the reference.

use anyhow::Result;
use sdevent_tests::{Library, Recording};

/// Upstream's programs ask for upstream's symbol versions: they accept a symbol that has none, and
/// silently pass over one that has another.
#[test]
fn the_library_exports_upstreams_functions_unversioned_and_only_the_timer_service_besides()
-> Result<()> {
    let mut exports = Library::under_test()?.exports()?;
    exports.retain(|export| !export.starts_with("timer_multi_") || export.contains('@'));
    let recording = Recording::committed()?;
    assert_eq!(exports, recording.functions().collect::<Vec<_>>());
    Ok(())
}

#[test]
fn the_traces_show_a_call_to_each_of_the_90_functions() -> Result<()> {
    let recording = Recording::committed()?;
    assert_eq!(recording.functions().count(), 90);
    for function in recording.functions() {
        assert!(recording.shows_a_call_to(function), "{function}");
    }
    Ok(())
}
