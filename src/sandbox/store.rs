//! The in-memory SQLite database: records, and the unique keys that lead to them.

use rusqlite::{Connection, OptionalExtension, Params, Result, Row, params};
use serde_json::Value;

use super::clock::{self, Micros};
use super::faults::Route;

const SCHEMA: &str = "
    PRAGMA journal_mode = OFF;
    CREATE TABLE records (
        id TEXT NOT NULL UNIQUE, tenant TEXT NOT NULL, route INTEGER NOT NULL, owner TEXT,
        created INTEGER NOT NULL, body TEXT NOT NULL,
        changed INTEGER NOT NULL DEFAULT 0, previous TEXT);
    CREATE INDEX records_by_owner ON records (owner, route) WHERE owner IS NOT NULL;
    CREATE TABLE keys (
        tenant TEXT NOT NULL, space TEXT NOT NULL, value TEXT NOT NULL,
        holder TEXT NOT NULL, claimed INTEGER NOT NULL,
        UNIQUE (tenant, space, value));
    CREATE TABLE ledger (
        sender TEXT NOT NULL, at INTEGER NOT NULL, cents INTEGER NOT NULL, running_total INTEGER NOT NULL,
        by_other_caller INTEGER NOT NULL);
    CREATE INDEX ledger_by_sender ON ledger (sender, at);
    CREATE TABLE wallet_effects (at INTEGER NOT NULL);
    CREATE TABLE listing (
        filter TEXT NOT NULL, position INTEGER NOT NULL, at INTEGER NOT NULL, record TEXT NOT NULL,
        PRIMARY KEY (filter, position)) WITHOUT ROWID;";

/// A person, an account, a quote, a transaction, or anything of the wallet's.
#[derive(Clone)]
pub struct Record {
    pub id: String,
    pub tenant: String,
    /// The route that made it.
    pub route: Route,
    /// Whose account or transfer it is.
    pub owner: Option<String>,
    pub created: Micros,
    pub body: Value,
}

impl Record {
    pub fn new(id: &str, tenant: &str, route: Route, body: Value) -> Self {
        Self { id: id.into(), tenant: tenant.into(), route, owner: None, created: clock::now(), body }
    }

    pub fn age(&self) -> Micros {
        clock::now() - self.created
    }

    /// A text field of the body; empty when absent.
    pub fn text(&self, field: &str) -> &str {
        self.body[field].as_str().unwrap_or_default()
    }

    fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            tenant: row.get(1)?,
            route: Route::ALL[usize::from(row.get::<_, u8>(2)?)],
            owner: row.get(3)?,
            created: row.get(4)?,
            body: row.get(5)?,
        })
    }
}

/// Something that only one holder can have: an `externalId`, a header key, the use of a quote.
#[derive(Clone)]
pub struct Key {
    pub tenant: &'static str,
    pub space: &'static str,
    pub value: String,
}

/// Who has a key, and since when.
pub struct Claim {
    pub holder: String,
    pub claimed: Micros,
}

pub struct Store(Connection);

impl Store {
    pub fn open() -> Result<Self> {
        let connection = Connection::open_in_memory()?;
        connection.execute_batch(SCHEMA)?;
        // More than there are statements, so that none is ever compiled twice.
        connection.set_prepared_statement_cache_capacity(32);
        Ok(Self(connection))
    }

    pub fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.0.prepare_cached(sql)?.execute(params)
    }

    pub fn row<T>(&self, sql: &str, params: impl Params, read: fn(&Row) -> Result<T>) -> Result<Option<T>> {
        self.0.prepare_cached(sql)?.query_row(params, read).optional()
    }

    pub fn rows<T>(&self, sql: &str, params: impl Params, read: fn(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.0.prepare_cached(sql)?.query_map(params, read)?.collect()
    }

    pub fn insert(&self, record: &Record) -> Result<()> {
        let sql = "INSERT INTO records (id, tenant, route, owner, created, body) VALUES (?, ?, ?, ?, ?, ?)";
        let Record { id, tenant, route, owner, created, body } = record;
        self.execute(sql, params![id, tenant, *route as u8, owner, created, body]).map(drop)
    }

    /// Keeps the version before, which is what a trailing read shows.
    pub fn update(&self, record: &Record) -> Result<()> {
        let sql = "UPDATE records SET previous = body, body = ?, changed = ? WHERE id = ?";
        self.execute(sql, params![record.body, clock::now(), record.id]).map(drop)
    }

    pub fn erase(&self, id: &str) -> Result<()> {
        self.execute("DELETE FROM records WHERE id = ?", [id]).map(drop)
    }

    pub fn record_at(&self, id: &str, moment: Micros) -> Result<Option<Record>> {
        let sql = "SELECT id, tenant, route, owner, created, iif(changed > ?2, previous, body)
                   FROM records WHERE id = ?1 AND created <= ?2";
        self.row(sql, params![id, moment], Record::from_row)
    }

    /// A record that another row refers to, so its absence is an error.
    pub fn record(&self, id: &str) -> Result<Record> {
        self.record_at(id, Micros::MAX)?.ok_or(rusqlite::Error::QueryReturnedNoRows)
    }

    pub fn owned_at(&self, owner: &str, route: Route, moment: Micros) -> Result<Vec<Record>> {
        let sql = "SELECT id, tenant, route, owner, created, iif(changed > ?3, previous, body)
                   FROM records WHERE owner = ?1 AND route = ?2 AND created <= ?3 ORDER BY rowid";
        self.rows(sql, params![owner, route as u8, moment], Record::from_row)
    }

    /// Takes the key for `holder`. If the unique constraint refuses, returns the earlier claim.
    pub fn claim(&self, key: &Key, holder: &str) -> Result<Option<Claim>> {
        let sql = "INSERT INTO keys VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING";
        match self.execute(sql, params![key.tenant, key.space, key.value, holder, clock::now()])? {
            0 => self.claim_on(key),
            _ => Ok(None),
        }
    }

    pub fn claim_on(&self, key: &Key) -> Result<Option<Claim>> {
        let sql = "SELECT holder, claimed FROM keys WHERE tenant = ? AND space = ? AND value = ?";
        self.row(sql, [key.tenant, key.space, &key.value], |row| {
            Ok(Claim { holder: row.get(0)?, claimed: row.get(1)? })
        })
    }

    pub fn release(&self, key: &Key) -> Result<()> {
        let sql = "DELETE FROM keys WHERE tenant = ? AND space = ? AND value = ?";
        self.execute(sql, [key.tenant, key.space, &key.value]).map(drop)
    }

    pub fn claims_since(&self, key: &Key, claim: &Claim) -> Result<i64> {
        let sql = "SELECT count(*) FROM keys WHERE tenant = ? AND space = ? AND claimed > ?";
        Ok(self.row(sql, params![key.tenant, key.space, claim.claimed], |row| row.get(0))?.unwrap_or(0))
    }
}
