fn main() -> std::process::ExitCode {
    siftloop::stage("siftloop-blame", siftloop::commands::blame::run_on_stdin)
}
