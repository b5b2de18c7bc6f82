//! Each rule passes a sound design, and fails its classic mistake at the right step.

use retrysafe::model::{Kind, Verdict};

use crate::rig::Rig;
use crate::support::{Ran, retrysafe};

const FOUR_RULES: &str = "::restart ::crash ::dependency-fault ::interleave";

fn first_breach(ran: &Ran, rule: &str) -> (Kind, String) {
    assert_eq!(ran.code, 1, "{}", ran.text);
    let report = ran.report();
    let case = report.cases.iter().find(|case| case.rule == rule).unwrap();
    let breach = case.judgement.breaches.first().unwrap_or_else(|| panic!("{}", ran.text));
    (breach.kind, breach.actual.clone())
}

#[test]
fn a_sound_backend_passes_every_rule_with_a_fault_landed_at_each_step() {
    let rig = Rig::new();
    let ran = rig.checking("sound", "--no-skips --settle 100ms").run();
    assert_eq!(ran.code, 0, "{}", ran.text);
    assert_eq!(rig.most_payouts(), 1);
    assert!(!rig.is_serving());

    let report = ran.report();
    let explored: Vec<_> =
        report.cases.iter().filter_map(|case| Some((case, case.history.backend.as_ref()?))).collect();
    assert_eq!(Vec::from_iter(explored.iter().map(|(_, it)| it.planned.len())), [1, 6, 16, 6]);
    for (case, exploration) in explored {
        let steps = exploration.plain.steps.iter().map(|step| step.name.as_str());
        assert_eq!(Vec::from_iter(steps), ["GET", "SET", "SET", "POST /payouts", "SET", "DEL"]);
        assert_eq!(case.judgement.upheld, ["failure.one-effect", "failure.recovers", "failure.completes"]);
    }
    assert_eq!(report.run.untested, [""; 0]);
}

#[test]
fn a_backend_that_exits_when_it_is_cut_off_is_started_again_and_passes() {
    let rig = Rig::new();
    let ran = rig.checking("exits-when-cut", "::dependency-fault").run();
    assert_eq!(ran.code, 0, "{}", ran.text);
    assert!(std::fs::read_to_string(ran.folder.path().join("starts")).unwrap().lines().count() > 10);
    assert_eq!(rig.most_payouts(), 1);
}

macro_rules! mistakes {
    ($($test:ident: $design:literal, $rule:literal, $kind:ident, $start:literal;)*) => {$(
        #[test]
        fn $test() {
            let ran = Rig::new().checking($design, concat!("--recovery 2s ::", $rule)).run();
            let (kind, actual) = first_breach(&ran, $rule);
            assert!(kind == Kind::$kind && actual.starts_with($start), "{kind:?}: {actual}");
        }
    )*};
}

mistakes! {
    keys_in_memory_fail_at_a_restart: "keys-in-memory", "restart", SecondPayout, "restarted after";
    a_missing_provider_key_fails_at_the_payout: "no-provider-key", "dependency-fault", SecondPayout,
        "connection cut after step 4 of 6 (POST /payouts answered 200, before SET); the retry paid again with no provider key";
    an_endless_lock_fails_once_it_is_taken: "endless-lock", "crash", StuckKey, "killed after step 2 of 6 (SET";
    a_row_that_is_never_paid_fails_once_it_is_stored: "never-finishes", "crash", MissingEffect,
        "killed after step 3 of 6 (SET, before POST /payouts)";
    going_ahead_without_the_store_fails_at_the_look_up: "ignores-store-errors", "dependency-fault", SecondPayout,
        "connection cut before step 1 of 6 (GET)";
    check_then_insert_fails_at_the_check: "check-then-insert", "interleave", SecondPayout,
        "held for a duplicate after step 1 of 4 (GET, before SET)";
}

#[test]
fn the_demo_shows_a_crash_that_pays_twice_and_its_rerun_line_repeats_that_trial() {
    let ran = retrysafe("demo --backend new-provider-key --watch 200ms ::crash").run();
    let expected = "killed after step 4 of 6 (POST /payouts answered 200, before SET); the retry paid again under another provider key";
    assert!(first_breach(&ran, "crash").1.starts_with(expected), "{}", ran.text);
    let page = std::fs::read_to_string(ran.folder.path().join("reports/report.html")).unwrap();
    assert!(
        page.contains("Each step, with each fault")
            && page.contains("killed before the reply")
            && page.contains("key 2: 200")
    );

    let words = shlex::split(&ran.report().cases[0].rerun).unwrap();
    let again = words[1..].iter().fold(retrysafe(""), |cli, word| cli.arg(word)).run();
    assert!(first_breach(&again, "crash").1.starts_with(expected), "{}", again.text);
    assert_eq!(again.report().cases[0].history.backend.as_ref().unwrap().planned.len(), 1);
}

#[test]
fn a_payment_that_is_never_paid_is_a_note_where_the_clause_is_advisory() {
    let ran =
        Rig::new().checking("never-finishes", "--recovery 1s --advisory failure.completes ::crash").run();
    assert_eq!(ran.code, 0, "{}", ran.text);
    assert_eq!(ran.report().cases[0].judgement.notes[0].kind, Kind::MissingEffect);
}

#[test]
fn a_trial_at_a_step_that_does_not_exist_is_no_pass() {
    let ran = Rig::new().checking("sound", "--trial crash:9 ::crash").run();
    assert_eq!((ran.code, ran.report().cases[0].judgement.verdict), (3, Verdict::Inconclusive));
    assert!(ran.text.contains("fits none of the 6 steps"), "{}", ran.text);
}

#[test]
fn a_slow_backend_is_restarted_only_at_the_steps_that_leave_something_behind() {
    let rig = Rig::new();
    // Only the first start is slow, so that the test is not.
    let command = format!("[ -e starts ] || sleep 3.2; {}", rig.command("sound"));
    let ran =
        rig.bare("::restart ::crash").arg("--start").arg(command).arg(rig.tap()).arg(rig.provider()).run();
    assert_eq!(ran.code, 0, "{}", ran.text);
    assert_eq!(std::fs::read_to_string(ran.folder.path().join("starts")).unwrap().lines().count(), 1 + 5);
}

#[test]
fn the_rules_are_planned_only_as_far_as_the_backend_is_within_reach() {
    let listed = |flags: &str| {
        let ran = retrysafe(&format!("list --suite idempotency-key {flags}")).run();
        assert_eq!(ran.code, 0, "{}", ran.text);
        FOUR_RULES.split(' ').filter(|rule| ran.text.contains(rule)).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(listed(""), "");
    assert_eq!(listed("--start serve"), "::restart");
    assert_eq!(listed("--start serve --tap DB=localhost:5432"), FOUR_RULES);

    let ran = retrysafe("demo --profile smoke --no-skips").run();
    assert_eq!(ran.code, 0, "{}", ran.text);
    assert!(ran.text.contains("--start"), "{}", ran.text);
    assert!(ran.report().clauses.keys().all(|clause| !clause.starts_with("failure.")));
}
