//! The header-keyed API: its probes, and each design with and without a repeated effect.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::join_all;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use retrysafe::sandbox::{Options, Variation};
use serde_json::{Value, json};

use crate::client::*;
use crate::keyed::{SETTLE, hang_up};

pub const TRANSFERS: &str = "/wallet/transfers";
pub const PAYMENTS: &str = "/wallet/payments";
const BODY: &str = r#"{"amount":12}"#;
/// From `printf '{"amount":12}' | openssl dgst -sha256 -hmac sandbox-wallet-secret`.
const SIGNATURE: &str = "13db0df9d9841fd4dadd0dd71dc21581ddc8fd880578057f3f3de83436c693d8";

/// Returns an error when it sees a breach.
pub async fn probe_transfers(api: Client) -> Result<()> {
    let body = &json!({ "amount": 5, "to": "a" });
    let keyed = api.with_header_key();
    let first = keyed.post(TRANSFERS, body).await;
    let replay = keyed.post(TRANSFERS, &json!({ "to": "a", "amount": 5 })).await;
    ensure!(first.0 == 201 && replay == first, "replay");
    ensure!(keyed.post(TRANSFERS, &json!({})).await.0 == 422, "another payload");
    ensure!(api.post(TRANSFERS, body).await.0 == 400, "no key");
    let keyed = api.with_header_key();
    let burst = join_all([(); 4].map(|()| keyed.post(TRANSFERS, body))).await;
    ensure!(burst.iter().all(|reply| [201, 409].contains(&reply.0)), "{burst:?}");
    for held in [0, 1] {
        let keyed = api.with_header_key();
        hang_up(&keyed, TRANSFERS, body, held).await?;
        // A 409 is lawful for as long as the first request runs.
        if keyed.post(TRANSFERS, body).await.0 == 409 {
            wait(SETTLE).await;
        }
        ensure!(keyed.post(TRANSFERS, body).await.0 == 201, "stuck");
    }
    wait(SETTLE).await;
    let items: Vec<Value> = serde_json::from_value(api.get(TRANSFERS).await.1["items"].take())?;
    ensure!(items.len() == 4 && items[0] == first.1 && api.sandbox.wallet_effects() == 4, "{items:?}");
    Ok(())
}

/// Returns an error when it sees a breach.
pub async fn probe_actions(api: Client) -> Result<()> {
    let payment = async || format!("{PAYMENTS}/{}", api.make(PAYMENTS, &json!({ "amount": 100 })).await);
    let (first, second, sixty) = (payment().await, payment().await, &json!({ "amount": 60 }));
    for expected in [200, 409, 409] {
        let reply = api.post(&format!("{first}/capture"), &json!({})).await;
        ensure!(reply.0 == expected, "a capture got {reply:?}");
    }
    let (keyed, refunds) = (api.with_header_key(), format!("{first}/refunds"));
    let refund = keyed.post(&refunds, sixty).await;
    ensure!(refund.0 == 201 && keyed.post(&refunds, sixty).await == refund, "a keyed replay");
    let refunds = format!("{second}/refunds");
    ensure!(keyed.post(&refunds, sixty).await.0 == 422, "one key on two payments");
    let mut burst = join_all([(); 2].map(|()| api.post(&refunds, sixty))).await;
    burst.sort_by_key(|reply| reply.0);
    ensure!((burst[0].0, burst[1].0) == (201, 422), "{burst:?}");
    ensure!(api.get(&second).await.1["refunded"] == "60" && api.sandbox.wallet_effects() == 3, "effects");
    Ok(())
}

/// An answer in full.
struct Seen {
    status: u16,
    headers: HeaderMap,
    text: String,
}

impl Seen {
    async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, text: response.text().await.unwrap() }
    }

    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    fn json(&self) -> Value {
        self.text.parse().unwrap()
    }
}

fn start(variations: &[Variation], faults: &[&str]) -> Client {
    Client::start(Options {
        variations: variations.into(),
        faults: faults.iter().map(|fault| fault.parse().unwrap()).collect(),
        lag: LAG,
        ..Options::default()
    })
}

async fn send(api: &Client) -> Seen {
    Seen::of(api.request(Method::POST, TRANSFERS).header("x-signature", SIGNATURE).body(BODY)).await
}

#[tokio::test]
async fn under_every_design_only_the_count_shows_a_repeated_effect() {
    let check = async |design: Variation| {
        let mut statuses = HashSet::new();
        for (faults, effects) in [(&[][..], "1\n"), (&["wallet-repeats-effect"], "2\n")] {
            let api = start(&[design], faults).with_header_key();
            let (first, replay) = (send(&api).await, send(&api).await);
            assert!(first.status < 300, "{design}: {}", first.text);
            statuses.insert((first.status, replay.status, replay.text.len()));
            assert_eq!(Seen::of(api.request(Method::GET, "/wallet/effects")).await.text, effects, "{design}");
        }
        assert_eq!(statuses.len(), 1, "{design}: {statuses:?}");
    };
    join_all(Variation::all().into_iter().filter(Variation::is_wallet).map(check)).await;
}

#[tokio::test]
async fn each_design_words_a_replay_in_its_own_way() {
    use Variation::*;
    for (design, status, names_the_first) in [
        (Replay409NamesRecord, 409, true),
        (Replay400NamesRecord, 400, true),
        (Replay303, 303, true),
        (ReplayBare409, 409, false),
        (Replay208, 208, true),
    ] {
        let api = start(&[design], &[]).with_header_key();
        let (made, replay) = (send(&api).await.json(), send(&api).await);
        let is_named = replay.text.contains(id(&made)) || replay.header("location").ends_with(id(&made));
        assert_eq!((replay.status, is_named), (status, names_the_first), "{design}");
    }
}

#[tokio::test]
async fn some_designs_answer_without_an_id() {
    use Variation::*;
    for (design, status, text) in [
        (IdInLocation, 201, ""),
        (EmptyAnswer, 204, ""),
        (ConstantAnswer, 200, r#"{"received":true}"#),
        (TextAnswer, 200, "Transfer accepted\n"),
    ] {
        // The gateway rewrites JSON under this variation, and must leave anything else alone.
        let api = start(&[design, ShuffledMembers], &[]).with_header_key();
        let (first, replay) = (send(&api).await, send(&api).await);
        assert_eq!((first.status, &*first.text), (status, text), "{design}");
        assert_eq!((replay.status, &*replay.text), (status, text), "{design}");
        assert_eq!(first.header("location"), replay.header("location"));
        if design == IdInLocation {
            assert_eq!(api.get(first.header("location")).await.1["amount"], 12);
        }
    }
}

#[tokio::test]
async fn a_duplicate_in_flight_is_told_to_come_back() {
    use Variation::*;
    let check = async |(designs, status): (&[Variation], u16)| {
        let lag = Duration::from_millis(1_500);
        let options = Options { variations: designs.into(), lag, ..Options::default() };
        let api = Client::start(options).with_header_key();
        let (first, second) = tokio::join!(send(&api), send(&api));
        let (made, duplicate) = if first.status == 201 { (first, second) } else { (second, first) };
        assert_eq!((made.status, duplicate.status), (201, status));
        assert!(["1", "2"].contains(&duplicate.header("retry-after")) && duplicate.json()["id"].is_null());
        assert_eq!(send(&api).await.text, made.text);
    };
    let designs: [(&[_], _); 4] = [
        (&[SlowCreate], 409),
        (&[SlowCreate, InFlight422], 422),
        (&[SlowCreate, InFlight400], 400),
        (&[SlowCreate, InFlight202], 202),
    ];
    join_all(designs.map(check)).await;
}

#[tokio::test]
async fn every_kind_of_paging_gives_each_row_once() {
    use Variation::*;
    for design in [CursorPages, OffsetPages, LinkPages] {
        let api = start(&[design], &[]);
        let mut made = Vec::new();
        for _ in 0..11 {
            made.push(send(&api.with_header_key()).await.json());
        }
        let (mut listed, mut next) = (Vec::new(), Some(TRANSFERS.to_owned()));
        while let Some(path) = next {
            let answer = Seen::of(api.request(Method::GET, &path)).await;
            let page = answer.json();
            let items = page["items"].as_array().unwrap();
            assert!((1..=5).contains(&items.len()), "{design}: {page}");
            listed.extend(items.clone());
            next = match design {
                CursorPages => page["next_cursor"].as_str().map(|next| format!("{TRANSFERS}?cursor={next}")),
                OffsetPages => {
                    (page["total"] != listed.len()).then(|| format!("{TRANSFERS}?offset={}", listed.len()))
                }
                _ => answer.header("link").split(['<', '>']).nth(1).map(String::from),
            };
        }
        assert_eq!(listed, made, "{design}");
    }
}

#[tokio::test]
async fn a_list_can_be_read_by_post() {
    let api = start(&[Variation::ListByPost, Variation::CursorPages], &[]);
    let (first, second) =
        (send(&api.with_header_key()).await.json(), send(&api.with_header_key()).await.json());
    assert_eq!(api.get(TRANSFERS).await.0, 405);
    let page = api.post("/wallet/transfers/search", &json!({ "cursor": id(&first) })).await.1;
    assert_eq!(page["items"], json!([second]));
}

#[tokio::test]
async fn a_signature_must_fit_the_body() {
    let api = start(&[Variation::SignedRequests], &[]).with_header_key();
    let request = || api.request(Method::POST, TRANSFERS);
    assert_eq!(finish(request().body(BODY)).await.0, 401);
    assert_eq!(finish(request().header("x-signature", SIGNATURE).body(r#"{"amount":13}"#)).await.0, 401);
    assert_eq!((send(&api).await.status, api.sandbox.wallet_effects()), (201, 1));
}

#[tokio::test]
async fn the_key_can_be_in_the_path() {
    let api = start(&[], &[]);
    let put =
        async |key, body| finish(api.request(Method::PUT, &format!("{TRANSFERS}/{key}")).body(body)).await;
    let first = put("a", BODY).await;
    assert_eq!((first.0, &put("a", BODY).await, put("a", "{}").await.0), (201, &first, 422));
    assert_ne!(put("b", BODY).await, first);
    assert_eq!((api.get("/wallet/transfers/a").await.1, api.sandbox.wallet_effects()), (first.1, 2));
}

#[tokio::test]
async fn a_disguised_second_row_spells_its_amount_as_a_decimal() {
    let api = start(&[], &["wallet-ghost-row-decimal"]).with_header_key();
    assert_eq!(send(&api).await.text, send(&api).await.text);
    let list = Seen::of(api.request(Method::GET, TRANSFERS)).await.text;
    assert_eq!(list.matches(r#""amount":12.0"#).count(), 2, "{list}");
}

#[tokio::test]
async fn actions_refuse_bad_amounts_and_unknown_payments() {
    let api = start(&[], &[]);
    let refunds = format!("{PAYMENTS}/{}/refunds", api.make(PAYMENTS, &json!({ "amount": 100 })).await);
    for (amount, status) in [(json!(-1), 400), (json!("x"), 400), (json!(100.01), 422), (json!(100), 201)] {
        assert_eq!(api.post(&refunds, &json!({ "amount": amount })).await.0, status, "{amount}");
    }
    assert_eq!(api.post(&format!("{PAYMENTS}/{}/capture", uuid()), &json!({})).await.0, 404);
}
