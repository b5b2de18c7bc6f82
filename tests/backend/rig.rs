//! The demo backend's store and provider, and the flags that put the tool in front of them.

use std::collections::HashMap;

use retrysafe::demo_backend::{Dependencies, free_port};

use crate::support::{Cli, retrysafe};

pub struct Rig {
    pub dependencies: Dependencies,
    pub port: u16,
}

impl Rig {
    pub fn new() -> Self {
        Self { dependencies: Dependencies::start().unwrap(), port: free_port().unwrap() }
    }

    /// A run with no `--start`, tap or provider yet.
    pub fn bare(&self, words: &str) -> Cli {
        retrysafe(&format!("run --base-url http://127.0.0.1:{} --suite idempotency-key {words}", self.port))
            .env("RETRYSAFE_WATCH", "200ms")
            .var("path", "/payments")
            .var("body", r#"{"amount":12}"#)
    }

    /// Each start adds a line with its process id to the file `starts`.
    pub fn command(&self, design: &str) -> String {
        let program = shlex::try_quote(env!("CARGO_BIN_EXE_retrysafe")).unwrap();
        format!("echo $$ >> starts; exec {program} demo-backend serve {} {design}", self.port)
    }

    pub fn tap(&self) -> String {
        format!("--tap=STORE_URL=redis://{}", self.dependencies.store)
    }

    pub fn provider(&self) -> String {
        format!("--provider=PAYOUTS_URL=http://{}", self.dependencies.provider)
    }

    pub fn checking(&self, design: &str, words: &str) -> Cli {
        self.bare(words).arg("--start").arg(self.command(design)).arg(self.tap()).arg(self.provider())
    }

    /// The most payouts that the provider has really made for one payment.
    pub fn most_payouts(&self) -> usize {
        let mut counts = HashMap::<_, usize>::new();
        self.dependencies
            .payouts()
            .into_iter()
            .for_each(|reference| *counts.entry(reference).or_default() += 1);
        counts.into_values().max().unwrap_or(0)
    }

    pub fn is_serving(&self) -> bool {
        std::net::TcpStream::connect(("127.0.0.1", self.port)).is_ok()
    }
}
