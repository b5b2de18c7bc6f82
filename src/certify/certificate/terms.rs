//! How the terms that a case was judged by are weaker than those that the verifier chose. Stricter ones are fine.

use crate::model::{Compare, Conduct, Delivery, Source, Statuses, Terms};

pub fn of_server(judged: &Terms, chosen: &Terms) -> Vec<String> {
    let mut found = of_statuses(&judged.status, &chosen.status);
    for (topic, clause) in &chosen.clauses {
        if judged.clauses.get(topic) != Some(clause) {
            found.push(format!("{clause} is left out"));
        } else if judged.advisory.contains(topic) && !chosen.advisory.contains(topic) {
            found.push(format!("{clause} is only advisory"));
        } else if chosen.checks.contains(topic) && !judged.checks.contains(topic) {
            found.push(format!("{clause} is not checked"));
        }
    }
    // A command and a provider both count every effect, so either stands in for the other.
    let has_counter = judged.sources.iter().any(|source| source.is_counter());
    let is_counted =
        |source: &Source| judged.sources.contains(source) || (source.is_counter() && has_counter);
    for source in chosen.sources.iter().filter(|source| !is_counted(source)) {
        found.push(format!("the {} is not counted", format!("{source:?}").to_lowercase()));
    }
    let others = [
        (judged.once != chosen.once, "`once` is changed"),
        (judged.key_in_path && !chosen.key_in_path, "another payload under a known key may be an update"),
        (judged.unique_data && !chosen.unique_data, "a second record with the same data may be refused"),
        (chosen.expires && !judged.expires, "the validity period is not checked"),
        (
            chosen.compare == Compare::Answer && judged.compare == Compare::Id,
            "only ids are compared, not whole answers",
        ),
    ];
    found.extend(others.into_iter().filter(|(is_weaker, _)| *is_weaker).map(|(_, what)| what.to_owned()));
    found
}

fn of_statuses(judged: &Statuses, chosen: &Statuses) -> Vec<String> {
    type Allows = fn(&Statuses, u16) -> bool;
    let situations: [(&str, Allows); 3] = [
        ("a new record", Statuses::is_created),
        ("a replay", Statuses::is_replayed),
        ("a duplicate of a running request", Statuses::is_in_flight),
    ];
    let mut found = Vec::new();
    for (situation, allows) in situations {
        let more: Vec<_> =
            (100..600).filter(|status| allows(judged, *status) && !allows(chosen, *status)).collect();
        if !more.is_empty() {
            found.push(format!("{situation} may also get {}", crate::report::some_of(more, 3).join(", ")));
        }
    }
    // With such a list, whatever else the server does is only a note.
    if chosen.changed.is_empty() && !judged.changed.is_empty() {
        found.push("a replay with another payload may be refused".to_owned());
    }
    if chosen.missing_key.is_empty() && !judged.missing_key.is_empty() {
        found.push("a request without a key may be refused".to_owned());
    }
    found
}

pub fn of_client(played: &Conduct, chosen: &Conduct) -> Vec<String> {
    let left_out = played.left_out.iter().filter(|clause| chosen.asks_for(clause));
    let mut found: Vec<_> = left_out.map(|clause| format!("{clause} is left out")).collect();
    let task = |it: &Conduct| {
        (it.parties, it.transfers, it.aim.clone(), it.aim_is_party, it.aim_is_given, it.disturbance)
    };
    if played.parties != chosen.parties {
        found.push(format!("the client was asked for {} parties, not {}", played.parties, chosen.parties));
    } else if task(played) != task(chosen) {
        found.push("the client had another task, or met another failure".to_owned());
    }
    let (seconds, usual) = (played.limit_ms as f64 / 1e3, chosen.limit_ms / 1000);
    if played.limit_ms < chosen.limit_ms {
        // A short hold is as good as a long one for a client that timed out within it.
        if played.requests.iter().any(|request| request.delivery == Delivery::HeldToTheEnd) {
            found.push(format!(
                "--hold was {seconds} s, not {usual} s, and ended before the client's timeout"
            ));
        } else if played.has_outage() {
            found.push(format!("--outage was {seconds} s, not {usual} s"));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Topic;

    fn chosen() -> Terms {
        Terms {
            checks: vec![Topic::Replay, Topic::Effect],
            status: Statuses { created: vec![201, 202], replayed: vec![200], ..Statuses::default() },
            clauses: [(Topic::Replay, "replay".to_owned()), (Topic::Effect, "once".to_owned())].into(),
            sources: vec![Source::Total, Source::List],
            ..Terms::default()
        }
    }

    #[test]
    fn weaker_terms_are_named_and_stricter_ones_are_not() {
        type Edit = fn(&mut Terms);
        let cases: [(Edit, &str); 13] = [
            (|_| {}, ""),
            (|it| it.status.created = vec![202], ""),
            (|it| it.checks.push(Topic::Lost), ""),
            (|it| it.sources.push(Source::Command), ""),
            (|it| it.sources = vec![Source::List, Source::Command], "the total is not counted"),
            (|it| it.advisory = vec![Topic::Effect], "once is only advisory"),
            (|it| it.checks.truncate(1), "once is not checked"),
            (|it| it.clauses.truncate(1), "once is left out"),
            (|it| it.status.replayed.push(202), "a replay may also get 202"),
            (|it| it.status.already_made = vec![409], "a replay may also get 409"),
            (|it| it.status.created.clear(), "a new record may also get 200, 203, 204, and 95 more"),
            (|it| it.status.in_flight_noted = vec![500], "a duplicate of a running request may also get 500"),
            (|it| it.status.changed = vec![422], "a replay with another payload may be refused"),
        ];
        for (edit, named) in cases {
            let mut judged = chosen();
            edit(&mut judged);
            assert_eq!(of_server(&judged, &chosen()).join("; "), named);
        }
    }
}
