//! A failure as a shell script of curl commands, which looks for the fault again without retrysafe.
//! `requests` writes what to send, `checks` and `counts` what to look for, and `helpers.sh` holds what they call.

mod checks;
mod counts;
mod requests;
mod shell;

use super::shorten::was_cut;
use super::text::line;
use crate::model::{CaseReport, Exchange, Finding, Kind, Outcome, Purpose, Run, Verdict};
use checks::Check;
use requests::{Writer, choose, is_set_up, uses_id};
pub use shell::quote_if_needed;
use shell::{Shell, quote};

/// How every script starts. Only files that start so are ever removed as stale.
pub const SIGNATURE: &str = "#!/bin/sh\n# Written by retrysafe.";

/// curl's timing is looser than ours, so a race or a hang-up gets this many tries.
const ROUNDS: usize = 5;

type Numbered<'a> = (usize, &'a Exchange);

/// curl cannot act as a partner's client, make a fault behind the API, or wait as long as a recheck did.
pub fn has_script(case: &CaseReport) -> bool {
    let is_beyond_curl = |it: &Exchange| matches!(it.purpose, Purpose::Client { .. }) || it.ended_us == 0;
    case.judgement.verdict == Verdict::Fail
        && case.history.backend.is_none()
        && case.history.exchanges.iter().any(|it| it.purpose.record().is_some())
        && !case.history.exchanges.iter().any(is_beyond_curl)
}

pub fn script(case: &CaseReport, run: &Run) -> Option<String> {
    if !has_script(case) {
        return None;
    }
    let breaches = case.breaches_to_show();
    let checked = breaches.iter().find_map(|finding| Some((*finding, plan(case, finding)?)));
    let finding = checked.as_ref().map(|it| it.0).or(breaches.first().copied());
    let (requests, check) = checked.map_or_else(|| (choose(&case.history, &[]), Check::default()), |it| it.1);

    let mut writer = Writer { shell: Shell::default(), targets: &run.targets, headers: String::new() };
    writer.write(&case.history, &requests, &check);
    if !check.readings.is_empty() {
        writer.shell.lines.push("\n# Count again, once late payouts have had time to show".to_owned());
        writer.shell.lines.push(format!("sleep \"${{WATCH:-{}}}\"", case.terms.watch().as_secs_f64()));
        for (index, reading) in (1..).zip(&check.readings) {
            writer.send(&format!("after{index}"), reading);
        }
    }
    let Shell { mut lines, secrets, .. } = writer.shell;
    lines.push("\n# The verdict".to_owned());
    lines.extend(check.lines.iter().cloned());

    let is_timed =
        requests.iter().any(|(_, it)| it.burst.is_some() || matches!(it.outcome, Outcome::Cut { .. }));
    let steps = if check.lines.is_empty() {
        format!(
            "{}\nunsure 'this script cannot check the finding. Compare the answers with the report.'",
            lines.join("\n")
        )
    } else if is_timed {
        let indent = |line: &String| {
            line.strip_prefix('\n').map_or(format!("  {line}"), |comment| format!("\n  {comment}"))
        };
        format!(
            "\n# The fault depends on timing, so try several times.\nround=1\nwhile :; do\n{}\n  \
             [ \"$round\" -lt \"${{ROUNDS:-{ROUNDS}}}\" ] || break; round=$((round + 1))\ndone\n\
             no_fault \"the fault did not show in $round round(s). A narrow race can need more: set ROUNDS.\"",
            Vec::from_iter(lines.iter().map(indent)).join("\n")
        )
    } else {
        format!("{}\nno_fault 'the fault did not show'", lines.join("\n"))
    };
    let needs = Vec::from_iter(secrets.iter().map(|name| format!(" \"${{{name}:?}}\""))).concat();
    let needs = if needs.is_empty() { needs } else { format!(":{needs}\n") };
    Some(format!("{}\n{}\n{needs}{steps}\n", heading(case, finding), helpers(&steps)))
}

fn heading(case: &CaseReport, finding: Option<&Finding>) -> String {
    let [expected, actual] =
        finding.map_or(["", ""], |it| [&it.expected, &it.actual]).map(|it| line(it, 400));
    format!(
        "{SIGNATURE} Repeats {} with curl and jq. It makes records and moves money.
# Expected: {expected}
# The run saw: {actual}
# Exits 1 if it sees this fault, 0 if it does not, and 3 if it cannot tell.",
        line(&case.name, 200)
    )
}

/// The requests to send for a finding and how to check it, if a script can.
fn plan<'a>(case: &'a CaseReport, finding: &Finding) -> Option<(Vec<Numbered<'a>>, Check<'a>)> {
    let history = &case.history;
    let mut evidence: Vec<_> = history.numbered().filter(|it| finding.exchanges.contains(&it.0)).collect();
    let is_counted =
        finding.excess.is_some() || evidence.iter().any(|(_, it)| it.purpose == Purpose::Witness);
    match finding.kind {
        _ if is_counted => evidence.clear(),
        // The others are the same step in later rounds.
        Kind::ServerError => evidence.truncate(1),
        _ => {}
    }
    let requests = choose(history, &evidence);
    let check = match finding.kind {
        _ if finding.excess.as_ref().is_some_and(|excess| excess.source.is_counter()) => None,
        Kind::SecondPayout => counts::of_total(history, &requests),
        Kind::SecondRecord if is_counted => counts::of_list(history, &requests),
        _ => checks::of_answers(finding, &case.terms, &evidence, &requests),
    }?;
    can_repeat(&requests).then_some((requests, check))
}

/// Whether the script would send what the run did: no body was cut, and each id can be traced to one answer.
fn can_repeat(requests: &[Numbered]) -> bool {
    let exchanges = || requests.iter().map(|it| it.1);
    let used = Vec::from_iter(exchanges().filter(|made| exchanges().any(|later| uses_id(later, made))));
    let is_ambiguous = |one: &&Exchange| {
        used.iter()
            .any(|other| is_set_up(one) && other.seen.id == one.seen.id && other.purpose != one.purpose)
    };
    !exchanges().any(|it| was_cut(&it.request.body)) && !used.iter().any(is_ambiguous)
}

/// The paragraphs of `helpers.sh` that the steps need. Each calls only those above it.
fn helpers(steps: &str) -> String {
    let (mut code, mut needed) = (steps.to_owned(), Vec::new());
    for paragraph in Vec::from_iter(include_str!("helpers.sh").split("\n\n").skip(1)).into_iter().rev() {
        let is_called =
            |name| code.split(|it: char| !it.is_alphanumeric() && it != '_').any(|word| word == name);
        if paragraph.split_once("() ").is_none_or(|(name, _)| is_called(name)) {
            code += paragraph;
            needed.insert(0, paragraph.trim_end());
        }
    }
    needed.join("\n")
}

fn numbers(requests: &[Numbered]) -> String {
    Vec::from_iter(requests.iter().map(|(number, _)| number.to_string())).join(" ")
}

/// A shell expression for what the jq filter finds in an array of the named answers.
fn answers(filter: &str, names: &str) -> String {
    format!("$(answers {} {names})", quote(filter))
}
