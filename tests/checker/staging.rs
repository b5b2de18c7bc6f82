//! A server like the real test environment: mutual TLS, a rate limit, and funding accounts that only a browser makes.

use retrysafe::model::Verdict;
use retrysafe::sandbox::{Options, Sandbox};

use crate::support::{Cli, Pki, options, retrysafe, sandbox};

struct Staging {
    pki: Pki,
    server: Sandbox,
}

impl Staging {
    fn new(faults: &[&str], variations: &[&str]) -> Self {
        let pki = Pki::new();
        let options = Options {
            tls: Some(pki.tls.clone()),
            rate_limit: Some(3000),
            browser_only_funding: true,
            ..options(faults, variations)
        };
        Self { pki, server: Sandbox::start(options).unwrap() }
    }

    fn bare(&self, words: &str) -> Cli {
        self.pki.identifies(self.pki.trusted_by(retrysafe(words).against(&self.server)))
    }

    fn given(&self, words: &str) -> Cli {
        self.bare(words).vars(self.server.given_accounts())
    }
}

#[test]
fn given_accounts_pass_again_and_again() {
    let staging = Staging::new(&[], &["small-pages", "oldest-first"]);
    for is_first in [true, false] {
        let ran = staging.given("run --rate 2900/min --settle 100ms --no-skips").run().exits(0);
        let report = ran.report();
        let repeat = report.cases.iter().find(|case| case.name.ends_with("funding_account::repeat")).unwrap();
        assert!(repeat.judgement.upheld.contains(&"account.repeat".to_owned()));
        assert_eq!(repeat.judgement.upheld.contains(&"account.deactivate".to_owned()), is_first);
        assert!(
            report.cases.iter().flat_map(|case| &case.history.bursts).all(|burst| burst.protocol == "HTTP/2")
        );
    }
    staging.given("doctor").run().exits(0).says("already inactive").says("enough for 1");
}

#[test]
fn without_given_accounts_the_money_clauses_are_inconclusive() {
    let ran = Staging::new(&[], &[])
        .bare("run --settle 100ms")
        .run()
        .exits(3)
        .says("set sender_id and funding_account_id");
    assert!(ran.cases(Verdict::Pass).contains(&"recipient_account::repeat".to_owned()));
    assert!(ran.cases(Verdict::Inconclusive).contains(&"transaction::replay".to_owned()));
}

#[test]
fn a_second_payout_on_a_given_sender_is_laid_at_the_right_case() {
    let ran =
        Staging::new(&["transaction-pays-twice"], &[]).given("run transaction --settle 100ms").run().exits(1);
    assert!(ran.cases(Verdict::Fail).contains(&"transaction::replay".to_owned()));
    assert!(ran.cases(Verdict::Pass).contains(&"transaction::keyless".to_owned()));

    let ran = Staging::new(&["transaction-fresh-quote-pays"], &["totals-with-fee"])
        .given("run transaction --settle 100ms")
        .run()
        .exits(1);
    assert_eq!(
        ran.cases(Verdict::Fail),
        ["transaction::replay-varied", "transaction::race", "transaction::lost"]
    );
}

#[test]
fn another_pipeline_on_the_given_sender_neither_raises_an_alarm_nor_hides_a_fault() {
    for (faults, code) in [(&[][..], 0), (&["transaction-pays-twice"], 1)] {
        let server = sandbox(faults, &[]);
        let given = |words: &str| retrysafe(words).against(&server).vars(server.given_accounts());
        let mut other = given(
            "run transaction::keyless --var amount=7 --settle 0 --repeat 100 --rate 1500/min --no-cleanup --quiet",
        );
        let mut other = other.command.stdout(std::process::Stdio::null()).spawn().unwrap();
        let ran = given("run transaction::replay transaction::race --settle 200ms").run();
        let _ = other.kill().and(other.wait());
        let report = ran.exits(code).report();
        assert!(report.counts[0].books[0].rows.iter().any(|row| !row.old && !row.answered));
    }
}

#[test]
fn races_and_cuts_find_their_faults_over_tls_on_both_protocols() {
    for flag in ["", "--http1"] {
        let staging = Staging::new(
            &["sender-race", "sender-stuck-after-cut-body", "recipient-account-overlapping-delete-errors"],
            &[],
        );
        let ran = staging.bare(&format!("run --settle 100ms sender::lost ::race --skip transaction --skip funding --skip staggered {flag}")).run().exits(1);
        assert_eq!(
            ran.cases(Verdict::Fail),
            ["sender::race", "sender::lost", "recipient_account::race"],
            "{flag}"
        );
    }
}

#[test]
fn doctor_and_run_name_each_cause_once() {
    let staging = Staging::new(&[], &[]);
    let plain = |words: &str| retrysafe(words).against(&staging.server);
    for command in ["doctor", "run"] {
        plain(command).run().exits(3).says_once("is not trusted").says("--ca-cert");
        staging
            .pki
            .trusted_by(plain(command))
            .run()
            .exits(3)
            .says("client certificate")
            .says_once("--client-cert");
        staging
            .bare(command)
            .var("api_key", "wrong-key")
            .run()
            .exits(3)
            .says_once("refused the credentials")
            .says("api_key");
        staging
            .bare(command)
            .var("agent_api_key", "wrong-key")
            .run()
            .exits(3)
            .says_once("Check agent_id, agent_api_key");
        staging.bare(command).var("tenant", "wrong").run().exits(3).says("tenant");
        staging
            .bare(&format!("{command} --base-url {}/api", staging.server.url()))
            .run()
            .exits(3)
            .says_once("Check the path in --base-url");
    }
    let unknown = "00000000-0000-4000-8000-000000000000";
    for command in ["doctor", "run transaction"] {
        staging
            .given(command)
            .var("funding_account_id", unknown)
            .run()
            .exits(3)
            .says("the given funding account cannot be used");
        staging
            .given(command)
            .var("sender_id", unknown)
            .run()
            .exits(3)
            .says("the given sender cannot be used");
    }
}

#[test]
fn settings_name_targets_and_yield_to_the_environment_and_to_flags() {
    let server = sandbox(&[], &[]);
    let vars: std::collections::HashMap<_, _> = server.credentials().into_iter().collect();
    let settings = format!(
        "\u{feff}[vars]\r\ntenant = 'wrong'\r\nagent_id = '{}'\r\n[targets.staging]\r\nbase_url = '{}/'\r\n[targets.staging.vars]\r\n\
         tenant = ' {} '\r\napi_key = {{ file = 'keys/api' }}\r\nagent_api_key = {{ env = 'AGENT_KEY' }}\r\n",
        vars["agent_id"],
        server.url(),
        vars["tenant"]
    );
    let cli = |words: &str| {
        let cli = retrysafe(words)
            .file("retrysafe.toml", &settings)
            .file("keys/api", &format!("{}\r\n", vars["api_key"]));
        cli.env("AGENT_KEY", &vars["agent_api_key"])
    };
    cli("doctor --target staging").run().exits(0);
    cli("doctor --target staging").env("RETRYSAFE_API_KEY", "wrong-key").run().exits(3);
    cli("doctor --target staging")
        .env("RETRYSAFE_API_KEY", "wrong-key")
        .var("api_key", &vars["api_key"])
        .run()
        .exits(0);
    cli("doctor --target stagign").run().exits(2).says("did you mean `staging`");
    let misspelt = |text: &str| retrysafe("list").file("retrysafe.toml", text).run().exits(2);
    misspelt("\nbase_ulr = 'x'").says("retrysafe.toml:2:").says("did you mean `base_url`");
    misspelt("[vars]\n\nsender_di = 'x'").says("retrysafe.toml:3:").says("did you mean `sender_id`");
}
