//! A record's state: after replays, reads and deactivations, and its expiry.

use super::*;
use crate::model::Readiness;

fn time(second: u32) -> String {
    format!("2026-06-01T10:{:02}:{:02}.000Z", second / 60, second % 60)
}

#[test]
fn a_replay_leaves_the_record_as_it_was() {
    let (terms, made) = (stated(&[Replay]), || send(202, "a").shows("name", "Ana"));
    let replay = |name| changed(200, "a").sent("name", "Bo").shows("name", name);
    check(&terms, [made(), replay("Ana"), read(0, 200).shows("name", "Ana")], PASS);
    check(&terms, [made(), replay("Bo")], "replay state-changed");
    check(&terms, [made(), replay("Ana"), read(0, 200).shows("name", "Bo")], "replay state-changed");
}

#[test]
fn a_timestamp_may_move_only_if_it_moves_on_untouched_records_too() {
    let touched = |line: Line, second| line.shows("updatedAt", &time(second));
    let moved = || [touched(send(202, "a"), 0), touched(send(200, "a"), 2).after(2)];
    let beside = |second| {
        moved().into_iter().chain([touched(control(202, "c"), 10), touched(read(9, 200), second).after(4)])
    };
    check(&stated(&[Replay]), moved(), UNCLEAR);
    check(&stated(&[Replay]), beside(10), "replay state-changed");
    check(&stated(&[Replay]), beside(11), PASS);
}

#[test]
fn whole_seconds_must_move_by_two_and_do_so_again() {
    let touched = |line: Line, second| line.shows("updatedAt", &time(second).replace(".000", ""));
    let moved_to = |second| {
        let judged =
            [touched(send(202, "a"), 0), touched(read(0, 200), 0).after(2), touched(send(200, "a"), second)];
        judged.into_iter().chain([touched(control(202, "c"), 10), touched(read(9, 200), 10).after(4)])
    };
    check(&stated(&[Replay]), moved_to(1), PASS);
    check(&stated(&[Replay]), moved_to(2), UNCLEAR);
    for (second, expected) in [(20, PASS), (22, "replay state-changed")] {
        let again = |status, second| touched(create(Call::to(1), status, "b"), second);
        let round = [again(202, 20).at(1, 0), again(200, second).after(2).at(1, 2)];
        check(&stated(&[Replay]), moved_to(2).chain(round), expected);
    }
}

#[test]
fn a_replay_does_not_start_an_approval_again() {
    let status = |value: &str| {
        let readiness = Readiness { value: value.to_owned(), is_ready: value == "Approved" };
        line(Purpose::ReadReady { record: 0 }, 200).seen(|seen| seen.readiness = Some(readiness))
    };
    let then = |last| [send(202, "a"), status("Approved"), send(200, "a"), last];
    check(&stated(&[Replay]), then(status("Approved")), PASS);
    check(&stated(&[Replay]), then(status("Pending").after(31)), "replay state-changed");
}

#[test]
fn a_read_may_trail_for_the_watch_and_changes_nothing() {
    let named = |name| read(0, 200).shows("name", name);
    for (reads, expected) in [
        (vec![named("Ana"), named("Ana")], PASS),
        (vec![read(0, 404).at(0, 1), named("Ana").after(20).at(0, 1), named("Ana")], PASS),
        (vec![named("Ana"), named("Bo")], "read state-changed"),
        (vec![named("Ana"), read(0, 404).after(31)], "read missing-record"),
        (vec![named("Ana"), read(0, 404).after(5)], UNCLEAR),
        (vec![named("Ana"), read(0, 500)], UNCLEAR),
    ] {
        check(&stated(&[Read]), [send(202, "a")].into_iter().chain(reads), expected);
    }
}

fn delete(status: u16, active: Option<bool>) -> Line {
    line(Purpose::Deactivate { record: 0 }, status).seen(|seen| seen.active = active)
}

fn inactive() -> Line {
    delete(200, Some(false))
}

#[test]
fn a_further_deactivation_returns_the_inactive_record() {
    for (calls, expected) in [
        ([inactive(), inactive()], PASS),
        ([inactive(), delete(404, None)], "repeat refused"),
        ([inactive(), delete(200, Some(true))], "repeat still-active"),
        ([inactive(), delete(204, None)], "repeat empty-answer"),
        ([inactive().shows("name", "Ana"), inactive().shows("name", "")], "repeat state-changed"),
        ([delete(404, None), delete(404, None)], UNCLEAR),
        ([inactive().in_burst(0), delete(200, Some(true)).in_burst(0)], PASS),
        ([inactive().in_burst(0), delete(409, None).in_burst(0)], "repeat refused"),
    ] {
        check(&stated(&[Repeat]), calls, expected);
    }
}

#[test]
fn a_deactivation_must_show_by_the_end_of_the_watch() {
    let back = |active| read(0, 200).seen(|seen| seen.active = Some(active)).at(0, 1);
    for (last, expected) in [
        (back(false).after(20), PASS),
        (back(true).after(20), UNCLEAR),
        (back(true).after(31), "deactivate still-active"),
        (read(0, 404).at(0, 1).after(31), "deactivate missing-record"),
    ] {
        check(&stated(&[Deactivate]), [inactive(), back(true), last], expected);
    }
}

#[test]
fn each_quote_has_an_id_and_a_validity_period_of_its_own() {
    let terms = Terms { expires: true, status: Statuses::default(), ..stated(&[Fresh]) };
    let quote = |record, id, expires| {
        let call = Call { late: record > 0, ..Call::to(record).key(Key::Absent) };
        create(call, 200, id).seen(|seen| seen.expires = Some(time(expires))).after(2)
    };
    for (second, expected) in [
        (quote(1, "b", 122), PASS),
        (quote(1, "a", 122), "fresh merged-records"),
        (quote(1, "b", 120), "fresh wrong-expiry"),
        (quote(1, "b", 122).seen(|seen| seen.issued = Some(time(130))), "fresh wrong-expiry"),
        (quote(1, "b", 122).header("Date", "Mon, 01 Jun 2026 10:00:02 GMT"), PASS),
        (quote(1, "b", 122).header("Date", "Mon, 01 Jun 2026 10:05:00 GMT"), "fresh wrong-expiry"),
    ] {
        check(&terms, [quote(0, "a", 120), second], expected);
    }
}
