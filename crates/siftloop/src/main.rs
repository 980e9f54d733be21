fn main() -> std::process::ExitCode {
    siftloop::cli::main(siftloop::start())
}
