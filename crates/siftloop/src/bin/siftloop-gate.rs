fn main() -> std::process::ExitCode {
    siftloop::stage("siftloop-gate", siftloop::commands::gate::run)
}
