//! Chooses the requests that lead to a finding, and writes them as curl commands.

use percent_encoding::utf8_percent_encode;

use super::checks::Check;
use super::shell::{Shell, jq_path, occurrences, quote_if_needed};
use super::{Numbered, answers, numbers};
use crate::model::{CutPoint, Exchange, Fact, History, Outcome, Purpose, URL_RESERVED};
use crate::report::text::line;

/// Shorter gaps are the ordinary time between two requests.
const SHORTEST_WAIT_US: u64 = 100_000;

/// curl sets these itself.
const OWN_HEADERS: [&str; 3] = ["host", "content-length", "accept-encoding"];

pub fn is_set_up(exchange: &Exchange) -> bool {
    matches!(exchange.purpose, Purpose::SetUp { .. })
}

/// The requests up to the last of `evidence`, or all if there is none; without polls, controls and unused set-up.
pub fn choose<'a>(history: &'a History, evidence: &[Numbered]) -> Vec<Numbered<'a>> {
    let round = |exchange: &Exchange| exchange.place.map(|place| place.round);
    let mut chosen: Vec<Numbered> = Vec::new();
    for (number, exchange) in (1..history.exchanges.len() + 1).zip(&history.exchanges).rev() {
        let leads_to = |(last, it): &Numbered| {
            (number <= *last && (round(it) == round(exchange) || is_set_up(exchange)))
                || (it.burst.is_some() && it.burst == exchange.burst)
        };
        let is_asked_again = history.exchanges.get(number).is_some_and(|next| {
            (next.place, &next.purpose, &next.request)
                == (exchange.place, &exchange.purpose, &exchange.request)
                && exchange.burst.is_none()
                && !matches!(exchange.outcome, Outcome::Cut { .. })
                && (exchange.request.method == "GET" || !exchange.succeeded())
        });
        let is_control = history.creates().any(|(_, _, attempt)| {
            attempt.call.control && Some(attempt.call.record) == exchange.purpose.record()
        });
        let is_useful = match &exchange.purpose {
            // Reading the list may be what pays.
            Purpose::Witness => {
                exchange.place_of(Fact::Rows).is_some() && evidence.is_empty() && chosen.is_empty()
            }
            Purpose::SetUp { .. } if exchange.request.method == "GET" => exchange.succeeded(),
            Purpose::SetUp { .. } => chosen.iter().any(|(_, later)| uses_id(later, exchange)),
            _ => !is_control && !matches!(exchange.outcome, Outcome::NotSent { .. }),
        };
        let is_in_reach = evidence.is_empty() || evidence.iter().any(leads_to);
        if evidence.iter().any(|it| it.0 == number) || (is_in_reach && is_useful && !is_asked_again) {
            chosen.push((number, exchange));
        }
    }
    chosen.reverse();
    chosen
}

/// Whether the later request names the record that the earlier one made.
pub fn uses_id(later: &Exchange, earlier: &Exchange) -> bool {
    let may_name_it = is_set_up(earlier)
        || (later.purpose.record() == earlier.purpose.record()
            && !matches!(later.purpose, Purpose::Create(_)));
    let Some(id) = earlier.seen.id.as_deref().filter(|_| may_name_it) else { return false };
    let in_url = utf8_percent_encode(id, URL_RESERVED).to_string();
    occurrences(&in_url, &later.request.url).chain(occurrences(id, &later.request.body)).next().is_some()
}

pub struct Writer<'a> {
    pub shell: Shell,
    pub targets: &'a [String],
    /// The headers that the following requests send, as shell words.
    pub headers: String,
}

impl Writer<'_> {
    pub fn write(&mut self, history: &History, requests: &[Numbered], check: &Check) {
        let mut unread: Vec<_> = (1..).zip(&check.readings).collect();
        let (mut done, mut idle_since) = (0, None);
        for group in requests.chunk_by(|(_, one), (_, other)| one.burst.is_some() && one.burst == other.burst)
        {
            let first = group[0].1;
            // A payer's total can be read once the payer is made, and must be before it pays.
            let is_ready = |reading: &Exchange| {
                !is_set_up(first)
                    && !requests[done..].iter().any(|(_, it)| is_set_up(it) && uses_id(reading, it))
            };
            for (index, reading) in unread.extract_if(.., |(_, reading)| is_ready(reading)) {
                self.shell.lines.push("\n# Count before".to_owned());
                self.send(&format!("before{index}"), reading);
            }
            let copies = if group.len() > 1 { format!(", {} at once", group.len()) } else { String::new() };
            self.shell.lines.push(format!("\n# {}{copies}", line(&history.label(group[0].0), 200)));

            // Other gaps were spent on other cases, or on the run's pace.
            let since = match &first.purpose {
                Purpose::Witness => None,
                Purpose::SetUp { .. } if first.request.method != "GET" => None,
                Purpose::SetUp { .. } => requests[..done].last().map(|(_, it)| it.ended_us),
                _ => idle_since,
            };
            let gap = since.map_or(0, |since| first.sent_us.saturating_sub(since));
            let is_retry =
                requests[..done].last().is_some_and(|(_, it)| it.place.is_some() && it.place == first.place);
            let is_meant =
                !matches!(&first.purpose, Purpose::Create(it) if !it.call.late && !it.call.last && !is_retry);
            if is_meant && gap >= SHORTEST_WAIT_US {
                self.shell.lines.push(format!("sleep {:.1}", (gap as f64 / 1e5).ceil() / 10.0));
            }
            match first.burst.and_then(|index| history.bursts.get(index)) {
                Some(burst) => self.send_together(group, burst.staggered),
                None => self.send(&group[0].0.to_string(), first),
            }
            done += group.len();
            if !self.keep_id(group, &requests[done..])
                && group.iter().any(|it| check.must_succeed.contains(&it.0))
            {
                self.shell.lines.push(format!("must_succeed {}", numbers(group)));
            }
            if !is_set_up(first) {
                idle_since = group.iter().map(|(_, it)| it.ended_us).max();
            }
        }
    }

    pub fn send(&mut self, name: &str, exchange: &Exchange) {
        let arguments = self.arguments(exchange);
        let linger_us =
            if let Purpose::Create(attempt) = &exchange.purpose { attempt.linger_us } else { None };
        self.shell.lines.push(match exchange.outcome {
            Outcome::Cut { .. } => {
                format!("hang_up {name} {} {arguments}", linger_us.unwrap_or(0) as f64 / 1e6)
            }
            _ => format!("send {name} {arguments}"),
        });
    }

    fn send_together(&mut self, group: &[Numbered], is_staggered: bool) {
        let mut commands = Vec::new();
        for (number, exchange) in group {
            let arguments = format!("-K \"$(keep {number})\" {}", self.arguments(exchange));
            let delay = exchange.sent_us.saturating_sub(group[0].1.sent_us) as f64 / 1e6;
            commands.push(if is_staggered {
                format!("(sleep {delay:.3}; curl {arguments}) &")
            } else {
                arguments
            });
        }
        if is_staggered {
            self.shell.lines.extend(commands.into_iter().chain(["wait".to_owned()]));
        } else {
            let copies = commands.join(" --next \\\n    ");
            self.shell.lines.push(format!(
                "curl --no-progress-meter --parallel --parallel-immediate \\\n    {copies} || :"
            ));
        }
        self.shell.lines.push(format!("show {}", numbers(group)));
    }

    /// curl's arguments for the request. What they need is set in the lines before.
    fn arguments(&mut self, exchange: &Exchange) -> String {
        let (shell, request) = (&mut self.shell, &exchange.request);
        let written = shell.lines.len();
        for generated in &exchange.generated {
            shell.generate(generated);
        }
        let assignments = shell.lines.split_off(written).join("; ");
        shell.lines.extend((!assignments.is_empty()).then_some(assignments));
        for target in self.targets.iter().map(|target| target.trim_end_matches('/')) {
            if request.url.starts_with(target) && !shell.variables.contains_key(target) {
                let default = shell.word(target);
                let name = shell.bind(target, "base", &format!("${{RETRYSAFE_BASE_URL:-{default}}}"));
                shell.lines.last_mut().into_iter().for_each(|set| *set += &format!("; {name}=${{{name}%/}}"));
            }
        }
        let mut arguments =
            format!("-X {} --url {}", quote_if_needed(&request.method), shell.word(&request.url));

        let mut shared = Vec::new();
        for (name, value) in &request.headers {
            if http::HeaderName::try_from(name).is_ok_and(|name| !OWN_HEADERS.contains(&name.as_str())) {
                let is_own =
                    name == "content-type" || exchange.generated.iter().any(|it| value.contains(&it.value));
                let word = shell.word(&format!("{name}: {value}"));
                if is_own { arguments += &format!(" -H {word}") } else { shared.push(word) }
            }
        }
        // Credentials go by file, where other users of the machine cannot see them.
        let shared = shared.join(" ");
        if self.headers != shared || self.headers.is_empty() {
            shell.lines.push(format!("printf '%s\\n' {shared} >\"$dir/headers\""));
            self.headers = shared;
        }

        if request.body.is_empty() {
            return arguments;
        }
        let word = shell.word(&request.body);
        if is_set_up(exchange) {
            return format!("{arguments} --data-raw {word}");
        }
        // A retry shows that it has the same body by naming the same variable.
        let body = format!("\"${}\"", shell.bind(&request.body, "body", &word));
        if exchange.outcome == (Outcome::Cut { at: CutPoint::MidBody }) {
            // Promising more than is sent leaves the server waiting in mid-body.
            let length = request.body.len();
            return format!(
                "{arguments} -H 'content-length: {length}' --data-raw \"$(printf %s {body} | head -c {})\"",
                length / 2
            );
        }
        format!("{arguments} --data-raw {body}")
    }

    /// Takes the id from the group's answer if a later request uses it, and says whether it did.
    fn keep_id(&mut self, group: &[Numbered], later: &[Numbered]) -> bool {
        let is_used =
            |made: &&Exchange| made.request.method != "GET" && later.iter().any(|(_, it)| uses_id(it, made));
        let Some(made) = group.iter().map(|it| it.1).find(is_used) else { return false };
        let Some((id, place)) = made.seen.id.as_ref().zip(made.place_of(Fact::Id)) else { return false };
        let stem = match &made.purpose {
            Purpose::SetUp { resource }
                if resource.chars().all(|it| it.is_ascii_lowercase() || it == '_') =>
            {
                format!("{resource}_id")
            }
            _ => "id".to_owned(),
        };
        let lines = self.shell.lines.len();
        let name =
            self.shell.bind(id, &stem, &answers(&format!("first | {}", jq_path(place)), &numbers(group)));
        let in_url = utf8_percent_encode(id, URL_RESERVED).to_string();
        self.shell.bind(&in_url, "escaped_id", &format!("$(printf %s \"${name}\" | jq -Rr @uri)"));
        self.shell.lines.len() > lines
    }
}
