//! The C library's symbols, against those of the reference.

use anyhow::Result;
use sdevent_tests::{Library, Recording};

/// Upstream's programs ask for upstream's symbol versions: they accept a symbol that has none, and
/// silently pass over one that has another.
#[test]
fn the_library_exports_upstreams_functions_unversioned_and_little_besides() -> Result<()> {
    let mut exports = Library::under_test()?.exports()?;
    let besides = [
        "sd_bus_",
        "sd_device_monitor_",
        "sd_varlink_",
        "sdevent_version",
        "timer_multi_",
    ];
    let is_besides = |export: &str| besides.iter().any(|start| export.starts_with(start));
    exports.retain(|export| !is_besides(export) || export.contains('@'));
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
