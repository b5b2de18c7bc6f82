//! A failure as a shell script of curl commands, which shows the fault again without retrysafe.

mod filters;
mod fresh;
mod quote;
mod variables;

use std::fmt::Write;

use indexmap::IndexSet;
use percent_encoding::utf8_percent_encode;

use super::text::line;
use crate::model::{CaseReport, CutPoint, Exchange, History, Outcome, Purpose, Run, URL_RESERVED, Verdict};
use quote::quote;
pub use quote::quote_if_needed;
use variables::Variables;

/// How every script starts. Only files that start so are ever removed as stale.
pub const SIGNATURE: &str = "#!/bin/sh\n# Written by retrysafe.";

/// Shorter gaps are the ordinary time between two requests, which starting curl takes anyway.
const SHORTEST_WAIT_US: u64 = 100_000;

/// A longer gap that the case did not ask for was spent on other cases, or on the run's pace.
const LONGEST_IDLE_US: u64 = 1_000_000;

/// curl sets these itself.
const OWN_HEADERS: [&str; 3] = ["host", "content-length", "accept-encoding"];

type Numbered<'a> = (usize, &'a Exchange);

struct Script<'a> {
    run: &'a Run,
    history: &'a History,
    counted: &'a [crate::model::Counted],
    variables: Variables,
    /// The groups of headers that requests share, as shell words.
    header_files: IndexSet<String>,
    steps: String,
}

/// A client's fault cannot be shown without the client, so only a server's failure has a script.
pub fn has_script(case: &CaseReport) -> bool {
    let is_clients = |exchange: &Exchange| matches!(exchange.purpose, Purpose::Client { .. });
    let exchanges = &case.history.exchanges;
    // curl cannot make a fault behind the API.
    case.judgement.verdict == Verdict::Fail
        && case.history.backend.is_none()
        && !exchanges.is_empty()
        && !exchanges.iter().any(is_clients)
}

pub fn script(case: &CaseReport, run: &Run) -> Option<String> {
    has_script(case).then(|| {
        let history = &case.history;
        let mut fresh = fresh::keys(history);
        fresh.extend(fresh::identities(history, &run.tag));
        let bound = fresh.iter().map(|fresh| (fresh.recorded.clone(), fresh.variable.clone())).collect();
        let variables = Variables { bound, ..Variables::default() };
        let mut script =
            Script { run, history, counted: &case.judgement.counted, variables, header_files: IndexSet::new(), steps: String::new() };
        script.replay();

        let mut lines = vec![preamble(case)];
        lines.extend(script.variables.credentials.iter().map(|name| format!(": \"${{{name}:?is not set. After a demo, start retrysafe sandbox with the same --fault; it prints this}}\"")));
        lines.extend((1..).zip(&script.variables.bases).map(|(place, base): (usize, _)| {
            format!("base{place}=${{RETRYSAFE_BASE_URL:-{}}}; base{place}=${{base{place}%/}}", quote(base))
        }));
        lines.push(include_str!("prelude.sh").replacen("# shellcheck shell=sh", "", 1));
        lines.extend(fresh.into_iter().map(|fresh| fresh.assignment));
        let files = (1..).zip(&script.header_files);
        lines.extend(
            files.map(|(place, words): (usize, _)| {
                format!("printf '%s\\n' {words} >\"$work/headers{place}\"")
            }),
        );
        lines.push(script.steps);
        lines.extend(case.judgement.breaches.first().map(|breach| {
            let say = |label, text| format!("say {}", quote(&format!("{label}: {}", line(text, 400))));
            format!("echo\n{}\n{}\n", say("Expected", &breach.expected), say("In the report", &breach.actual))
        }));
        lines.join("\n")
    })
}

fn preamble(case: &CaseReport) -> String {
    format!(
        "{SIGNATURE} Repeats the requests of {}
# with fresh keys, and prints what comes back. It makes records and moves money, as the case did.
# It needs curl 7.68 and jq. RETRYSAFE_BASE_URL names another server, and CURL_OPTIONS a file of
# further curl options, such as cert, key and cacert.
command -v curl >/dev/null && command -v jq >/dev/null || {{ echo 'curl and jq are needed' >&2; exit 2; }}",
        line(&case.name, 200)
    )
}

impl Script<'_> {
    fn replay(&mut self) {
        // A request that never left, or was throttled, did nothing.
        let had_effect = |(_, exchange): &Numbered| match &exchange.outcome {
            Outcome::Answered(answer) => answer.status != 429,
            outcome => !matches!(outcome, Outcome::NotSent { .. }),
        };
        let exchanges: Vec<_> = self.history.numbered().filter(had_effect).collect();
        let (mut idle_since, mut has_written) = (None::<u64>, false);
        for group in
            exchanges.chunk_by(|(_, one), (_, other)| one.burst.is_some() && one.burst == other.burst)
        {
            let (number, first) = group[0];
            let gap = idle_since.map_or(0, |since| first.sent_us.saturating_sub(since));
            let is_meant = match &first.purpose {
                Purpose::Create(attempt) => attempt.call.late,
                Purpose::Read { .. } | Purpose::ReadReady { .. } => true,
                purpose => *purpose == Purpose::Witness && has_written,
            };
            if gap >= SHORTEST_WAIT_US {
                let wait = if is_meant { gap } else { gap.min(LONGEST_IDLE_US) };
                let _ = writeln!(self.steps, "\nsleep {:.1}", (wait as f64 / 1e5).ceil() / 10.0);
            }
            let together =
                if group.len() > 1 { format!(", {} times at once", group.len()) } else { String::new() };
            let _ = writeln!(self.steps, "\n# {number}. {}{together}", line(&first.label(), 200));
            self.send(group);
            group.iter().for_each(|exchange| self.show(*exchange));
            group.iter().for_each(|exchange| self.capture(*exchange, group));
            idle_since = group.iter().map(|(_, exchange)| exchange.ended_us).chain(idle_since).max();
            has_written |= matches!(first.purpose, Purpose::Create(_));
        }
    }

    fn send(&mut self, group: &[Numbered]) {
        let options: Vec<_> = group.iter().map(|exchange| self.options(*exchange)).collect();
        let first = group[0].1;
        let burst = first.burst.and_then(|place| self.history.bursts.get(place));
        let command = match burst {
            Some(burst) if burst.staggered => {
                let starts = group.iter().zip(&options).map(|((_, exchange), options)| {
                    let delay = exchange.sent_us.saturating_sub(first.sent_us) as f64 / 1e6;
                    format!("(sleep {delay:.4}; curl {options}) &\n")
                });
                starts.chain(["wait".to_owned()]).collect()
            }
            Some(_) => format!(
                "curl --no-progress-meter --parallel --parallel-immediate \\\n  {}",
                options.join(" \\\n  --next ")
            ),
            None if matches!(first.outcome, Outcome::Cut { .. }) => format!("hang_up curl {}", options[0]),
            None => format!("curl {}", options[0]),
        };
        let _ = writeln!(self.steps, "{command}");
    }

    fn options(&mut self, (number, exchange): Numbered) -> String {
        let request = &exchange.request;
        let url = self.variables.url(&request.url, &self.run.targets).finish();
        let mut options = format!("-K \"$(step {number})\" -X {} --url {url}", quote(&request.method));
        let mut shared = Vec::new();
        for (name, value) in &request.headers {
            if http::HeaderName::try_from(name).is_ok_and(|name| !OWN_HEADERS.contains(&name.as_str())) {
                let word = self.variables.word(&format!("{name}: {value}"));
                // Credentials go by file, where other users of the machine cannot see them.
                if word.has_variable && !value.contains("[secret:") {
                    options += &format!(" -H {}", word.finish());
                } else {
                    shared.push(word.finish());
                }
            }
        }
        if !shared.is_empty() {
            let place = self.header_files.insert_full(shared.join(" \\\n  ")).0 + 1;
            options += &format!(" -H @\"$work/headers{place}\"");
        }
        if exchange.outcome == (Outcome::Cut { at: CutPoint::MidBody }) {
            // Promising more than is sent leaves the server waiting in mid-body.
            let whole = self.variables.word(&request.body).finish();
            let half = format!("\"$(printf %s {whole} | head -c {})\"", request.body.len() / 2);
            options += &format!(" -H 'content-length: {}' \\\n  --data-raw {half}", request.body.len());
        } else if !request.body.is_empty() {
            options += &format!(" \\\n  --data-raw {}", self.variables.word(&request.body).finish());
        }
        options
    }

    fn show(&mut self, (number, exchange): Numbered) {
        let recorded = match &exchange.outcome {
            Outcome::Answered(answer) => answer.status.to_string(),
            outcome => line(&outcome.summary(), 80),
        };
        let words = [line(&exchange.label(), 200), recorded].into_iter().chain(filters::facts(
            exchange,
            self.history,
            self.counted,
        ));
        let _ = writeln!(
            self.steps,
            "show {number} {}",
            words.map(|word| quote(&word)).collect::<Vec<_>>().join(" ")
        );

        let record =
            |exchange: &Exchange| super::difference::subject(exchange).filter(|_| exchange.succeeded());
        let Some((own, _)) = record(exchange).filter(|_| exchange.burst.is_none()) else { return };
        let earlier = self.history.numbered().take(number - 1);
        if let Some((earlier, _)) =
            earlier.filter(|(_, other)| record(other).is_some_and(|its| its.0 == own)).last()
        {
            let _ = writeln!(self.steps, "changes {earlier} {number}");
        }
    }

    /// Keeps an id that this answer gave, if a later request uses it.
    fn capture(&mut self, (number, exchange): Numbered, group: &[Numbered]) {
        let Some(id) =
            exchange.seen.id.as_ref().filter(|id| !id.is_empty() && exchange.request.method != "GET")
        else {
            return;
        };
        let Some(filter) = filters::id(exchange, self.history) else { return };
        let alike = group.iter().filter(|(_, other)| other.seen.id.as_ref() == Some(id));
        let answers = alike.map(|(number, _)| number.to_string()).collect::<Vec<_>>().join(" ");
        let in_a_url = utf8_percent_encode(id, URL_RESERVED).to_string();
        for (spelling, suffix, encoding) in [(id.clone(), "", ""), (in_a_url, "_in_url", " | values | @uri")]
        {
            let mut later = self.history.exchanges[number..].iter().map(|later| &later.request);
            let is_used =
                later.any(|request| request.url.contains(&spelling) || request.body.contains(&spelling));
            if is_used && !self.variables.bound.contains_key(&spelling) {
                let (variable, filter) =
                    (format!("id{number}{suffix}"), quote(&format!("{filter}{encoding}")));
                let or_else =
                    if matches!(exchange.purpose, Purpose::SetUp { .. }) { " || exit 3" } else { "" };
                let _ = writeln!(self.steps, "{variable}=$(take {filter} {answers}){or_else}");
                self.variables.bound.insert(spelling, variable);
            }
        }
    }
}
