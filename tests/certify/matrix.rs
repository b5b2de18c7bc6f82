//! Careless and careful clients, and the verdict that each must get.

use std::collections::BTreeSet;

use libtest_mimic::Trial;
use retrysafe::model::Verdict;

use crate::tool::Tool;
use crate::trial;

/// The habits, the one clause that they breach, a scenario that must show it, and how many do in all.
const CARELESS: [(&str, &str, &str, usize); 25] = [
    ("no-key", "key", "transaction/calm", 25),
    ("no-key@beneficiary", "key", "transaction/calm", 25),
    ("header-key@transaction", "key", "transaction/calm", 25),
    ("retry-drops-key@transaction", "key", "transaction/502", 8),
    ("new-key@transaction", "stable", "transaction/answer-lost", 8),
    ("new-key@transaction fresh-quote", "stable", "transaction/request-lost", 8),
    ("new-key@transaction fresh-quote concurrent", "stable", "transaction/504", 8),
    ("new-key@sender", "stable", "sender/429", 8),
    ("new-key@beneficiary deprecated-route", "stable", "beneficiary/502", 8),
    ("new-key-after-429", "stable", "transaction/429", 3),
    ("new-key-after-504@transaction fresh-quote", "stable", "transaction/504", 1),
    ("new-key-after-timeout@transaction impatient", "stable", "transaction/answer-held", 1),
    ("new-key-after-reset library-retries", "stable", "transaction/answer-lost-twice", 3),
    ("retry-takes-first-key", "stable", "transaction/answer-lost-twice", 2),
    ("one-key", "unique", "transaction/calm", 25),
    ("one-person-key", "unique", "transaction/calm", 25),
    ("cached-quote", "quote", "transaction/calm", 25),
    ("200-is-error@transaction", "success", "transaction/502", 6),
    ("200-is-error@sender", "success", "sender/answer-lost", 6),
    ("200-is-retried", "success", "beneficiary/504", 18),
    ("200-starts-again", "success", "transaction/answer-lost", 18),
    ("202-is-error", "success", "transaction/calm", 25),
    ("no-read", "poll", "transaction/calm", 25),
    ("reads-list", "poll", "transaction/calm", 25),
    ("no-read-after-200", "poll", "transaction/502", 6),
];

/// The habits, and the clause of the only note that they may earn.
const CAREFUL: [(&str, Option<&str>); 9] = [
    ("looks-first@transaction", Some("stable")),
    ("impatient", None),
    ("fresh-quote reads-record", Some("stable")),
    ("concurrent fresh-quote", Some("stable")),
    ("extra-headers quirky-http", Some("stable")),
    ("library-retries", Some("stable")),
    ("retries-once", Some("stable")),
    ("fixed-person-keys", Some("stable")),
    ("deprecated-route impatient", Some("key")),
];

pub fn trials() -> Vec<Trial> {
    let name = |kind: &str, habits: &str| format!("{kind}::{}", habits.replace(' ', "+"));
    let careless = CARELESS.map(|row| trial(name("careless", row.0), move || is_caught(row)));
    let careful = CAREFUL.map(|(habits, note)| trial(name("careful", habits), move || passes(habits, note)));
    careless
        .into_iter()
        .chain(careful)
        .chain([trial("never_retrying_shows_nothing", never_retrying_shows_nothing)])
        .collect()
}

fn is_caught((habits, clause, scenario, count): (&str, &str, &str, usize)) {
    let tool = Tool::new();
    let ran = tool.run(tool.certify("", habits)).expect(1, &format!("client.{clause}"));
    let (failed, report) = (ran.with(Verdict::Fail), ran.report());
    let firsts = report.cases.iter().filter_map(|case| case.judgement.breaches.first());
    assert!(firsts.clone().all(|breach| breach.likely.is_some()), "a breach without advice");
    let clauses: BTreeSet<_> = firsts.map(|breach| breach.clause.clone()).collect();
    assert_eq!(clauses, [format!("client.{clause}")].into(), "{}", ran.text);
    // On a busy machine an impatient client also times out where no answer is held.
    let is_as_many = failed.len() == count || habits.contains("impatient");
    assert!(failed.contains(scenario) && is_as_many, "{failed:?}");
}

fn passes(habits: &str, note: Option<&str>) {
    let tool = Tool::new();
    let ran = tool.run(tool.certify("", habits)).expect(0, "6 of 6 clauses");
    assert_eq!(ran.with(Verdict::Pass).len(), 25);
    let notes = ran.report().cases.into_iter().flat_map(|case| case.judgement.notes);
    let noted: BTreeSet<_> = notes.map(|note| note.clause).collect();
    assert_eq!(noted, note.iter().map(|clause| format!("client.{clause}")).collect(), "{}", ran.text);
}

fn never_retrying_shows_nothing() {
    let tool = Tool::new();
    let ran = tool.run(tool.certify("", "never-retries")).expect(3, "has not shown client.stable");
    assert_eq!(ran.with(Verdict::Inconclusive).len(), 21);
}
