fn main() -> std::process::ExitCode {
    siftloop::stage("siftloop-trace", siftloop::commands::trace::run)
}
