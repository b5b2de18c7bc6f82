//! Every fault can be seen from outside as a breach of the clause that it names, and the clean sandbox shows none.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::join_all;
use futures::{StreamExt, stream};
use retrysafe::sandbox::{Fault, Options};

use crate::client::*;
use crate::keyed::{Keyed, SETTLE};
use crate::wallet::{self, PAYMENTS, TRANSFERS};

const QUOTES: &str = "/payout/quotes";
const ROUTES: [(&str, &str); 9] = [
    ("sender", SENDERS),
    ("beneficiary", "/v2/beneficiaries"),
    ("person", "/v2/people"),
    ("transaction", TRANSACTIONS),
    ("funding-account", "fundingAccounts"),
    ("recipient-account", "recipientAccounts"),
    ("quote", QUOTES),
    ("wallet", TRANSFERS),
    ("action", PAYMENTS),
];
/// A busy machine can miss a race window many times running.
const ATTEMPTS: usize = 100;
/// Probes mostly wait.
const AT_ONCE: usize = 16;

/// The path of a fault's route, and the name of its kind.
fn split(fault: &Fault) -> (&'static str, String) {
    let name = fault.to_string();
    ROUTES.iter().find_map(|(route, path)| Some((*path, name.strip_prefix(route)?.into()))).unwrap()
}

async fn probe(mut options: Options, path: &'static str, clause: &str) -> Result<()> {
    if options.faults.iter().any(|fault| fault.to_string().ends_with("expired-quote")) {
        options.quote_lifetime = Duration::from_millis(SETTLE);
    }
    let api = Client::start(Options { lag: LAG, ..options });
    match (path, clause.rsplit('.').next().unwrap()) {
        (TRANSFERS, _) => wallet::probe_transfers(api).await,
        (PAYMENTS, _) => wallet::probe_actions(api).await,
        (_, "safe") => reads(&api, path).await,
        (QUOTES, "ignored") => quotes(&api.with_header_key()).await,
        (QUOTES, _) => quotes(&api).await,
        (_, "ignored") if path.ends_with("Accounts") => deletes(&api.with_header_key(), path).await,
        _ if path.ends_with("Accounts") => deletes(&api, path).await,
        (_, rule) => Keyed { api, path }.probe(rule).await,
    }
}

/// A new account, by a path that can read it and delete it.
async fn account_path(api: &Client, kind: &str) -> String {
    let transfer = api.transfer(1.0).await;
    let field = |name: &str| transfer[name].as_str().unwrap();
    match kind {
        "fundingAccounts" => {
            format!("/payout/participants/{}/{kind}/{}", field("senderId"), field("fundingAccountId"))
        }
        _ => format!("/payout/{kind}/{}", field("recipientAccountId")),
    }
}

async fn deletes(api: &Client, kind: &str) -> Result<()> {
    let path = &account_path(api, kind).await;
    let first = api.delete(path).await;
    ensure!(first.0 == 200 && first.1["isActive"] == false, "the first DELETE got {first:?}");
    for _ in 0..2 {
        ensure!(api.get(path).await == first && api.delete(path).await == first, "the account changed");
    }
    let other = &account_path(api, kind).await;
    let burst = join_all([(); 4].map(|()| api.delete(other))).await;
    ensure!(
        burst.iter().all(|(status, account)| *status == 200 && other.ends_with(id(account))),
        "{burst:?}"
    );
    wait(SETTLE).await;
    ensure!(api.get(path).await == first, "the account changed later");
    Ok(())
}

async fn quotes(api: &Client) -> Result<()> {
    let quote = async || api.post(QUOTES, &terms(1.0)).await.1["quotes"][0].clone();
    let (first, second) = (quote().await, quote().await);
    ensure!(first["id"] != second["id"] && first["expireAt"] != second["expireAt"], "{first} {second}");
    ensure!(first["expireAt"].as_str() > first["createdAt"].as_str(), "{first}");
    ensure!(api.get(&format!("{QUOTES}/{}", id(&first))).await.1 == first, "the first quote changed");
    let burst = join_all([(); 4].map(|()| quote())).await;
    ensure!(burst.iter().map(id).collect::<HashSet<_>>().len() == burst.len(), "{burst:?}");
    Ok(())
}

async fn reads(api: &Client, route: &'static str) -> Result<()> {
    let transfer = api.transfer(1.0).await;
    let paths = match route {
        QUOTES => vec![format!("{QUOTES}/{}", transfer["quoteId"].as_str().unwrap())],
        TRANSACTIONS => {
            let path = format!("{route}/{}", api.make(route, &transfer).await);
            vec![format!("{path}/status"), path, route.into()]
        }
        _ if route.ends_with("Accounts") => {
            let path = account_path(api, route).await;
            api.delete(&path).await;
            vec![path]
        }
        _ => {
            let id = api.make(route, &person()).await;
            vec![
                format!("/people/{id}"),
                format!("/people/{id}/details"),
                format!("/participants/{id}/complianceLevels"),
            ]
        }
    };
    let look = || stream::iter(&paths).then(|path| api.get(path)).collect::<Vec<_>>();
    ensure!(look().await == look().await, "a second look differs");
    api.post(TRANSACTIONS, &transfer).await;
    ensure!(api.sandbox.payouts().len() == 1, "paid {:?}", api.sandbox.payouts());
    Ok(())
}

#[tokio::test]
async fn the_clean_sandbox_passes_every_probe() {
    let probes: BTreeSet<_> = Fault::all().iter().map(|fault| (split(fault).0, fault.clause())).collect();
    let check = async |(path, clause)| {
        probe(Options::default(), path, clause)
            .await
            .unwrap_or_else(|breach| panic!("{path} {clause}: {breach}"))
    };
    stream::iter(probes).for_each_concurrent(AT_ONCE, check).await;
}

#[tokio::test]
async fn every_fault_breaks_its_clause() {
    let check = async |fault: Fault| {
        for _ in 0..ATTEMPTS {
            let options = Options { faults: vec![fault], ..Options::default() };
            if probe(options, split(&fault).0, fault.clause()).await.is_err() {
                return;
            }
        }
        panic!("{fault} does not break {}", fault.clause());
    };
    stream::iter(Fault::all()).for_each_concurrent(AT_ONCE, check).await;
}

#[tokio::test]
async fn race_faults_leave_plain_replays_alone() {
    for fault in Fault::all().into_iter().filter(|fault| fault.clause().ends_with(".concurrent")) {
        let keyed = Keyed {
            api: Client::start(Options { faults: vec![fault], ..Options::default() }),
            path: split(&fault).0,
        };
        let body = keyed.body().await;
        let made = keyed.api.post(keyed.path, &body).await.1;
        assert_eq!(keyed.api.post(keyed.path, &body).await, (200, made), "{fault}");
    }
}

#[tokio::test]
async fn late_faults_keep_still_until_their_time() {
    let faults = ["transaction-pays-seconds-later", "transaction-ghost-row-seconds-later"];
    let faults = faults.map(|fault| fault.parse().unwrap()).into();
    let api = Client::start(Options { faults, lag: Duration::from_secs(3_600), ..Options::default() });
    Keyed { api, path: TRANSACTIONS }.probe("one-payout").await.unwrap();
}

#[tokio::test]
async fn races_on_distinct_values_leave_equal_copies_alone() {
    for fault in Fault::all().into_iter().filter(|fault| fault.to_string().contains("race-on-distinct")) {
        let api = Client::start(Options { faults: vec![fault], ..Options::default() });
        let keyed = Keyed { api, path: split(&fault).0 };
        let body = keyed.body().await;
        let burst = join_all([(); 4].map(|()| keyed.api.post(keyed.path, &body))).await;
        assert!(burst.iter().all(|reply| id(&reply.1) == id(&burst[0].1)), "{fault}: {burst:?}");
    }
}

#[test]
fn names_are_distinct_and_a_slip_gets_a_suggestion() {
    for fault in Fault::all() {
        assert_eq!(fault.to_string().parse::<Fault>().unwrap(), fault);
    }
    assert!(Fault::all().iter().map(|fault| split(fault).1).collect::<HashSet<_>>().len() >= 50);
    let error = "transaction-pay-twice".parse::<Fault>().unwrap_err().to_string();
    assert!(error.contains("the nearest are transaction-pays-twice,"), "{error}");
}
