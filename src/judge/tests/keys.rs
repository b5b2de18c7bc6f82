//! Creates under a contract that states its statuses.

use super::*;

#[test]
fn a_replay_returns_the_first_record() {
    for (replay, expected) in [
        (send(200, "a"), PASS),
        (changed(200, "a"), PASS),
        (send(200, "b"), "replay second-record"),
        (changed(202, "b"), "replay second-record"),
        (send(202, "a"), "replay wrong-status"),
        (send(200, ""), "replay empty-answer"),
        (send(409, ""), "replay refused"),
        (changed(422, ""), "replay refused"),
        (create(Call::to(0).body(Body::Malformed), 400, ""), "pass, noting replay refused"),
        (send(401, ""), UNCLEAR),
        (send(429, ""), UNCLEAR),
        (send(503, ""), UNCLEAR),
    ] {
        check(&stated(&[Replay]), [send(202, "a"), replay], expected);
    }
    check(&stated(&[Replay]), [send(202, "a"), send(429, ""), send(200, "a")], PASS);
}

#[test]
fn already_made_is_a_lawful_first_answer_only_after_an_unheard_attempt() {
    check(&stated(&[Replay]), [send(502, ""), send(200, "a"), send(200, "a")], PASS);
    check(&stated(&[Replay]), [send(200, "a"), send(200, "a")], "new wrong-status");
    check(&stated(&[Replay]), [send(429, ""), send(200, "a"), send(200, "a")], "new wrong-status");
}

#[test]
fn an_unused_key_makes_a_new_record() {
    for (topic, key, status, id, expected) in [
        (New, Key::LastDiffers(0), 202, "b", PASS),
        (New, Key::LastDiffers(0), 200, "a", "new merged-records"),
        (New, Key::Fresh, 202, "a", "new merged-records"),
        (New, Key::UpperCased(0), 200, "a", "pass, noting new merged-records"),
        (New, Key::FreeForm, 400, "", "pass, noting new refused"),
        (Keyless, Key::Absent, 202, "b", PASS),
        (Keyless, Key::Absent, 200, "a", "keyless merged-records"),
        (Header, Key::Fresh, 202, "a", "header merged-records"),
    ] {
        check(&stated(&[topic]), [send(202, "a"), create(Call::to(1).key(key), status, id)], expected);
    }
}

#[test]
fn a_refusal_is_a_breach_only_if_a_plain_create_succeeds() {
    let invalid = || create(Call::to(0).body(Body::Malformed), 400, "");
    check(&stated(&[New]), [invalid(), send(202, "a")], PASS);
    check(&stated(&[New]), [invalid(), send(409, ""), control(202, "c")], "new refused");
    check(&stated(&[New]), [invalid(), send(422, ""), control(422, "")], UNCLEAR);
    check(&stated(&[New]), [invalid(), send(422, "")], UNCLEAR);
    check_history(&stated(&[Lost]), &after_cut([send(422, ""), control(202, "c")]), "lost refused");
    check_history(&stated(&[Lost]), &after_cut([send(422, ""), control(422, "")]), UNCLEAR);
}

#[test]
fn a_burst_has_one_winner_in_any_position() {
    for (answers, expected) in [
        (&[(202, "a"), (200, "a")][..], PASS),
        (&[(200, "a"), (200, "a"), (202, "a")], PASS),
        (&[(202, "a"), (429, ""), (200, "a")], PASS),
        (&[(202, "a"), (202, "b")], "concurrent second-record"),
        (&[(202, "a"), (202, "a")], "concurrent wrong-status"),
        (&[(200, "a"), (200, "a")], "concurrent wrong-status"),
        (&[(409, ""), (202, "a")], "concurrent refused"),
        (&[(202, "a"), (429, ""), (429, "")], UNCLEAR),
    ] {
        check(&stated(&[Concurrent]), race(answers), expected);
    }
}

#[test]
fn a_burst_that_did_not_overlap_proves_nothing() {
    check(&stated(&[Concurrent]), [send(202, "a").in_burst(0), send(200, "a").in_burst(0).after(1)], UNCLEAR);
    check(&stated(&[Concurrent]), [send(202, "a"), send(200, "a")], UNCLEAR);
}

#[test]
fn a_conflict_that_a_retry_resolves_is_a_note_where_the_contract_says_so() {
    let mut terms = stated(&[Concurrent]);
    terms.status.in_flight_noted = vec![409];
    let then = |retry| history(race(&[(202, "a"), (409, "")]).into_iter().chain([retry]));
    check_history(&terms, &then(send(200, "a")), "pass, noting concurrent refused");
    check_history(&terms, &then(send(409, "").after(31)), "concurrent stuck-key");
    assert_eq!(judge(&terms, &then(send(200, "a"))).strict().verdict, Verdict::Fail);
}

#[test]
fn a_burst_is_followed_up_with_each_payload_that_may_hold_the_key() {
    for (copies, expected) in [
        ([send(202, "a"), send(200, "a"), changed(504, "")], vec![]),
        ([send(409, ""), send(409, ""), changed(202, "a")], vec![2]),
        ([send(422, ""), send(422, ""), changed(504, "")], vec![2]),
        ([send(504, ""), send(504, ""), changed(504, "")], vec![0, 2]),
        ([send(409, ""), send(409, ""), changed(409, "")], vec![0]),
    ] {
        let mut terms = stated(&[Concurrent]);
        terms.status.in_flight = vec![409];
        let lines = [control(202, "c")].into_iter().chain(copies.map(|copy| copy.in_burst(0)));
        assert_eq!(crate::judge::next::copies_to_retry(&terms, &history(lines), 0), expected);
    }
}

#[test]
fn a_cut_counts_only_if_it_reached_the_application() {
    for (retries, expected) in [
        ([send(200, "a"), send(200, "a")], PASS),
        ([send(202, "a"), send(200, "a")], UNCLEAR),
        ([send(200, "a"), send(202, "b")], "lost second-record"),
    ] {
        check_history(&stated(&[Lost]), &after_cut(retries), expected);
    }
    // The retry that failed may be what made the record.
    check_history(&stated(&[Lost]), &after_cut([send(504, ""), send(200, "a"), send(200, "a")]), UNCLEAR);
}

#[test]
fn a_cut_that_was_throttled_and_sent_again_is_judged_by_its_second_try() {
    let meant_to_cut = |status, id| send(status, id).attempt(|it| it.linger_us = Some(0));
    for (second_try, retry, expected) in [
        (cut(CutPoint::AfterLastByte), send(200, "a"), PASS),
        (cut(CutPoint::AfterLastByte), send(202, "a"), UNCLEAR),
        (meant_to_cut(202, "a"), send(200, "a"), PASS),
    ] {
        let lines = [meant_to_cut(429, ""), second_try, retry, send(200, "a")];
        let history = History { exchanges: history(lines).exchanges, ..after_cut([]) };
        check_history(&stated(&[Lost]), &history, expected);
    }
}

#[test]
fn a_retry_that_was_told_new_after_a_cut_is_sent_once_more_unless_later_steps_do_that() {
    let unproven = |status, best| {
        crate::judge::next::unproven_cuts(&stated(&[Lost]), &after_cut([send(status, "a")]), &[0], best)
    };
    assert_eq!([unproven(202, 1), unproven(202, 0), unproven(200, 1)], [vec![0], vec![], vec![]]);
}

#[test]
fn a_keys_scope_is_the_tenant() {
    let ours = || send(202, "a").sent("name", "Ana").shows("name", "Ana");
    let theirs =
        |status, id| create(Call::to(1).key(Key::SameAs(0)).other_tenant(), status, id).sent("name", "Bo");
    for (second, expected) in [
        (theirs(202, "b").shows("name", "Bo"), PASS),
        (theirs(202, "b").shows("name", "Ana"), "tenant tenant-leak"),
        (theirs(200, "a").shows("name", "Ana"), "tenant merged-records, tenant tenant-leak"),
        (create(Call::to(0).body(Body::OtherParties), 202, "b"), "tenant second-record"),
    ] {
        check(&stated(&[Tenant]), [ours(), second], expected);
    }
    check(&stated(&[Tenant]), [ours(), theirs(409, ""), control(202, "c")], "tenant refused");
}

#[test]
fn a_value_that_both_tenants_sent_is_no_leak_whichever_copy_made_the_record() {
    let terms = stated(&[Replay]);
    let theirs = || create(Call::to(1).other_tenant(), 202, "b").sent("city", "Lima").sent("name", "Bo");
    let plain = |status, id| send(status, id).sent("city", "Lima").sent("name", "Ana").in_burst(0);
    let renamed = |status, id| changed(status, id).sent("name", "Bo").in_burst(0);
    check(
        &terms,
        [theirs(), plain(200, "a").shows("city", "Lima"), renamed(202, "a").shows("city", "Lima")],
        PASS,
    );
    let leaking = |status| plain(status, "a").shows("name", "Bo");
    check(&terms, [theirs(), leaking(202), leaking(200)], "tenant tenant-leak");
    check(&terms, [theirs(), changed(202, "a").sent("name", "Cy").shows("city", "Lima")], PASS);
}
