//! A client that keeps the contract, but for the habits named on its command line.

use std::io::ErrorKind;
use std::process::{Command, exit};
use std::time::Duration;

use serde_json::{Value, json};

use crate::wire::Wire;

const TRANSACTIONS: &str = "/fx/transactions";

struct Client<'a> {
    habits: &'a [String],
    wire: Wire,
    first_quote: Option<Value>,
    first_key: Option<String>,
}

pub fn setting(name: &str) -> Option<String> {
    std::env::var(format!("RETRYSAFE_{name}")).ok()
}

pub fn new_key() -> String {
    uuid::Uuid::new_v4().to_string()
}

pub fn fail(why: impl std::fmt::Display) -> ! {
    eprintln!("giving up: {why}");
    exit(1)
}

pub fn act(habits: &[String]) {
    let mut client = Client::new(habits);
    client.misbehave();
    let parties = client.set_up();
    let transfers =
        setting("TRANSFERS").unwrap().parse::<usize>().unwrap() - usize::from(client.has("one-short"));
    if client.has("concurrent") {
        std::thread::scope(|scope| {
            for number in 0..transfers {
                let parties = &parties;
                scope.spawn(move || Client::new(habits).transfer(parties, number));
            }
        });
    } else {
        (0..transfers).for_each(|number| client.transfer(&parties, number));
    }
    if client.has("hangs-at-the-end") {
        let _home = std::net::TcpStream::connect(std::env::var("HOME_ADDRESS").unwrap());
        std::thread::sleep(Duration::from_secs(300));
    }
}

impl<'a> Client<'a> {
    fn new(habits: &'a [String]) -> Self {
        let mut client = Self { habits, wire: Wire::default(), first_quote: None, first_key: None };
        let [url, key, agent, agent_key] =
            ["BASE_URL", "API_KEY", "AGENT_ID", "AGENT_API_KEY"].map(|name| setting(name).unwrap());
        client.wire = Wire {
            address: url.trim_start_matches("http://").to_owned(),
            headers: format!(
                "x-api-key: {key}\r\nx-agent-id: {agent}\r\nx-agent-api-key: {agent_key}\r\nContent-Type: application/json\r\n"
            ),
            timeout: None,
            streams: client.has("quirky-http"),
            connection: None,
        };
        client
    }

    fn has(&self, habit: &str) -> bool {
        self.habits.iter().any(|own| own == habit)
    }

    fn misbehave(&mut self) {
        if self.has("silent") {
            exit(0);
        }
        if self.has("crash") {
            (0..200_000).for_each(|line| println!("noise {line}"));
            fail(format!("bad key {}", setting("API_KEY").unwrap()));
        }
        if self.has("spawn-child") {
            #[expect(clippy::zombie_processes, reason = "the tool is to end it")]
            let _child = Command::new(std::env::current_exe().unwrap())
                .args(["--client", "hang", "call-home"])
                .spawn()
                .unwrap();
        }
        // The test holds the other end, and sees it close when this process is gone.
        let _home = self
            .has("call-home")
            .then(|| std::net::TcpStream::connect(std::env::var("HOME_ADDRESS").unwrap()));
        if self.has("hang") {
            println!("waiting for nothing");
            std::thread::sleep(Duration::from_secs(300));
        }
        if self.has("reads-schema") {
            self.plain("GET", "/fx/transactions/schema?countryCode=BR", &Value::Null);
        }
        if self.has("needs-unknown-route") {
            self.plain("GET", "/payout/rails", &Value::Null);
        }
        if self.has("expect-clean-environment") {
            assert!(std::env::var("HTTP_PROXY").is_err() && setting("SENDER_ID").is_none());
            assert!(setting("STATE_DIR").is_none() && setting("CLIENT_KEY").is_none());
        }
    }

    fn send(
        &mut self,
        method: &str,
        path: &str,
        extra: &str,
        body: &Value,
    ) -> Result<(u16, Value), &'static str> {
        let tail = if self.has("quirky-http") { "/?trace=1" } else { "" };
        let path = format!("/organizations/{}{path}{tail}", setting("TENANT").unwrap());
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let mut sent = self.wire.send(method, &path, extra, &body);
        if self.has("library-retries")
            && sent.as_ref().is_err_and(|error| error.kind() == ErrorKind::ConnectionReset)
        {
            sent = self.wire.send(method, &path, extra, &body);
        }
        match sent {
            Ok((429 | 409, _)) if self.has("obeys-retry-after") => {
                std::thread::sleep(Duration::from_secs(1));
                Err("429")
            }
            Ok((429, _)) => Err("429"),
            Ok((409, _)) => Err("409"),
            Ok((500, _)) => Err("500"),
            Ok((502 | 503, _)) => Err("502"),
            Ok((504, _)) => Err("504"),
            Ok(answer) => Ok(answer),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                Err("timeout")
            }
            Err(_) => Err("reset"),
        }
    }

    /// A request that the contract asks nothing of.
    fn plain(&mut self, method: &str, path: &str, body: &Value) -> Value {
        match (0..4).find_map(|_| self.send(method, path, "", body).ok()) {
            Some((..300, answer)) => answer,
            other => fail(format!("{path}: {other:?}")),
        }
    }

    fn quote(&mut self) -> Value {
        if let Some(quote) = self.first_quote.clone().filter(|_| self.has("cached-quote")) {
            return quote;
        }
        if self.has("quote-from-elsewhere") {
            return std::env::var("QUOTE_ID").unwrap().into();
        }
        let answer = self.plain(
            "POST",
            "/payout/quotes",
            &json!({ "fromCurrency": "USD", "toCurrency": "BRL", "amount": 5 }),
        );
        self.first_quote.insert(answer["quotes"][0]["id"].clone()).clone()
    }

    /// A keyed create. A habit applies to every kind of record, or to one if it is written `habit@kind`.
    fn create(&mut self, kind: &str, path: &str, mut body: Value, mut key: String) -> (u16, Value) {
        let habits = self.habits;
        let has = |habit: &str| habits.iter().any(|own| *own == habit || *own == format!("{habit}@{kind}"));
        let attempts = if has("never-retries") {
            1
        } else if has("retries-once") {
            2
        } else {
            5
        };
        for attempt in 0..attempts {
            let is_keyless = has("no-key") || has("header-key") || (has("retry-drops-key") && attempt > 0);
            body["externalId"] = if is_keyless { Value::Null } else { key.clone().into() };
            if path == TRANSACTIONS && (attempt == 0 || has("fresh-quote")) {
                body["quoteId"] = self.quote();
            }
            let has_header = has("header-key") || has("extra-headers");
            let header =
                if has_header { format!("Idempotency-Key: {}\r\n", new_key()) } else { String::new() };
            if has("looks-first") && attempt > 0 {
                let list = self.plain("GET", path, &Value::Null);
                if let Some(row) =
                    list["items"].as_array().unwrap().iter().find(|row| row["externalId"] == key)
                {
                    return (200, row["id"].clone());
                }
            }
            // Only a request that the scenario may hold gets a timeout, so that a slow machine trips no other.
            let may_be_held = self.first_key.is_none() && (attempt == 0 || has("new-key-after-timeout"));
            self.wire.timeout = (has("impatient") && may_be_held).then(|| Duration::from_secs(2 << attempt));
            let sent = self.send("POST", path, &header, &body);
            self.wire.timeout = None;
            match sent {
                Err(failure) if has(&format!("gives-up-after-{failure}")) => fail(failure),
                Err(_) if has("new-key-after-three") && attempt == 2 => key = new_key(),
                Ok((200, _)) if has("200-is-error") => fail("unexpected 200"),
                Ok((202, _)) if has("202-is-error") => fail("unexpected 202"),
                Ok((200, _)) if has("200-is-retried") => {}
                Ok((200, _)) if has("200-starts-again") => return self.create(kind, path, body, new_key()),
                Ok((status @ ..300, answer)) => return (status, answer["id"].clone()),
                Ok(refusal) => fail(format!("{refusal:?}")),
                Err(failure) if has("new-key") || has(&format!("new-key-after-{failure}")) => key = new_key(),
                Err(_) if has("retry-takes-first-key") => key = self.first_key.clone().unwrap_or(key),
                Err(_) => {}
            }
        }
        if has("job-runs-again") {
            return self.create(kind, path, body, new_key());
        }
        if has("job-keeps-key") {
            return self.create(kind, path, body, key);
        }
        fail("out of attempts")
    }

    /// A new key, or the one that an earlier start stored under this name.
    fn key_for(&self, name: &str) -> String {
        let stores = self.has("stores-keys") || self.has("stores-keys-late");
        let Some(file) = setting("STATE_DIR").filter(|_| stores).map(|folder| format!("{folder}/{name}"))
        else {
            return new_key();
        };
        let stored = std::fs::read_to_string(&file).ok().filter(|key| !key.is_empty());
        stored.unwrap_or_else(|| {
            let key = new_key();
            if self.has("stores-keys") {
                std::fs::write(file, &key).unwrap();
            }
            key
        })
    }

    fn store_late(&self, name: &str, key: &str) {
        if self.has("stores-keys-late") {
            std::fs::write(format!("{}/{name}", setting("STATE_DIR").unwrap()), key).unwrap();
        }
    }

    fn person(&mut self, kind: &str, path: &str) -> Value {
        let key = match () {
            () if self.has("fixed-person-keys") => format!("user-{kind}"),
            () if self.has("one-person-key") => "user-1".to_owned(),
            () => self.key_for(kind),
        };
        let address = json!({ "countryCode": "US", "stateCode": "CA", "city": "LAKEWOOD", "line1": "1 A ST", "zipcode": "90712" });
        let body = json!({ "firstName": "Test", "lastName": kind, "phoneNumber": "+15625550111", "address": address });
        let path = if self.has("deprecated-route") { "/v2/people" } else { path };
        let (_, id) = self.create(kind, path, body, key.clone());
        self.store_late(kind, &key);
        id
    }

    fn set_up(&mut self) -> Value {
        let sender = setting("SENDER_ID").map_or_else(|| self.person("sender", "/v2/senders"), Value::from);
        let beneficiary = self.person("beneficiary", "/v2/beneficiaries");
        let under =
            |owner: &Value, rest: &str| format!("/payout/participants/{}/{rest}", owner.as_str().unwrap());
        let bank = |kind: &str, country: &str, code: &str| {
            json!({ "type": kind, "countryCode": country, "bankCode": code, "routingNumber": "011000015",
                    "accountNumber": "123456", "accountType": "CHECKING" })
        };
        let funding = setting("FUNDING_ACCOUNT_ID").map(Value::from).unwrap_or_else(|| {
            let body = json!({ "asset": "USD", "paymentMethod": bank("ACH", "US", "US_ACH") });
            self.plain("POST", &under(&sender, "fundingAccounts"), &body)["id"].clone()
        });
        if self.has("deletes-funding-account") {
            let path = under(&sender, &format!("fundingAccounts/{}", funding.as_str().unwrap()));
            let _ = self.send("DELETE", &path, "", &Value::Null);
        }
        let body = json!({ "asset": "BRL", "payoutMethod": bank("BANK_DEPOSIT", "BR", "001") });
        let account = self.plain("POST", &under(&beneficiary, "recipientAccounts/gateway"), &body);
        json!({ "senderId": sender, "recipientId": beneficiary, "fundingAccountId": funding,
                "recipientAccountId": account["id"], "deviceData": { "fingerprint": "f", "visitor": "v" } })
    }

    fn transfer(&mut self, parties: &Value, number: usize) {
        let name = format!("transfer-{number}");
        let key =
            self.first_key.clone().filter(|_| self.has("one-key")).unwrap_or_else(|| self.key_for(&name));
        let (status, id) = self.create("transaction", TRANSACTIONS, parties.clone(), key.clone());
        self.store_late(&name, &key);
        self.first_key.get_or_insert(key);
        let record = format!("{TRANSACTIONS}/{}", id.as_str().unwrap());
        let path = match () {
            () if self.has("no-read") || (self.has("no-read-after-200") && status == 200) => return,
            () if self.has("reads-list") => TRANSACTIONS.to_owned(),
            () if self.has("reads-by-query") => format!("{TRANSACTIONS}?id={}", id.as_str().unwrap()),
            () if self.has("reads-record") => record,
            () => format!("{record}/status"),
        };
        if self.has("failed-read-starts-again") && self.send("GET", &path, "", &Value::Null).is_err() {
            return self.transfer(parties, number);
        }
        // A client whose job keeps its key does not give up on a read either.
        while self.has("job-keeps-key") && self.send("GET", &path, "", &Value::Null).is_err() {}
        self.plain("GET", &path, &Value::Null);
    }
}
