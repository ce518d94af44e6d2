//! Shows, checks and runs systemd's timers and their services, without systemd.

fn main() -> std::process::ExitCode {
    sdevent_timer_unit::command_main()
}
