//! The two tenants: their fixed credentials, and the accounts that they have from the start.

use serde_json::json;

use super::api::Api;
use super::faults::Route;
use super::store::Record;
use super::{accounts, people};

pub struct Tenant {
    pub name: &'static str,
    pub api_key: &'static str,
    pub agent_id: &'static str,
    pub agent_api_key: &'static str,
    pub sender_id: &'static str,
    pub funding_account_ids: &'static [&'static str],
}

pub static TENANTS: [Tenant; 2] = [
    Tenant {
        name: "acme",
        api_key: "sandbox-acme-api-key",
        agent_id: "a0000000-0000-4000-8000-00000000000a",
        agent_api_key: "sandbox-acme-agent-key",
        sender_id: "a0000000-0000-4000-8000-000000000001",
        funding_account_ids: &[
            "a0000000-0000-4000-8000-000000000002",
            "a0000000-0000-4000-8000-000000000003",
        ],
    },
    Tenant {
        name: "globex",
        api_key: "sandbox-globex-api-key",
        agent_id: "b0000000-0000-4000-8000-00000000000a",
        agent_api_key: "sandbox-globex-agent-key",
        sender_id: "b0000000-0000-4000-8000-000000000001",
        funding_account_ids: &["b0000000-0000-4000-8000-000000000002"],
    },
];

impl Tenant {
    pub fn other(&self) -> &'static Tenant {
        &TENANTS[usize::from(self.name == TENANTS[0].name)]
    }
}

pub fn credentials() -> Vec<(&'static str, String)> {
    let [first, other] = &TENANTS;
    vec![
        ("tenant", first.name.into()),
        ("api_key", first.api_key.into()),
        ("agent_id", first.agent_id.into()),
        ("agent_api_key", first.agent_api_key.into()),
        ("other_tenant", other.name.into()),
        ("other_api_key", other.api_key.into()),
        ("other_agent_id", other.agent_id.into()),
        ("other_agent_api_key", other.agent_api_key.into()),
    ]
}

pub fn given_accounts() -> Vec<(&'static str, String)> {
    let [first, other] = &TENANTS;
    vec![
        ("sender_id", first.sender_id.into()),
        ("funding_account_id", first.funding_account_ids[0].into()),
        ("disposable_funding_account_id", first.funding_account_ids[1].into()),
        ("other_sender_id", other.sender_id.into()),
        ("other_funding_account_id", other.funding_account_ids[0].into()),
    ]
}

pub fn seed(api: &Api) -> rusqlite::Result<()> {
    let store = api.store();
    // Dated long ago, so that no variation delays or hides them.
    let insert = |record| store.insert(&Record { created: 0, ..record });
    for tenant in &TENANTS {
        let sender = json!({
            "firstName": "Given", "lastName": "Sender", "phoneNumber": "+15625550100",
            "email": format!("given.sender@{}.example", tenant.name),
            "address": { "countryCode": "US", "stateCode": "CA", "city": "LAKEWOOD",
                         "line1": "4429 CANDLEWOOD ST", "zipcode": "90712" },
        });
        insert(people::record(api, tenant, Route::Sender, tenant.sender_id, &sender))?;
        let account = json!({ "asset": "USD", "paymentMethod": { "type": "ACH", "countryCode": "US" } });
        for id in tenant.funding_account_ids {
            insert(accounts::record(api, tenant, Route::FundingAccount, id, tenant.sender_id, &account))?;
        }
    }
    Ok(())
}
