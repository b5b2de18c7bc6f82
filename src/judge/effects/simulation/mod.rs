//! Draws servers at random, runs against each in simulated time, and checks the verdict of the count.
//!
//! A failure names its seed. `Server::draw` and `run::against` give the same count for it again.

mod reader;
mod run;
mod server;
mod traits;

use std::collections::BTreeMap;

use super::by_case;
use crate::model::{Count, Verdict};
use server::Server;
use traits::Evidence;

const SERVERS_A_TEST: u64 = 200;

/// For servers with unseen causes alone. Without a list, another caller's write beside the control looks just like
/// ours, and so does a second payout in place of a payment that was rejected unseen.
/// A fee at a rate that no record shows blurs the cents that tell payments apart.
const MOST_COINCIDENCES: u64 = SERVERS_A_TEST / 50;

fn verdict(count: &Count) -> (Verdict, String) {
    let cases = by_case(count);
    let breach = cases.values().flat_map(|effects| &effects.differences).next();
    let doubt = cases.values().flat_map(|effects| &effects.doubts).next();
    match (breach, doubt) {
        (Some(breach), _) => (Verdict::Fail, breach.actual.clone()),
        (None, Some(doubt)) => (Verdict::Inconclusive, doubt.clone()),
        (None, None) => (Verdict::Pass, String::new()),
    }
}

/// Checks that no server gets the wrong verdict, and that at least `floor` percent get the right one outright.
fn check(evidence: Evidence, is_faulty: bool, floor: usize) {
    let (right, wrong) =
        if is_faulty { (Verdict::Fail, Verdict::Pass) } else { (Verdict::Pass, Verdict::Fail) };
    let (mut tally, mut misjudged) = (BTreeMap::<Verdict, usize>::new(), Vec::new());
    let mut coincidences = 0;
    for seed in 0..SERVERS_A_TEST {
        let mut server = Server::draw(seed, evidence, is_faulty);
        let count = run::against(&mut server);
        if is_faulty && !server.has_evident_duplicate() {
            continue;
        }
        let (verdict, why) = verdict(&count);
        *tally.entry(verdict).or_default() += 1;
        if verdict == wrong && server.has_unseen_causes() {
            coincidences += 1;
        } else if verdict == wrong {
            misjudged.push(format!("seed {seed}: {why}\n    {:?}", server.traits));
        }
    }
    println!(
        "{evidence:?}, {}: {tally:?}, {coincidences} coincidences",
        if is_faulty { "faulty" } else { "correct" }
    );
    assert!(misjudged.is_empty(), "{} got the verdict {wrong:?}:\n{}", misjudged.len(), misjudged.join("\n"));
    assert!(coincidences <= MOST_COINCIDENCES, "{coincidences} got the verdict {wrong:?} by coincidence");
    let judged: usize = tally.values().sum();
    assert!(judged as u64 > SERVERS_A_TEST / 2, "only {judged} servers showed their fault");
    let share = 100 * tally.get(&right).unwrap_or(&0) / judged;
    assert!(share >= floor, "only {share}% got the verdict {right:?}: {tally:?}");
}

#[test]
fn correct_servers_pass_with_a_payer_for_each_case() {
    check(Evidence::OwnPayers, false, 85);
}

#[test]
fn correct_servers_pass_with_a_shared_payer() {
    check(Evidence::SharedPayer, false, 70);
}

#[test]
fn correct_servers_pass_with_only_a_total() {
    check(Evidence::OnlyTotal, false, 45);
}

#[test]
fn correct_servers_pass_with_only_a_list() {
    check(Evidence::OnlyList, false, 90);
}

#[test]
fn correct_servers_pass_with_only_a_counter() {
    check(Evidence::OnlyCounter, false, 60);
}

#[test]
fn duplicates_fail_with_a_payer_for_each_case() {
    check(Evidence::OwnPayers, true, 85);
}

#[test]
fn duplicates_fail_with_a_shared_payer() {
    check(Evidence::SharedPayer, true, 60);
}

#[test]
fn duplicates_fail_with_only_a_total() {
    check(Evidence::OnlyTotal, true, 15);
}

#[test]
fn duplicates_fail_with_only_a_list() {
    check(Evidence::OnlyList, true, 65);
}

#[test]
fn duplicates_fail_with_only_a_counter() {
    check(Evidence::OnlyCounter, true, 30);
}
