//! Where the API's own contract is not known, only what no idempotent API may do is a breach.

use super::*;

fn any(topic: Topic) -> Terms {
    let status = Statuses {
        in_flight: vec![409, 425],
        changed: vec![422],
        missing_key: vec![400],
        same_on_replay: true,
        ..Statuses::default()
    };
    Terms { status, advisory: vec![New, Keyless], ..stated(&[topic]) }
}

fn other_key(id: &str) -> Line {
    create(Call::to(1), 201, id)
}

fn naming(status: u16, id: &str) -> Line {
    send(status, "").seen(|seen| seen.names = Some(id.to_owned()))
}

#[test]
fn a_replay_must_lead_to_the_first_result() {
    for (replay, expected) in [
        (send(201, "a"), PASS),
        (send(200, "a"), "pass, noting replay wrong-status"),
        (send(201, "c"), "replay second-record"),
        (naming(409, "a"), "pass, noting replay refused"),
        (naming(303, "a"), "pass, noting replay refused"),
        (naming(400, "c"), "replay refused"),
        (send(400, ""), "replay refused"),
        (changed(422, ""), PASS),
        (changed(409, ""), "pass, noting replay refused"),
        (changed(201, "a"), "pass, noting replay wrong-status"),
        (changed(201, "c"), "replay second-record"),
    ] {
        check(&any(Replay), [send(201, "a"), replay, other_key("b")], expected);
    }
}

#[test]
fn a_refusal_may_name_a_record_whose_id_we_were_never_told() {
    let redirect = send(303, "").header("location", "/payouts/7");
    check(&any(Replay), [send(204, ""), redirect.clone()], UNCLEAR);
    check_history(&any(Lost), &after_cut([redirect, control(204, "")]), UNCLEAR);
    let refusal = send(400, "").header("location", "/payouts/7").after(31);
    check(&any(Concurrent), race(&[(204, ""), (400, "")]).into_iter().chain([refusal]), UNCLEAR);
    check(&any(Replay), [send(204, ""), send(400, "")], "replay refused");
}

#[test]
fn a_redirect_to_the_first_record_is_allowed_although_the_suite_lists_other_replays() {
    let mut terms = any(Replay);
    terms.status.replayed = vec![200, 201, 409];
    check(&terms, [send(201, "a"), naming(303, "a"), other_key("b")], "pass, noting replay refused");
    assert_eq!([201, 409].map(|status| terms.status.means_replay(status)), [false, true]);
}

#[test]
fn answers_that_cannot_tell_a_replay_from_a_new_record_need_a_count() {
    for id in ["", "constant"] {
        check(&any(Replay), [send(201, id), send(201, id), other_key(id)], UNCLEAR);
    }
    // The id is the key that we sent.
    check(&any(Replay), [send(201, "key-0"), send(201, "key-0"), other_key("key-1")], UNCLEAR);
}

#[test]
fn a_replay_repeats_the_fields_that_echo_the_request() {
    let echoing =
        |amount| send(201, "a").sent("amount", "12").seen(|seen| seen.echo = field("amount", amount));
    check(&any(Replay), [echoing("12"), echoing("12.00"), other_key("b")], PASS);
    check(&any(Replay), [echoing("12"), echoing("999"), other_key("b")], "replay state-changed");
}

#[test]
fn statuses_that_the_suite_states_are_honoured() {
    let mut terms = any(Replay);
    terms.status.already_made = vec![409];
    check(&terms, [send(201, "a"), send(409, ""), other_key("b")], PASS);
    terms.status = Statuses { created: vec![201], replayed: vec![208], ..any(Replay).status };
    check(&terms, [send(201, "a"), send(208, "a"), other_key("b")], PASS);
    check(&terms, [send(201, "a"), send(208, "c"), other_key("b")], "replay second-record");
}

#[test]
fn a_duplicate_may_be_put_off_while_the_first_request_runs() {
    for status in [409, 400, 423, 202] {
        let then = |retry| race(&[(status, ""), (201, "a")]).into_iter().chain([retry]);
        check(&any(Concurrent), then(send(201, "a")), PASS);
        check(&any(Concurrent), then(send(201, "b")), "concurrent second-record");
        check(&any(Concurrent), then(send(status, "").after(5)), UNCLEAR);
        check(&any(Concurrent), then(send(status, "").after(31)), "concurrent stuck-key");
    }
}

#[test]
fn a_key_is_stuck_after_a_hang_up_only_if_a_plain_create_succeeds() {
    let stuck = |last| after_cut([send(409, ""), send(409, "").after(31), last]);
    check_history(&any(Lost), &stuck(send(201, "a")), PASS);
    check_history(&any(Lost), &stuck(control(201, "c")), "lost stuck-key");
    check_history(&any(Lost), &stuck(control(409, "")), UNCLEAR);
}

#[test]
fn a_missing_key_is_a_note_at_most() {
    let keyless = |status, id| [create(Call::to(0).key(Key::Absent), status, id)];
    check(&any(Keyless), keyless(400, ""), PASS);
    check(&any(Keyless), keyless(201, "a"), "pass, noting keyless wrong-status");
    check(&any(Keyless), keyless(500, ""), UNCLEAR);
}

#[test]
fn an_action_that_happens_once_may_refuse_a_repeat_but_not_change_its_mind() {
    let terms = Terms { once: true, status: Statuses::default(), ..stated(&[Replay]) };
    check(&terms, [send(200, "a"), send(409, ""), send(409, "")], PASS);
    check(&terms, [send(200, "a"), send(200, "b")], "replay second-record");
    check(&terms, [send(200, "a"), send(409, ""), send(200, "a")], "replay missing-effect");
}

#[test]
fn an_action_that_happens_once_may_decline_a_repeat_with_a_failed_record() {
    let terms = Terms { once: true, status: Statuses::default(), ..stated(&[Replay]) };
    check(&terms, [send(201, "a"), send(201, "b").seen(|seen| seen.void = true)], PASS);
}

#[test]
fn an_action_without_a_body_may_have_been_carried_out_on_half_a_request() {
    let terms = Terms { once: true, status: Statuses::default(), ..stated(&[Lost]) };
    for (body, refusal, expected) in [
        ("", "already done", PASS),
        ("", "in progress", "lost refused"),
        (r#"{"a":1}"#, "already done", "lost refused"),
    ] {
        let (mut half, mut refused) = (cut(CutPoint::MidBody), send(404, ""));
        half.exchange.request.body = body.to_owned();
        refused.exchange.outcome =
            Outcome::Answered(Answer { status: 404, body: refusal.to_owned(), ..Answer::default() });
        check(&terms, [half, refused, control(200, "c")], expected);
    }
}
