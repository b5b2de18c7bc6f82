//! A 5xx is a breach only if repeats get it and other requests do not.

use super::*;

const SOUND: Tally = Tally { sent: 200, failed: 0 };
const FLAKY: Tally = Tally { sent: 200, failed: 20 };

fn repeated(rounds: usize, others: Tally, round: impl Fn(usize) -> Vec<Line>) -> History {
    let events = vec![Event { at_us: 0, what: Occurrence::RepeatedAfterError }; rounds - 1];
    History { others, events, ..history((0..rounds).flat_map(round)) }
}

/// One round for each status, which its replay gets. A replay that fails then succeeds.
fn replays(statuses: &[u16], others: Tally) -> History {
    repeated(statuses.len(), others, |round| {
        let answer = |status, step| {
            let id = if status < 300 { round.to_string() } else { String::new() };
            create(Call::to(round), status, &id).at(round, step)
        };
        vec![answer(202, 0), answer(statuses[round], 1), answer(200, 1)]
    })
}

#[test]
fn an_error_on_a_replay_must_recur_and_spare_other_requests() {
    for (statuses, others, expected) in [
        (&[500][..], SOUND, UNCLEAR),
        (&[500, 500], SOUND, "replay server-error"),
        (&[503, 503, 503], SOUND, "replay server-error"),
        (&[503, 200], SOUND, PASS),
        (&[500, 200], FLAKY, PASS),
        (&[500, 500], FLAKY, UNCLEAR),
        (&[500, 500, 200], FLAKY, PASS),
        (&[500; 8], FLAKY, "replay server-error"),
        (&[200, 200, 200, 200, 200, 200, 200, 200, 200, 500], FLAKY, PASS),
        (&[200, 200, 200, 200, 200, 200, 200, 200, 200, 500], SOUND, UNCLEAR),
        (&[500, 200, 200, 200, 200, 200, 200, 200, 200, 500], FLAKY, PASS),
        (&[500, 200, 500, 200, 200, 500, 200, 500, 200, 500], FLAKY, UNCLEAR),
    ] {
        check_history(&stated(&[Replay]), &replays(statuses, others), expected);
    }
}

#[test]
fn a_passing_error_on_the_late_replay_needs_no_further_round() {
    for (status, others, expected) in [(503, SOUND, PASS), (500, FLAKY, PASS), (500, SOUND, UNCLEAR)] {
        let plan = vec![Step::Create(Call::to(0)), Step::LateReplay(Call::to(0))];
        let history = History { plan, steps_done: 2, ..replays(&[status], others) };
        check_history(&stated(&[Replay]), &history, expected);
    }
}

#[test]
fn a_connection_that_is_closed_on_every_replay_is_a_breach() {
    let mut history = replays(&[500; 3], SOUND);
    for exchange in history.exchanges.iter_mut().filter(|exchange| exchange.outcome.is_failure()) {
        exchange.outcome = Outcome::Unknown { why: "closed".into() };
    }
    check_history(&stated(&[Replay]), &history, "replay server-error");
}

#[test]
fn an_error_on_a_first_create_is_retried_and_what_follows_is_judged() {
    check(&stated(&[Replay]), [send(500, ""), send(202, "a"), send(200, "a")], PASS);
    check(&stated(&[Replay]), [send(500, ""), send(202, "a"), send(202, "b")], "replay second-record");
    check(&stated(&[Replay]), [send(500, ""), send(500, ""), send(500, "")], UNCLEAR);
}

#[test]
fn an_error_in_a_race_is_excused_if_a_burst_of_distinct_keys_gets_it_too() {
    let races = |distinct: u16| {
        repeated(4, SOUND, |round| {
            let (id, burst) = (round.to_string(), round + usize::from(round > 0));
            let copy = |status, id| create(Call::to(round), status, id).in_burst(burst).at(round, 0);
            let controls = [control(202, "c"), create(Call::to(8).as_control(), distinct, "d")];
            let controls = controls.into_iter().filter(|_| round == 1).map(|line| line.in_burst(1));
            controls.chain([copy(202, &id), copy(200, &id), copy(503, "")]).collect()
        })
    };
    check_history(&stated(&[Concurrent]), &races(202), "concurrent server-error");
    check_history(&stated(&[Concurrent]), &races(503), PASS);
}
