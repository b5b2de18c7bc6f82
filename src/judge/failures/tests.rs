use super::*;
use crate::judge::causes;
use crate::model::{
    Answer, BackendEvent, BackendStep, Exchange, Fault, Happening, Kind, Outcome, PlainWrite, ProviderCall,
    Purpose, Request, Rise, Trial,
};

const RECOVERY_US: u64 = 60_000_000;
const AIM: Aim = Aim { fault: Fault::Crash, step: 2, in_replay: false };

/// One crash at the provider's step, told in words.
struct Story {
    exploration: Exploration,
    exchanges: Vec<Exchange>,
}

impl Story {
    /// `answers` are those of the first request and its retries: `-` for none, or a status, with `=id` for a
    /// record. `late` moves the clock past the recovery time, and `control` makes the rest controls.
    /// `payouts` has a digit for each call's provider key, `-` for no key, and `x` for a refused call.
    fn new(answers: &str, payouts: &str) -> Self {
        let (mut trial, mut exchanges) = (Trial { aim: AIM, ..Trial::default() }, Vec::new());
        let mut is_control = false;
        for word in answers.split(' ') {
            let (status, id) = word.split_once('=').map_or((word, None), |(status, id)| (status, Some(id)));
            let outcome = match status {
                "late" | "control" => {
                    trial.watched_until_us = RECOVERY_US;
                    is_control = status == "control";
                    continue;
                }
                "-" => Outcome::Unknown { why: "closed".to_owned() },
                _ => Outcome::Answered(Answer { status: status.parse().unwrap(), ..Answer::default() }),
            };
            let mut exchange = Exchange::new(Purpose::Witness, Request::default(), outcome);
            (exchange.sent_us, exchange.seen.id) = (trial.watched_until_us, id.map(str::to_owned));
            exchanges.push(exchange);
            match exchanges.len() {
                1 => trial.requests.push(1),
                number if is_control => trial.controls.push(number),
                number => trial.retries.push(number),
            }
        }
        let route = "POST /payouts".to_owned();
        let call =
            Happening::Call { dependency: "PAYOUTS".to_owned(), name: route.clone(), status: Some(200) };
        trial.events = [call, Happening::Landed].map(|what| BackendEvent { at_us: 0, what }).into();
        trial.provider_calls = Vec::from_iter(payouts.chars().map(|key| ProviderCall {
            at_us: 0,
            route: route.clone(),
            key: key.to_digit(10).map(|digit| digit as usize),
            status: if key == 'x' { 402 } else { 200 },
        }));
        let step = |name: &str| BackendStep { name: name.to_owned(), ..BackendStep::default() };
        let plain = PlainWrite {
            steps: ["INSERT payments", &route, "COMMIT"].map(step).into(),
            has_id: true,
            payouts: [(route, 1)].into(),
            should_pay: true,
            ..PlainWrite::default()
        };
        let exploration = Exploration {
            plain,
            recovery_ms: RECOVERY_US / 1000,
            allows_stored_errors: true,
            planned: vec![AIM],
            trials: vec![trial],
            ..Exploration::default()
        };
        Self { exploration, exchanges }
    }

    fn with(mut self, change: impl FnOnce(&mut Exploration)) -> Self {
        change(&mut self.exploration);
        self
    }

    fn without_provider(self) -> Self {
        self.with(|exploration| {
            exploration.plain.payouts.clear();
            exploration.plain.should_pay = false;
        })
    }

    fn judged(&self) -> Judgement {
        let history = History { exchanges: self.exchanges.clone(), ..History::default() };
        judge(&self.exploration, &history, &Statuses::default())
    }

    fn breach(&self) -> Option<(String, Kind)> {
        self.judged().breaches.first().map(|breach| (breach.clause.clone(), breach.kind))
    }
}

#[test]
fn sound_recoveries_uphold_all_three_clauses() {
    for (answers, payouts) in [
        ("- 200=a", "1"),
        ("- 200=a", "111"),
        ("- 201=a", "x2"),
        ("500 409 503 - 202 200=a", "1"),
        ("202=a 200=a", "-"),
        ("500 500 late 500 control 201=b", ""),
    ] {
        let judgement = Story::new(answers, payouts).judged();
        assert_eq!((judgement.verdict, judgement.upheld.len()), (Verdict::Pass, 3), "{answers}");
    }
}

#[test]
fn each_breach_has_its_clause_and_kind() {
    for (answers, payouts, clause, kind) in [
        ("- 201=a", "12", ONE_EFFECT, Kind::SecondPayout),
        ("- 409", "--", ONE_EFFECT, Kind::SecondPayout),
        ("201=a 201=b", "1", ONE_EFFECT, Kind::SecondRecord),
        ("- 409 late 409", "1", RECOVERS, Kind::StuckKey),
        ("- late 202", "", RECOVERS, Kind::StuckKey),
        ("500 late 500 control 201=b", "1", RECOVERS, Kind::EffectOfRefusal),
        ("202=a late 500 control 201=b", "", RECOVERS, Kind::ServerError),
        ("- late - control 201=b", "", RECOVERS, Kind::ServerError),
        ("500 late 500 control 500 201=b", "", RECOVERS, Kind::ServerError),
        ("- 200=a late", "", COMPLETES, Kind::MissingEffect),
        ("- 200=a late", "x", COMPLETES, Kind::MissingEffect),
    ] {
        assert_eq!(Story::new(answers, payouts).breach(), Some((clause.to_owned(), kind)), "{answers}");
    }
}

#[test]
fn missing_evidence_is_neither_a_pass_nor_a_breach() {
    let sound = || Story::new("- 200=a", "1");
    for story in [
        Story::new("-", "1"),
        Story::new("- 409", "1"),
        Story::new("- 200=a", ""),
        Story::new("- late 500", ""),
        Story::new("500 late 500 control 201=b", "").without_provider(),
        Story::new("- late 500 control 500 500", ""),
        sound().with(|exploration| exploration.trials[0].events.clear()),
        sound().with(|exploration| exploration.planned.push(Aim { step: 3, ..AIM })),
        sound().with(|exploration| exploration.planned.clear()),
        sound().with(|exploration| exploration.trials[0].retries.push(99)),
        sound().with(|exploration| exploration.plain.payouts.clear()),
    ] {
        assert_eq!(story.judged().verdict, Verdict::Inconclusive, "{:?}", story.exploration);
    }
}

#[test]
fn a_breach_says_where_the_fault_fell_and_what_followed() {
    assert_eq!(
        Story::new("- 201=a", "12").judged().breaches[0].actual,
        "killed after step 2 of 3 (POST /payouts answered 200, before COMMIT); \
         the retry paid again under another provider key (2 payouts at POST /payouts, expected 1)"
    );
}

#[test]
fn a_stored_error_is_a_breach_where_the_contract_promises_the_record() {
    let story = Story::new("422 late 422 control 201=b", "").with(|it| it.allows_stored_errors = false);
    assert_eq!(story.breach(), Some((RECOVERS.to_owned(), Kind::Refused)));
}

#[test]
fn an_unpaid_payment_passes_if_it_shows_as_failed_and_is_a_note_if_the_clause_is_advisory() {
    let unpaid = || Story::new("- 200=a late", "");
    assert_eq!(unpaid().with(|it| it.trials[0].shown_unpaid = Some(2)).judged().verdict, Verdict::Pass);
    let advisory = unpaid().with(|it| it.completion_is_advisory = true).judged();
    assert_eq!((advisory.verdict, advisory.notes.len()), (Verdict::Pass, 1));
    assert_eq!(advisory.upheld, [ONE_EFFECT, RECOVERS]);
}

#[test]
fn without_a_provider_only_a_count_shows_the_effects() {
    assert_eq!(Story::new("- 200=a", "").without_provider().judged().upheld, [RECOVERS]);
    for (by, expected) in
        [(0, Some(Kind::MissingEffect)), (10, None), (11, None), (20, Some(Kind::SecondPayout))]
    {
        let rise = Rise { source: Source::Command, ..rise(by) };
        let story =
            Story::new("- 200=a late", "").without_provider().with(|it| it.trials[0].rises.push(rise));
        assert_eq!(story.breach().map(|(_, kind)| kind), expected, "{by}");
    }
}

fn rise(by: i32) -> Rise {
    Rise { source: Source::List, by: by.into(), unit: Decimal::TEN }
}

#[test]
fn a_row_that_shows_late_is_not_taken_for_a_second_record_of_a_later_trial() {
    for (first, second, late, expected) in [
        (0, 20, 0, Verdict::Pass),
        (10, 0, 10, Verdict::Pass),
        (10, 20, 0, Verdict::Fail),
        (0, 20, 10, Verdict::Fail),
    ] {
        let story = Story::new("- 200=a", "").without_provider().with(|it| {
            it.trials =
                [first, second].map(|by| Trial { rises: vec![rise(by)], ..it.trials[0].clone() }).into();
            it.late_rises = vec![rise(late)];
        });
        assert_eq!(story.judged().verdict, expected, "{first} {second} {late}");
    }
}

#[test]
fn a_payout_in_the_watch_is_a_second_one_unless_a_record_was_left_unpaid() {
    for (late, left_unpaid, expected) in
        [("", 0, None), ("x", 0, None), ("11", 1, None), ("1", 0, Some(1)), ("-12", 1, Some(2))]
    {
        let calls = Story::new("-", late).exploration.trials.remove(0).provider_calls;
        let story =
            Story::new("- 200=a", "1").with(|it| (it.late_calls, it.left_unpaid) = (calls, left_unpaid));
        let extra = story.judged().breaches.pop().map(|breach| breach.excess.unwrap().extra);
        assert_eq!(extra, expected.map(Decimal::from), "{late}");
    }
}

#[test]
fn an_unnamed_payout_between_requests_may_be_that_of_a_record_left_unpaid() {
    for (at_us, left_unpaid, expected) in
        [(5, 1, Verdict::Inconclusive), (5, 0, Verdict::Fail), (0, 1, Verdict::Fail)]
    {
        let story = Story::new("- 200=a", "12")
            .with(|it| (it.trials[0].provider_calls[1].at_us, it.left_unpaid) = (at_us, left_unpaid));
        assert_eq!(story.judged().verdict, expected, "{at_us} {left_unpaid}");
    }
}

#[test]
fn a_tap_without_traffic_leaves_the_steps_of_a_payment_untested() {
    for (pays, expected) in [(true, Verdict::Inconclusive), (false, Verdict::Pass)] {
        let story = Story::new("- 200=a", "1")
            .with(|it| (it.silent_taps, it.plain.should_have_effect) = (vec!["DB".to_owned()], pays));
        assert_eq!(story.judged().verdict, expected);
    }
}

#[test]
fn a_second_record_is_the_likely_cause_of_its_payout() {
    for (answers, cause) in [("- 201=a", causes::NEW_PROVIDER_KEY), ("201=a 201=b", causes::KEY_STORED_APART)]
    {
        assert_eq!(Story::new(answers, "12").judged().breaches[0].likely.as_deref(), Some(cause.likely));
    }
}

#[test]
fn a_trial_is_named_in_a_form_that_can_be_typed() {
    for text in ["restart", "crash:3", "cut-before:replay-1"] {
        assert_eq!(text.parse::<Aim>().unwrap().to_string(), text);
    }
    assert!(["crash", "crash:0", "restart:1", "melt:1"].iter().all(|text| text.parse::<Aim>().is_err()));
}
