fn main() -> std::process::ExitCode {
    siftloop::stage(
        "siftloop-rewrite",
        siftloop::commands::rewrite::run_on_stdin,
    )
}
