//! Which handler serves which path.

use std::sync::Arc;

use axum::Router;
use axum::routing::{delete, get, post, put};
use serde_json::json;

use super::api::Api;
use super::call::{Call, KEY_HEADER, Reply, answer, refusal};
use super::faults::Route::{self, *};
use super::kinds::Kind;
use super::{
    Variation, accounts, keyed, ledger, listing, people, quotes, reference, statuses, transactions, wallet,
};

pub fn router(api: Arc<Api>) -> Router {
    let create =
        |route| post(move |call: Call| async move { write(&call, route, keyed::create(&call, route)).await });
    let deactivate = |route| {
        delete(move |call: Call| async move { write(&call, route, accounts::deactivate(&call, route)).await })
    };
    let open_account = |route| post(move |call| accounts::create(call, route));
    let read_account = |route| get(move |call| accounts::read(call, route));
    let list_accounts = |route| get(move |call| accounts::list(call, route));
    let quote = post(|call: Call| async move { write(&call, Quote, quotes::create(&call)).await });

    let mut routes = vec![
        ("/v2/senders", create(Sender)),
        ("/v2/beneficiaries", create(Beneficiary)),
        ("/v2/people", create(Person)),
        // The first version's route, which now makes only senders.
        ("/people", create(Sender)),
        ("/v2/senders/{id}", get(people::read).patch(people::update)),
        ("/v2/beneficiaries/{id}", get(people::read)),
        ("/v2/people/{id}", get(people::read)),
        ("/participants/{id}/complianceLevels", get(people::levels)),
        ("/payout/participants/{owner}/fundingAccounts", open_account(FundingAccount)),
        ("/payout/participants/{owner}/fundingAccounts", list_accounts(FundingAccount)),
        ("/payout/participants/{owner}/fundingAccounts/{id}", read_account(FundingAccount)),
        ("/payout/participants/{owner}/fundingAccounts/{id}", deactivate(FundingAccount)),
        ("/payout/participants/{owner}/fundingAccounts/linkTokens", post(accounts::link_token)),
        ("/payout/fundingAccounts/{id}", read_account(FundingAccount)),
        ("/payout/participants/{owner}/recipientAccounts/gateway", open_account(RecipientAccount)),
        ("/payout/participants/{owner}/recipientAccounts", list_accounts(RecipientAccount)),
        ("/payout/participants/{owner}/recipientAccounts/{id}", read_account(RecipientAccount)),
        ("/payout/participants/{owner}/recipientAccounts/{id}", deactivate(RecipientAccount)),
        ("/payout/recipientAccounts/{id}", read_account(RecipientAccount)),
        ("/payout/recipientAccounts/{id}", deactivate(RecipientAccount)),
        ("/payout/{country}/destinations", get(reference::destinations)),
        ("/payout/{country}/banks", get(reference::banks)),
        ("/payout/recipients/schema/{country}", get(reference::recipient_schema)),
        ("/payout/recipientAccounts/schema/{country}", get(reference::account_schema)),
        ("/fx/transactions/schema", get(reference::transaction_schema)),
        ("/payout/quotes", quote),
        ("/payout/quotes/{id}", get(quotes::read)),
        ("/fx/transactions", create(Transaction).get(listing::list)),
        ("/fx/transactions/{id}", get(transactions::read)),
        ("/fx/transactions/{id}/status", get(statuses::history)),
        ("/fx/transactions/{id}/status/cancel", put(statuses::cancel)),
        ("/fx/participants/{id}/limits", get(ledger::limits)),
    ];
    if !api.varies(Variation::V2ReadsOnly) {
        routes.push(("/people/{id}", get(people::read).patch(people::update)));
        routes.push(("/people/{id}/details", get(people::details)));
    }
    routes
        .into_iter()
        .fold(Router::new(), |router, (path, handler)| {
            router.route(&format!("/organizations/{{tenant}}{path}"), handler)
        })
        .merge(wallet::router())
        .fallback(async || answer(404, json!({ "detail": "Not Found" })))
        .method_not_allowed_fallback(async || answer(405, json!({ "detail": "Method Not Allowed" })))
        .with_state(api)
}

/// Runs a write that the contract covers. All but those of people are agent-level.
async fn write(call: &Call, route: Route, work: impl Future<Output = Reply>) -> Reply {
    if !people::ROUTES.contains(&route) {
        call.require_agent()?;
    }
    match call.header(KEY_HEADER) {
        // Fault: middleware meant for another product acts on the header.
        Some(_) if call.api.has(route, Kind::HeaderRefused) => {
            Err(refusal(400, "Unknown header Idempotency-Key"))
        }
        Some(key) if call.api.has(route, Kind::HeaderCachesAnswer) => {
            let label = format!("{} {} {key}", call.tenant.name, route.name());
            match call.api.kept(Kind::HeaderCachesAnswer, &label) {
                Some(answer) => Ok(answer),
                None => work.await.inspect(|answer| call.api.keep(Kind::HeaderCachesAnswer, &label, answer)),
            }
        }
        _ => work.await,
    }
}
