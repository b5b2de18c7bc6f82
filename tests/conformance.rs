//! The suite's cases as tests: against `RETRYSAFE_BASE_URL`, or else the embedded sandbox.

fn main() -> std::process::ExitCode {
    retrysafe::Conformance::default().main()
}
