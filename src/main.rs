fn main() -> std::process::ExitCode {
    retrysafe::cli::main()
}
