//! The suite's cases as tests: against the server that the environment names, or else the embedded sandbox.

use std::process::ExitCode;
use std::time::Duration;

use retrysafe::Conformance;

/// nextest starts a run for each case, and each would wait for the whole watch.
const SANDBOX_WATCH: Duration = Duration::from_secs(1);

fn main() -> ExitCode {
    let names_a_server =
        ["RETRYSAFE_BASE_URL", "RETRYSAFE_TARGET"].iter().any(|name| std::env::var_os(name).is_some());
    if names_a_server {
        Conformance::default().main()
    } else {
        Conformance::default().sandbox().watch(SANDBOX_WATCH).main()
    }
}
