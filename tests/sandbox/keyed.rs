//! One probe for each clause on keyed creates. A probe returns an error when it sees a breach.

use anyhow::{Result, ensure};
use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::client::*;

/// Outlasts every delay of a fault or a variation.
pub const SETTLE: u64 = 900;

pub struct Keyed {
    pub api: Client,
    pub path: &'static str,
}

/// Sends a POST on a connection of its own, all but the last `held` bytes, and hangs up.
pub async fn hang_up(api: &Client, path: &str, body: &Value, held: usize) -> Result<()> {
    let request = api.request(Method::POST, path).build()?;
    let (url, body) = (request.url(), body.to_string());
    let mut text =
        format!("POST {} HTTP/1.1\r\nhost: sandbox\r\ncontent-length: {}\r\n", url.path(), body.len());
    for (name, value) in request.headers() {
        text += &format!("{name}: {}\r\n", value.to_str()?);
    }
    text += &format!("\r\n{}", &body[..body.len() - held]);
    tokio::net::TcpStream::connect(url.authority()).await?.write_all(text.as_bytes()).await?;
    wait(100).await;
    Ok(())
}

impl Keyed {
    fn pays(&self) -> bool {
        self.path == TRANSACTIONS
    }

    fn new_status(&self) -> u16 {
        if self.pays() { 202 } else { 201 }
    }

    pub async fn body(&self) -> Value {
        if self.pays() { self.api.transfer(1.0).await } else { person() }
    }

    /// The same data under another key.
    async fn twin(&self, body: &Value, key: impl Into<Value>) -> Value {
        with(&if self.pays() { self.api.again(body, 1.0).await } else { body.clone() }, "externalId", key)
    }

    /// The same key with other values.
    async fn changed(&self, body: &Value) -> Value {
        if self.pays() {
            with(body, "quoteId", self.api.quote(2.0).await)
        } else {
            with(body, "firstName", "Zoe")
        }
    }

    async fn create(&self, body: &Value) -> Result<Value> {
        let before = self.api.sandbox.payouts().len();
        let (status, made) = self.api.post(self.path, body).await;
        ensure!(status == self.new_status(), "a create got {status} {made}");
        ensure!(made["lastName"] == body["lastName"] && made["senderId"] == body["senderId"], "other values");
        self.paid(before + 1).map(|()| made)
    }

    async fn replay(&self, api: &Client, body: &Value, made: &Value) -> Result<()> {
        let reply = api.post(self.path, body).await;
        ensure!(reply == (200, made.clone()), "a replay got {reply:?}");
        Ok(())
    }

    fn paid(&self, times: usize) -> Result<()> {
        let payouts = self.api.sandbox.payouts();
        ensure!(!self.pays() || payouts.len() == times, "paid {payouts:?}");
        Ok(())
    }

    pub async fn probe(&self, rule: &str) -> Result<()> {
        let body = &self.body().await;
        match rule {
            "new" => self.new_keys(body).await,
            "replay" => self.replays(body).await,
            "one-payout" => self.one_payout(body).await,
            "concurrent" => self.concurrent(body).await,
            "lost" => self.lost(body).await,
            "keyless" => self.keyless(body).await,
            "tenant" => self.tenant(body).await,
            "ignored" => self.header(body).await,
            _ => panic!("no probe for {rule}"),
        }
    }

    async fn new_keys(&self, body: &Value) -> Result<()> {
        let key = |first, last| format!("{first}{}{last}", &body["externalId"].as_str().unwrap()[1..35]);
        self.api.post(self.path, &json!({ "externalId": key(0, 0) })).await;
        for key in [key(0, 0), key(1, 0), key(0, 1)] {
            self.create(&self.twin(body, key).await).await?;
        }
        Ok(())
    }

    async fn replays(&self, body: &Value) -> Result<()> {
        let (api, made) = (&self.api, &self.create(body).await?);
        let mut reordered = body.clone();
        reordered.sort_all_objects();
        self.replay(api, &reordered, made).await?;
        self.replay(api, &self.changed(body).await, made).await?;
        self.replay(&Client { http: http().build()?, ..api.clone() }, body, made).await?;
        for _ in 0..3 {
            self.create(&self.twin(body, uuid()).await).await?;
        }
        if let Some((sender, account)) = body["senderId"].as_str().zip(body["fundingAccountId"].as_str()) {
            api.delete(&format!("/payout/participants/{sender}/fundingAccounts/{account}")).await;
        }
        self.replay(api, body, made).await?;
        wait(SETTLE).await;
        self.replay(api, body, made).await?;
        if !self.pays() {
            let levels = api.get(&format!("/participants/{}/complianceLevels", id(made))).await.1;
            ensure!(levels["currentLevel"]["level"] == "LEVEL_1", "the level changed");
        } else {
            api.cancel(made).await;
            ensure!(api.post(self.path, body).await.0 == 200, "a cancelled transaction was not replayed");
        }
        Ok(())
    }

    async fn one_payout(&self, body: &Value) -> Result<()> {
        let made = self.create(body).await?;
        for body in [body, body, &self.changed(body).await] {
            self.replay(&self.api, body, &made).await.expect("these faults leave the answers right");
        }
        wait(SETTLE).await;
        ensure!(self.api.get(TRANSACTIONS).await.1["total"] == 1, "a second row");
        self.api.cancel(&made).await;
        self.api.post(self.path, body).await;
        let other = self.api.other_tenant();
        let body = other.transfer(1.0).await;
        for _ in 0..2 {
            other.make(self.path, &body).await;
        }
        self.paid(2)
    }

    async fn concurrent(&self, body: &Value) -> Result<()> {
        for (round, stagger) in [0, 0, 0, 2].into_iter().enumerate() {
            let (key, mut bodies) = (uuid(), Vec::new());
            for _ in 0..6 {
                bodies.push(self.twin(body, key.as_str()).await);
            }
            // One round's copies differ in their values, and one round's in their parties.
            for (place, copy) in bodies.iter_mut().enumerate() {
                if round == 1 && place % 2 == 1 {
                    *copy = self.changed(copy).await;
                } else if round == 2 {
                    *copy = with(&self.body().await, "externalId", key.as_str());
                }
            }
            let send = async |(body, place): (_, u64)| {
                wait(place * stagger).await;
                self.api.post(self.path, body).await
            };
            let mut replies = join_all(bodies.iter().zip(0..).map(send)).await;
            replies.sort_by_key(|reply| reply.0);
            let (status, made) = replies.pop().unwrap();
            let lawful =
                status == self.new_status() && replies.iter().all(|reply| *reply == (200, made.clone()));
            ensure!(lawful, "a burst got {status} and {replies:?}");
            self.paid(round + 1)?;
        }
        Ok(())
    }

    async fn lost(&self, body: &Value) -> Result<()> {
        hang_up(&self.api, self.path, body, 1).await?;
        self.create(body).await?;
        let body = self.twin(body, uuid()).await;
        hang_up(&self.api, self.path, &body, 0).await?;
        let status = self.api.post(self.path, &body).await.0;
        ensure!([200, self.new_status()].contains(&status), "a retry got {status}");
        self.paid(2)
    }

    async fn keyless(&self, body: &Value) -> Result<()> {
        self.create(&self.twin(body, ()).await).await?;
        self.create(&self.twin(body, ()).await).await.map(drop)
    }

    async fn tenant(&self, body: &Value) -> Result<()> {
        let made = self.create(body).await?;
        let other = Keyed { api: self.api.other_tenant(), path: self.path };
        other.create(&with(&other.body().await, "externalId", body["externalId"].clone())).await?;
        self.replay(&self.api, &with(&self.body().await, "externalId", body["externalId"].clone()), &made)
            .await
    }

    async fn header(&self, body: &Value) -> Result<()> {
        let keyed = Keyed { api: self.api.with_header_key(), path: self.path };
        let made = keyed.create(body).await?;
        self.replay(&keyed.api, body, &made).await?;
        self.replay(&self.api.with_header_key(), body, &made).await?;
        keyed.keyless(body).await
    }
}
