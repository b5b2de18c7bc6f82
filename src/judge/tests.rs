//! Short histories for the judge: for each kind of evidence one that passes, one that fails, and one that shows too little.

use rust_decimal::Decimal;

use super::judge;
use crate::model::Verdict::{Fail, Inconclusive, Pass};
use crate::model::*;

fn money(text: &str) -> Decimal {
    text.parse().unwrap()
}

fn exchange(purpose: Purpose, status: u16, seen: Seen) -> Exchange {
    let outcome = Outcome::Answered(Answer { status, ..Answer::default() });
    Exchange { purpose, request: Request::default(), sent_us: 0, ended_us: 0, outcome, burst: None, seen }
}

/// A create of 1.37 with a fee of 0.25. An empty id stands for none.
fn create(call: Call, status: u16, id: &str) -> Exchange {
    let worth = Worth { net: Some(money("1.37")), gross: Some(money("1.62")) };
    let seen = Seen { id: (!id.is_empty()).then(|| id.to_owned()), worth, ..Seen::default() };
    exchange(Purpose::Create(Attempt { call, amount: worth.net, ..Attempt::default() }), status, seen)
}

fn first(status: u16, id: &str) -> Exchange {
    create(Call::to(0), status, id)
}

fn control(status: u16, id: &str) -> Exchange {
    create(Call { control: true, ..Call::to(9) }, status, id)
}

fn history(exchanges: impl IntoIterator<Item = Exchange>) -> History {
    History { exchanges: exchanges.into_iter().collect(), ..History::default() }
}

fn judged(checks: &[Topic], history: &History) -> Judgement {
    let status = Statuses {
        created: vec![202],
        replayed: vec![200],
        in_flight_noted: vec![409],
        ..Statuses::default()
    };
    let clauses = checks.iter().map(|topic| (*topic, format!("{topic:?}"))).collect();
    judge(&Terms { checks: checks.to_vec(), status, clauses, ..Terms::default() }, history)
}

fn verdict(topic: Topic, exchanges: impl IntoIterator<Item = Exchange>) -> Verdict {
    judged(&[topic], &history(exchanges)).verdict
}

#[test]
fn a_replay_must_return_the_first_record() {
    assert_eq!(verdict(Topic::Replay, [first(202, "a"), first(200, "a")]), Pass);
    for (status, id) in [(200, "b"), (202, "a"), (200, ""), (409, ""), (500, "")] {
        assert_eq!(verdict(Topic::Replay, [first(202, "a"), first(status, id)]), Fail, "{status} {id}");
    }
    for status in [401, 429, 503] {
        assert_eq!(verdict(Topic::Replay, [first(202, "a"), first(status, "")]), Inconclusive, "{status}");
    }
    assert_eq!(verdict(Topic::Replay, []), Inconclusive);
}

#[test]
fn already_made_is_a_lawful_first_answer_only_after_an_unheard_attempt() {
    assert_eq!(verdict(Topic::Replay, [first(502, ""), first(200, "a"), first(200, "a")]), Pass);
    assert_eq!(verdict(Topic::Replay, [first(200, "a"), first(200, "a")]), Fail);
}

#[test]
fn a_refused_retry_is_a_breach_only_if_a_plain_create_succeeds() {
    let cut = || Exchange { outcome: Outcome::Cut { at: CutPoint::AfterLastByte }, ..first(0, "") };
    assert_eq!(verdict(Topic::Lost, [cut(), first(422, ""), control(202, "c")]), Fail);
    assert_eq!(verdict(Topic::Lost, [cut(), first(422, ""), control(422, "")]), Inconclusive);
}

#[test]
fn a_burst_has_one_winner_in_any_position() {
    let race = |answers: &[(u16, &str)], after: &[Exchange], counts| {
        let copies = answers.iter().map(|(status, id)| Exchange { burst: Some(0), ..first(*status, id) });
        let bursts = vec![Burst { counts, ..Burst::default() }];
        judged(&[Topic::Concurrent], &History { bursts, ..history(copies.chain(after.to_vec())) })
    };
    assert_eq!(race(&[(200, "a"), (202, "a"), (200, "a")], &[], true).verdict, Pass);
    assert_eq!(race(&[(200, "a"), (504, ""), (200, "a")], &[], true).verdict, Pass);
    assert_eq!(race(&[(200, "a"), (202, "a")], &[], false).verdict, Inconclusive);
    for answers in [
        [(202, "a"), (202, "b")],
        [(202, "a"), (202, "a")],
        [(200, "a"), (200, "a")],
        [(500, ""), (202, "a")],
    ] {
        assert_eq!(race(&answers, &[], true).verdict, Fail, "{answers:?}");
    }
    let retried = race(&[(202, "a"), (409, "")], &[first(200, "a")], true);
    assert_eq!((retried.verdict, retried.notes.len(), retried.strict().verdict), (Pass, 1, Fail));
    assert_eq!(race(&[(202, "a"), (409, "")], &[first(409, "")], true).verdict, Fail);
}

#[test]
fn a_deactivation_must_show_once_it_has_settled() {
    let flag = |active| Seen { active: Some(active), ..Seen::default() };
    let delete = |status| {
        exchange(
            Purpose::Deactivate { record: 0 },
            status,
            if status == 200 { flag(false) } else { Seen::default() },
        )
    };
    let read = |settled, active| exchange(Purpose::Read { record: 0, route: 0, settled }, 200, flag(active));
    assert_eq!(
        verdict(Topic::Repeat, [delete(200), delete(200), read(false, true), read(true, false)]),
        Pass
    );
    assert_eq!(verdict(Topic::Repeat, [delete(200), delete(200), read(true, true)]), Fail);
    assert_eq!(verdict(Topic::Repeat, [delete(200), delete(404)]), Fail);
    assert_eq!(verdict(Topic::Repeat, [delete(404), delete(404)]), Inconclusive);
}

/// A create and its replay, after which the total has moved by `moved` and others' rows of `foreign` are listed.
fn witnessed(moved: &str, shared: bool, foreign: &[&str]) -> Verdict {
    let row = |id: &str, ours, net| Row {
        id: id.to_owned(),
        ours,
        worth: Worth { net: Some(money(net)), gross: None },
        void: false,
    };
    let added = [row("a", true, "1.37")]
        .into_iter()
        .chain(foreign.iter().map(|net| row("theirs", false, net)))
        .collect();
    let total = Total { before: money("10.10"), after: money("10.10") + money(moved), ..Total::default() };
    let witness = Witness {
        shared,
        total: Some(Reading::Seen(total)),
        list: Some(Reading::Seen(Listing { before: 0, added })),
        bystander: None,
    };
    judged(
        &[Topic::Replay, Topic::Effect],
        &History { witness: Some(witness), ..history([first(202, "a"), first(200, "a")]) },
    )
    .verdict
}

#[test]
fn the_total_must_move_by_one_payout_with_or_without_its_fee() {
    for (moved, expected) in [
        ("1.37", Pass),
        ("1.62", Pass),
        ("2.74", Fail),
        ("3.24", Fail),
        ("50", Fail),
        ("0", Inconclusive),
        ("1.50", Inconclusive),
    ] {
        assert_eq!(witnessed(moved, false, &[]), expected, "{moved}");
    }
}

#[test]
fn another_callers_payout_is_never_a_breach() {
    assert_eq!(witnessed("2.74", true, &["1.37"]), Pass);
    assert_eq!(witnessed("6.37", true, &["5", "7"]), Pass);
    assert_eq!(witnessed("51.37", true, &[]), Inconclusive);
    assert_eq!(witnessed("7.74", true, &["5"]), Fail);
}

#[test]
fn effects_that_were_not_counted_are_not_a_pass() {
    assert_eq!(
        judged(&[Topic::Replay, Topic::Effect], &history([first(202, "a"), first(200, "a")])).verdict,
        Inconclusive
    );
}
