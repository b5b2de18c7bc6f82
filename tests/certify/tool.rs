//! Runs the binary in a folder of its own, and reads what it left.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use retrysafe::model::{Report, Verdict};

pub struct Tool(tempfile::TempDir);

pub struct Ran {
    pub code: i32,
    pub text: String,
    report: PathBuf,
}

impl Tool {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `words` are split at spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_retrysafe"));
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("RETRYSAFE_")) {
            command.env_remove(name);
        }
        command.env_remove("GITHUB_STEP_SUMMARY").current_dir(self.0.path()).args(words.split_whitespace());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Certifies the test client. One without a timeout of its own is not kept waiting, and an outage ends by its
    /// count of attempts, which a slow machine does not change.
    pub fn certify(&self, flags: &str, habits: &str) -> Command {
        let hold = if habits.contains("impatient") { "" } else { "--hold 100ms" };
        let outage = if flags.contains("--outage") { "" } else { "--outage 10m" };
        let mut command = self.command(&format!("certify {hold} {outage} {flags} --"));
        command.arg(std::env::current_exe().unwrap()).arg("--client").args(habits.split_whitespace());
        command
    }

    /// Certifies the client of a single endpoint.
    pub fn certify_plain(&self, flags: &str, habits: &str) -> Command {
        let mut command = self.command(&format!("certify --hold 100ms {flags} --"));
        command.arg(std::env::current_exe().unwrap()).arg("--plain-client").args(habits.split_whitespace());
        command
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn run(&self, mut command: Command) -> Ran {
        self.finished(&command.output().unwrap())
    }

    pub fn finished(&self, output: &Output) -> Ran {
        let text = String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
        Ran { code: output.status.code().unwrap(), text, report: self.path("reports/report.json") }
    }
}

impl Ran {
    /// Lines may have been wrapped, so only the order of the words counts.
    #[track_caller]
    pub fn expect(self, code: i32, words: &str) -> Self {
        let text = self.text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            self.code == code && text.contains(words),
            "wanted {code} and {words:?}, got {}:\n{}",
            self.code,
            self.text
        );
        self
    }

    pub fn report(&self) -> Report {
        serde_json::from_slice(&std::fs::read(&self.report).unwrap()).unwrap()
    }

    /// The scenarios with this verdict, as `resource/disturbance`.
    pub fn with(&self, verdict: Verdict) -> BTreeSet<String> {
        let cases = self.report().cases.into_iter().filter(|case| case.judgement.verdict == verdict);
        cases.map(|case| format!("{}/{}", case.resource, case.rule.trim_start_matches("client-"))).collect()
    }
}
