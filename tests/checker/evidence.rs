//! What the suites for any API make of answers and counts that are easy to misread.

use axum::http::StatusCode;
use axum::{Json, Router};
use retrysafe::model::Kind;
use serde_json::json;

use crate::payments::{Payments, Store};
use crate::recorder::run_extended;
use crate::support::Server;

const REPLAY: &str = "run --exact idempotency-key::endpoint::replay";

#[test]
fn a_total_without_a_list_or_an_owner_shows_a_second_payout() {
    let total = "money.amount = '12'\nwitness.total = { path = '/total', at = '$.paid' }";
    Payments::start(Store::default()).check(REPLAY, total).run().exits(0);
    let server = Payments::start(Store { replay_pays: true, ..Store::default() });
    assert_eq!(server.check(REPLAY, total).run().exits(1).kinds(), [Kind::SecondPayout]);
}

#[test]
fn stated_statuses_of_any_class_are_honoured() {
    for replayed in [208, 303, 409] {
        let server = Payments::start(Store { replay_status: Some(replayed), ..Store::default() });
        let stated = format!("status.created = [201]\nstatus.replayed = [{replayed}]");
        server.check("run --var list_path=/payments", &stated).run().exits(0);
    }
}

#[test]
fn whole_answers_can_be_compared_beside_a_list() {
    let run = |store| {
        Payments::start(store).check(REPLAY, "compare = 'answer'").var("list_path", "/payments").run()
    };
    run(Store::default()).exits(0);
    run(Store { replay_adds_row: true, ..Store::default() }).exits(1);
}

#[test]
fn a_list_that_says_it_has_more_is_read_to_its_end() {
    for replay_adds_row in [false, true] {
        let server = Payments::start(Store { page_size: Some(1), replay_adds_row, ..Store::default() });
        server.check(REPLAY, "").var("list_path", "/payments").run().exits(replay_adds_row.into());
    }
}

#[test]
fn a_constant_answer_is_no_pass_even_when_whole_answers_are_compared() {
    let server = Server::http(Router::new().fallback(async || Json(json!({ "received": true }))));
    let cli = run_extended(&server.url, "replay", "resources.endpoint.compare = 'answer'");
    cli.var("body", "{}").run().exits(3).says("--count");
}

#[test]
fn the_answer_to_a_request_without_a_key_counts_only_if_keyed_requests_work() {
    let server = Payments::start(Store { keyless_status: Some(500), ..Store::default() });
    let report = server.check("run keyless", "").run().exits(0).report();
    assert_eq!(report.cases[0].judgement.notes[0].kind, Kind::ServerError);

    for status in [StatusCode::INTERNAL_SERVER_ERROR, StatusCode::BAD_REQUEST] {
        let broken = Server::http(Router::new().fallback(async move || status));
        run_extended(&broken.url, "keyless", "").var("body", "{}").run().exits(3);
    }
}
