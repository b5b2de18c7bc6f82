//! Careless and careful clients, and the verdict that each must get.

use std::collections::BTreeSet;

use libtest_mimic::Trial;
use retrysafe::model::Kind::{self, *};
use retrysafe::model::Verdict;

use crate::tool::Tool;
use crate::trial;

/// The habits, the one kind of breach that they are, and a scenario that must show it.
const CARELESS: [(&str, Kind, &str); 37] = [
    ("no-key", MissingKey, "transaction/calm"),
    ("no-key@beneficiary", MissingKey, "transaction/calm"),
    ("header-key@transaction", MissingKey, "transaction/calm"),
    ("retry-drops-key@transaction", MissingKey, "transaction/502"),
    ("new-key@transaction", ChangedKey, "transaction/answer-lost"),
    ("new-key@transaction fresh-quote", ChangedKey, "transaction/request-lost"),
    ("new-key@transaction fresh-quote concurrent", ChangedKey, "transaction/504"),
    ("new-key@sender", ChangedKey, "sender/429"),
    ("new-key@beneficiary deprecated-route", ChangedKey, "beneficiary/502"),
    ("new-key-after-409", ChangedKey, "sender/in-progress"),
    ("new-key-after-429", ChangedKey, "transaction/429"),
    ("new-key-after-500 fresh-quote", ChangedKey, "transaction/500"),
    ("new-key-after-504@transaction fresh-quote", ChangedKey, "transaction/504"),
    ("new-key-after-timeout@transaction impatient@transaction", ChangedKey, "transaction/answer-held"),
    ("new-key-after-reset library-retries", ChangedKey, "transaction/answer-lost-twice"),
    ("new-key-after-three fresh-quote", ChangedKey, "transaction/outage"),
    ("new-key-after-three gives-up-after-502", ChangedKey, "transaction/network-outage"),
    ("job-runs-again", ChangedKey, "transaction/outage"),
    ("job-runs-again concurrent", ChangedKey, "transaction/network-outage"),
    ("job-runs-again@sender", ChangedKey, "sender/outage"),
    ("failed-read-starts-again", ChangedKey, "transaction/read-outage"),
    ("retry-takes-first-key", ChangedKey, "transaction/answer-lost-twice"),
    ("forgets-keys", ChangedKey, "sender/crash-after"),
    ("forgets-keys concurrent", ChangedKey, "transaction/crash-after"),
    ("stores-keys-late", ChangedKey, "transaction/crash-before"),
    ("stores-keys-late fresh-quote", ChangedKey, "transaction/crash-after"),
    ("one-key", ReusedKey, "transaction/calm"),
    ("one-person-key", ReusedKey, "transaction/calm"),
    ("cached-quote", ReusedInput, "transaction/calm"),
    ("200-is-error@transaction", SuccessAsFailure, "transaction/502"),
    ("200-is-error@sender", SuccessAsFailure, "sender/answer-lost"),
    ("200-is-retried", SuccessAsFailure, "beneficiary/504"),
    ("200-starts-again", SuccessAsFailure, "transaction/answer-lost"),
    ("202-is-error", SuccessAsFailure, "transaction/calm"),
    ("no-read", NotPolled, "transaction/calm"),
    ("reads-list", NotPolled, "transaction/calm"),
    ("no-read-after-200", NotPolled, "transaction/502"),
];

const HASTY: &[Kind] = &[IgnoredWait, NoTimeout];

/// The habits, the flags, how many scenarios pass, and the notes that they earn.
const CAREFUL: [(&str, &str, usize, &[Kind]); 13] = [
    ("obeys-retry-after stores-keys", "--resumes --strict --skip answer-held", 38, &[]),
    ("impatient@sender", "--strict sender::client-answer-held", 1, &[]),
    ("impatient@beneficiary", "--strict beneficiary::client-answer-held", 1, &[]),
    ("impatient@transaction", "--strict transaction::client-answer-held", 1, &[]),
    ("concurrent fresh-quote stores-keys", "--resumes transaction::", 15, HASTY),
    ("job-keeps-key fresh-quote reads-record", "outage", 5, &[]),
    ("looks-first@transaction reads-by-query", "transaction::", 13, HASTY),
    ("extra-headers quirky-http", "transaction::", 13, HASTY),
    ("library-retries reads-schema", "transaction::", 13, HASTY),
    ("retries-once", "transaction::", 13, HASTY),
    ("gives-up-after-500 gives-up-after-429 gives-up-after-409", "sender::", 9, &[NoTimeout]),
    ("fixed-person-keys", "sender::", 11, HASTY),
    ("deprecated-route", "beneficiary::client-50", 4, &[DeprecatedRoute]),
];

pub fn trials() -> Vec<Trial> {
    let name = |kind: &str, habits: &str| format!("{kind}::{}", habits.replace(' ', "+"));
    let careless = CARELESS.map(|row| trial(name("careless", row.0), move || is_caught(row)));
    let careful = CAREFUL.map(|row| trial(name("careful", row.0), move || passes(row)));
    let others = [
        trial("never_retrying_shows_nothing", never_retrying_shows_nothing),
        trial("a_mistake_fails_only_where_it_shows", a_mistake_fails_only_where_it_shows),
    ];
    careless.into_iter().chain(careful).chain(others).collect()
}

fn is_caught((habits, kind, scenario): (&str, Kind, &str)) {
    let tool = Tool::new();
    let resumes = if scenario.contains("crash") { "--resumes" } else { "" };
    let flags = format!("{resumes} --exact remittances::{}", scenario.replace('/', "::client-"));
    let ran = tool.run(tool.certify(&flags, habits)).expect(1, "client.");
    let breach = &ran.report().cases[0].judgement.breaches[0];
    assert!(breach.kind == kind && breach.likely.is_some(), "{}", ran.text);
}

fn passes((habits, flags, passed, notes): (&str, &str, usize, &[Kind])) {
    let tool = Tool::new();
    // A client that does not wait must come back too early, however slow the machine is.
    let seconds = if habits.contains("obeys-retry-after") { 1 } else { 60 };
    let wait = format!("headers.retry-after = '{seconds}'");
    tool.write("own.toml", &format!("extends = 'remittances'\n[certify.errors]\n409.{wait}\n429.{wait}"));
    let ran = tool.run(tool.certify(&format!("--suite own.toml {flags}"), habits));
    let ran = ran.expect(0, &format!("{passed} passed"));
    let noted = ran.report().cases.into_iter().flat_map(|case| case.judgement.notes);
    let noted: BTreeSet<_> = noted.map(|note| note.kind.name()).collect();
    assert_eq!(noted, notes.iter().map(|kind| kind.name()).collect(), "{}", ran.text);
    assert_eq!(ran.report().run.untested.is_empty(), flags.contains("--resumes"));
}

fn never_retrying_shows_nothing() {
    let tool = Tool::new();
    let ran = tool
        .run(tool.certify("transaction::", "never-retries"))
        .expect(3, "client.stable could not be checked");
    assert_eq!(ran.with(Verdict::Inconclusive).len(), 11);
}

fn a_mistake_fails_only_where_it_shows() {
    let tool = Tool::new();
    let ran = tool.run(tool.certify("", "job-runs-again@transaction new-key-after-500@sender"));
    let failed = Vec::from_iter(ran.expect(1, "when it runs out of retries").with(Verdict::Fail));
    assert_eq!(failed, ["sender/500", "transaction/network-outage", "transaction/outage"]);
}
