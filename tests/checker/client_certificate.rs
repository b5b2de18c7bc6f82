//! The client certificate as CI systems hold it: in variables, as PEM text or as a path.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use retrysafe::sandbox::{Options, Sandbox};

use crate::support::{Cli, Pki, Ran, options, retrysafe};

struct MutualTls {
    pki: Pki,
    server: Sandbox,
}

impl MutualTls {
    fn new(faults: &[&str]) -> Self {
        let pki = Pki::new();
        let server = Sandbox::start(Options { tls: Some(pki.tls.clone()), ..options(faults, &[]) }).unwrap();
        Self { pki, server }
    }

    fn cli(&self, words: &str) -> Cli {
        retrysafe(words).against(&self.server).env("RETRYSAFE_CA_CERT", &self.pki.ca)
    }

    fn with_variables(&self, words: &str, certificate: &str, key: &str) -> Cli {
        self.cli(words).env("RETRYSAFE_CLIENT_CERT", certificate).env("RETRYSAFE_CLIENT_KEY", key)
    }

    #[track_caller]
    fn assert_key_is_hidden(&self, ran: &Ran) {
        let written = ran.text.clone() + &all_text(ran.folder.path());
        for line in self.pki.client.1.lines().filter(|line| !line.starts_with("-----")) {
            assert!(!written.contains(line), "{}", ran.text);
        }
    }
}

fn all_text(path: &Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| all_text(&entry.unwrap().path())).collect(),
        Err(_) => std::fs::read_to_string(path).unwrap(),
    }
}

#[test]
fn variables_hold_the_text_however_it_was_pasted_or_a_path() {
    let tls = MutualTls::new(&[]);
    let (certificate, key) = &tls.pki.client;
    tls.with_variables("doctor", "", "").run().exits(3);
    for line_break in ["\n", "\r\n", "\\n", "\n    "] {
        let [certificate, key] = [certificate, key].map(|pem| pem.replace('\n', line_break));
        tls.with_variables("doctor", &certificate, &key).run().exits(0);
    }
    tls.with_variables("doctor", &format!("{key}{certificate}"), "").run().exits(0);
    tls.with_variables("doctor", "cert", "key").file("cert", certificate).file("key", key).run().exits(0);
}

#[test]
fn a_flag_beats_the_variable_which_beats_the_settings_file() {
    let tls = MutualTls::new(&[]);
    let (certificate, key) = &tls.pki.client;
    tls.pki.identifies(tls.with_variables("doctor", "wrong", "wrong")).run().exits(0);
    let settings = "client_cert = 'client.pem'\nclient_key = { file = 'wrong' }\n\
                    [targets.ci]\nclient_key = { env = 'CI_KEY' }";
    let doctor = || {
        let cli = tls.cli("doctor --settings ci/gate.toml --target ci");
        cli.file("ci/gate.toml", settings).file("ci/client.pem", certificate)
    };
    doctor().env("CI_KEY", key).run().exits(0);
    doctor().env("CI_KEY", "wrong").env("RETRYSAFE_CLIENT_KEY", key).run().exits(0);
    doctor().run().exits(2).says("gate.toml:4:").says("not set");
}

#[test]
fn a_damaged_key_is_refused_without_being_quoted() {
    let tls = MutualTls::new(&[]);
    let (certificate, key) = &tls.pki.client;
    let encoded = BASE64_STANDARD.encode(key);
    for (damaged, message) in [
        (key.split_once('\n').unwrap().1, "RETRYSAFE_CLIENT_KEY: it is neither PEM text"),
        (&encoded, "RETRYSAFE_CLIENT_KEY: it is neither PEM text"),
        (&key.replace('\n', " "), "with its line breaks"),
        ("missing.key", "cannot read missing.key"),
    ] {
        let ran = tls.with_variables("run", certificate, damaged).run().exits(2).says(message);
        tls.assert_key_is_hidden(&ran);
        assert!(!ran.text.contains(&encoded[..64]));
    }
    assert_eq!(tls.server.requests(), 0);
}

#[test]
fn the_key_is_in_no_output_although_a_flag_holds_it_or_a_command_prints_it() {
    let tls = MutualTls::new(&["sender-ignores-key"]);
    let (certificate, key) = &tls.pki.client;
    let run = "run --profile smoke sender::replay --har --verbose";
    let failed = tls.with_variables(run, certificate, "").arg("--client-key").arg(key).run().exits(1);
    assert!(failed.report().cases[0].rerun.contains(r#"--client-key "$RETRYSAFE_CLIENT_KEY""#));
    tls.assert_key_is_hidden(&failed);

    let signer = r#"--signer=echo "$RETRYSAFE_CLIENT_KEY" >&2; exit 1"#;
    let ran = tls.with_variables(run, certificate, key).arg(signer).run().exits(3);
    tls.assert_key_is_hidden(&ran.says("[secret:client_certificate"));
}
