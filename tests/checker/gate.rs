//! The options of a release gate: in the settings file, `--skip` and `--no-skips`.

use retrysafe::model::{Profile, Verdict};

use crate::support::{retrysafe, sandbox};

#[test]
fn the_settings_file_holds_the_gate_and_flags_beat_it() {
    let server = sandbox(&["sender-wrong-new-status"], &[]);
    let settings = "profile = 'smoke'\nskip = ['::race', 'beneficiary']\nseed = 7\n\
                    [targets.ci]\nno_skips = true\nstrict = true\nbaseline = 'known.toml'";
    let run = |flags: &str, known: &str| {
        let cli = retrysafe(&format!("run --settings ci/gate.toml --target ci {flags}")).against(&server);
        cli.file("ci/gate.toml", settings).file("ci/known.toml", known).run()
    };
    let failed = run("--write-baseline found.toml", "").exits(1);
    let report = failed.report();
    assert_eq!((report.run.profile, report.run.seed), (Profile::Smoke, 7));
    assert!(report.run.no_skips && report.run.strict);
    assert!(report.cases.iter().all(|case| case.rule != "race" && case.resource != "beneficiary"));
    run("", &std::fs::read_to_string(failed.folder.path().join("found.toml")).unwrap()).exits(0);

    let by_flag = run("beneficiary --skip ::race", "").exits(0);
    assert_eq!(by_flag.cases(Verdict::Pass), ["beneficiary::replay"]);
    let by_name = run("--exact remittances::beneficiary::replay", "").exits(0);
    assert_eq!(by_name.cases(Verdict::Pass), ["beneficiary::replay"]);
}

#[test]
fn caps_in_the_settings_file_stop_a_run() {
    let server = sandbox(&[], &[]);
    let run = |settings: &str| {
        retrysafe("run --profile smoke").against(&server).file("retrysafe.toml", settings).run()
    };
    run("max_requests = 5").exits(3);
    assert!(server.requests() <= 5);
    run("max_spend = 0.50").exits(3).says("--max-spend");
    assert!(server.payouts().is_empty());
}

#[test]
fn a_bad_setting_is_named_by_its_line() {
    for (setting, message) in [
        ("skip = 'tennant'", "matches no case of any profile"),
        ("race_width = 1", "retrysafe.toml:1: race_width: give a number from 2 to 64"),
        ("max_spend = -1", "retrysafe.toml:1: max_spend"),
        ("watch = 30", "with its unit"),
        ("no-skips = true", "did you mean `no_skips`"),
    ] {
        retrysafe("list").file("retrysafe.toml", setting).run().exits(2).says(message);
    }
}

#[test]
fn a_blank_variable_counts_as_not_set() {
    let list = retrysafe("list").file("retrysafe.toml", "profile = 'thorough'");
    list.env("RETRYSAFE_PROFILE", "").env("RETRYSAFE_WATCH", " ").run().exits(0).says("::sequence");
}

#[test]
fn a_skip_may_name_a_case_of_another_profile_or_of_a_started_backend() {
    retrysafe("list --profile smoke --skip ::sequence --skip ::tenant --skip ::crash").run().exits(0);
    retrysafe("test --sandbox --list --skip tennant").run().exits(2).says("did you mean `tenant`");
}

#[test]
fn skipped_cases_name_their_input_and_fail_only_with_no_skips() {
    let server = sandbox(&[], &[]);
    let run = |flags: &str| {
        let own = server.credentials().into_iter().filter(|(name, _)| !name.starts_with("other_"));
        retrysafe(&format!("run --base-url {}/ {flags}", server.url())).vars(own).run()
    };
    assert_eq!(
        run("sender::tenant sender::keyless").exits(0).says("other_api_key").cases(Verdict::Skipped),
        ["sender::tenant"]
    );
    run("sender::tenant sender::keyless --no-skips").exits(3);
    run("sender::tenant sender::keyless --no-skips --skip ::tenant").exits(0);
    run("sender::tenant").exits(3);
}

#[test]
fn given_accounts_leave_nothing_skipped_in_any_profile_unless_one_is_missing() {
    let server = sandbox(&[], &[]);
    let list =
        |flags: &str| retrysafe(&format!("list {flags}")).against(&server).vars(server.given_accounts());
    for profile in ["smoke", "standard", "thorough"] {
        list(&format!("--profile {profile}")).run().exits(0).says(" 0 of them skipped");
    }
    list("").run().says("only given ones can be used: remittances::funding_account::race.");
    list("funding_account::race").run().exits(2).says("cannot run on given accounts");
    let lost_secret = list("").env("RETRYSAFE_DISPOSABLE_FUNDING_ACCOUNT_ID", "").run();
    lost_secret.says(" 1 of them skipped").says("set disposable_funding_account_id");
}

#[test]
fn a_list_or_a_count_leaves_nothing_skipped_in_the_suites_for_any_api() {
    for (suite, vars) in [
        ("idempotency-key", "--var path=/payments"),
        ("wallet", "--var path=/payments"),
        ("body-key", "--var path=/payments"),
        ("path-key", "--var path=/payments/{key}"),
        ("once", "--var path=/payments/{id}/refunds --var parent_path=/payments --var parent_body={}"),
    ] {
        let list = |flags: &str| {
            retrysafe(&format!("list --profile thorough --suite {suite} --var body={{}} {vars} {flags}"))
                .run()
        };
        list("").says(" 1 of them skipped");
        for flags in [
            "--var list_path=/payments",
            "--count true",
            "--skip one-record",
            "--count true --skip one-record",
        ] {
            list(flags).exits(0).says(" 0 of them skipped");
        }
    }
}
