fn main() -> std::process::ExitCode {
    siftloop::stage("siftloop-ledger", siftloop::commands::ledger::run)
}
