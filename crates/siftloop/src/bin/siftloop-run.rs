fn main() -> std::process::ExitCode {
    siftloop::stage("siftloop-run", siftloop::commands::run::run)
}
