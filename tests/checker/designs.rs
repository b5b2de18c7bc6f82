//! The designs of real APIs, as the sandbox's wallet has them: each passes, and fails when it repeats its effect.

use retrysafe::model::Kind;
use retrysafe::sandbox::{Fault, Sandbox, Variation};

use crate::support::{Cli, quick_sandbox, retrysafe, side_by_side};

fn run(server: &Sandbox, flags: &str) -> Cli {
    retrysafe(&format!("run --base-url {} --settle 50ms --watch 500ms {flags}", server.url()))
}

fn transfers(server: &Sandbox, flags: &str) -> Cli {
    run(server, flags).var("body", r#"{"amount":12}"#).var("list_path", "/wallet/transfers")
}

/// Reads `/wallet/effects` with nothing but the shell, so that the tests need no curl.
fn counted(cli: Cli, server: &Sandbox) -> Cli {
    let address = server.url().trim_start_matches("http://").replace(':', "/");
    let request = r"GET /wallet/effects HTTP/1.0\r\n\r\n";
    cli.arg("--count")
        .arg(format!(r#"bash -c 'exec 3<>/dev/tcp/{address}; printf "{request}" >&3; tail -n 1 <&3'"#))
}

/// What a suite must say of a design, beyond the built-in one.
fn settings_for(design: &str) -> &'static str {
    match design {
        "replay-bare-409" => "status.already_made = '409'",
        "cursor-pages" => "witness.list.cursor = 'cursor'\nwitness.list.cursor_at = '$.next_cursor'",
        "offset-pages" => "witness.list.offset = 'offset'",
        "list-by-post" => "witness.list.path = '/wallet/transfers/search'\nwitness.list.body = {}",
        _ => "",
    }
}

#[test]
fn each_design_passes_and_fails_when_it_repeats_its_effect() {
    let designs = Variation::all().into_iter().filter(Variation::is_wallet).map(|design| design.to_string());
    // The signer has tests of its own.
    let designs = designs.filter(|design| design != "signed-requests");
    let jobs: Vec<_> = designs.flat_map(|design| [(design.clone(), false), (design, true)]).collect();
    let wrong = side_by_side(jobs, |(design, repeats)| {
        let server = quick_sandbox(if repeats { &["wallet-repeats-effect"] } else { &[] }, &[&design]);
        let suite = format!("extends = 'idempotency-key'\n[resources.endpoint]\n{}", settings_for(&design));
        let only = if repeats { "--exact idempotency-key::endpoint::replay" } else { "" };
        let flags = format!("--suite s.toml --var path=/wallet/transfers {only}");
        let ran = transfers(&server, &flags).file("s.toml", &suite).run();
        let is_right =
            if repeats { ran.code == 1 && ran.kinds() == [Kind::SecondRecord] } else { ran.code == 0 };
        (!is_right).then(|| format!("{design}, repeating {repeats}: {}", ran.text))
    });
    assert!(wrong.is_empty(), "{}", wrong.concat());
}

#[test]
fn each_fault_of_the_wallet_is_named_for_what_it_is() {
    let expected = [
        ("ignores-key", "replay", Kind::SecondRecord),
        ("replay-errors", "replay", Kind::ServerError),
        ("replay-new-id", "replay", Kind::SecondRecord),
        ("ghost-row", "replay", Kind::SecondRecord),
        ("ghost-row-seconds-later", "replay", Kind::SecondRecord),
        ("ghost-row-decimal", "replay", Kind::SecondRecord),
        ("repeats-effect", "replay", Kind::SecondRecord),
        ("replay-other-amount", "replay", Kind::StateChanged),
        ("changed-payload-pays", "replay-varied", Kind::SecondRecord),
        ("race", "race", Kind::SecondRecord),
        ("race-loser-unavailable", "race", Kind::ServerError),
        ("race-loser-dropped", "race", Kind::ServerError),
        ("race-loser-errors", "race", Kind::ServerError),
        ("stuck-after-hang-up", "lost", Kind::StuckKey),
        ("stuck-after-cut-body", "lost", Kind::StuckKey),
    ];
    assert_eq!(Fault::all().iter().filter(|fault| fault.clause() == "wallet").count(), expected.len());
    let missed = side_by_side(expected.to_vec(), |(fault, rule, kind)| {
        // Some time in the handler, in which it can notice a hang-up.
        let flags = "--suite wallet --settle 50ms --watch 500ms --lag 200ms --latency 20ms";
        let ran =
            retrysafe(&format!("demo {flags} --fault wallet-{fault} --exact wallet::endpoint::{rule}")).run();
        (ran.code != 1 || !ran.kinds().contains(&kind)).then(|| format!("{fault}: {}", ran.text))
    });
    assert!(missed.is_empty(), "{}", missed.concat());
}

#[test]
fn a_key_in_the_path_is_checked_like_any_other() {
    let flags = "--suite path-key --var path=/wallet/transfers/{key}";
    transfers(&quick_sandbox(&[], &[]), flags).run().exits(0);
    transfers(&quick_sandbox(&[], &["replay-bare-409"]), flags).run().exits(0);
    let server = quick_sandbox(&["wallet-repeats-effect"], &[]);
    let ran =
        counted(transfers(&server, &format!("{flags} --exact path-key::endpoint::replay")), &server).run();
    assert!(ran.exits(1).kinds().contains(&Kind::SecondPayout));
}

#[test]
fn an_action_happens_once_for_each_record() {
    let jobs = vec![
        ("capture", "", None),
        ("refunds", "", None),
        ("refunds", "action-race", Some("race")),
        ("capture", "action-acts-again", Some("replay")),
        ("capture", "action-key-spans-payments", Some("replay-varied")),
        ("refunds", "action-refusal-turns-success", Some("replay-varied")),
        ("refunds", "action-refusal-acts", Some("replay-varied")),
    ];
    let wrong = side_by_side(jobs, |(action, fault, rule)| {
        let server = quick_sandbox(&fault.split_whitespace().collect::<Vec<_>>(), &[]);
        let only = rule.map(|rule| format!("--exact once::endpoint::{rule}")).unwrap_or_default();
        let cli = run(&server, &format!("--suite once --var key_name=Idempotency-Key {only}"))
            .var("parent_path", "/wallet/payments")
            .var("parent_body", r#"{"amount":100}"#)
            .var("path", &format!("/wallet/payments/{{id}}/{action}"))
            .var("body", r#"{"amount":60}"#);
        let ran = counted(cli, &server).run();
        (ran.code != i32::from(rule.is_some())).then(|| format!("{action} {fault}: {}", ran.text))
    });
    assert!(wrong.is_empty(), "{}", wrong.concat());
}

#[test]
fn two_runs_on_one_list_do_not_accuse_the_server() {
    let server = quick_sandbox(&[], &[]);
    let alarms = side_by_side(vec![(); 2], |()| {
        let ran = transfers(&server, "--suite idempotency-key --var path=/wallet/transfers").run();
        (![0, 3].contains(&ran.code)).then_some(ran.text)
    });
    assert!(alarms.is_empty(), "{}", alarms.concat());
}
