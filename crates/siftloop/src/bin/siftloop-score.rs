fn main() -> std::process::ExitCode {
    siftloop::stage("siftloop-score", siftloop::commands::score_stage::run)
}
