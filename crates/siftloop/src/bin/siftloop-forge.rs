fn main() -> std::process::ExitCode {
    siftloop::stage("siftloop-forge", siftloop::forensics::forge::run)
}
